#include "client/python/native/python.h"

#include <algorithm>
#include <string>

namespace reticle::python {
namespace {

// The layout of an array's `__array_struct__`, which NumPy's array interface defines. The buffer
// protocol would be the usual way, but the stable ABI has that only from Python 3.11.
struct ArrayInterface {
  int two;
  int dimensions;
  char kind;
  int item_bytes;
  int flags;
  Py_intptr_t* shape;
  Py_intptr_t* strides;
  void* data;
};
constexpr int kCContiguous = 0x1;

}  // namespace

PyObject* Text(absl::string_view text) {
  return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()),
                              "backslashreplace");
}

PyObject* Describe(const absl::Status& status) {
  return Py_BuildValue("sN", absl::StatusCodeToString(status.code()).c_str(),
                       Text(status.message()));
}

PyObject* Raise(const absl::Status& status) {
  if (PyErr_Occurred() != nullptr) return nullptr;
  static PyObject* module = nullptr;
  const Reference error(
      CallImported(module, "reticle._status", "call_error", "(N)", Describe(status)));
  if (error != nullptr) {
    PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
  }
  return nullptr;
}

PyObject* NoneOrRaise(const absl::Status& status) {
  return status.ok() ? Py_NewRef(Py_None) : Raise(status);
}

bool FromPython(PyObject* array, std::span<std::byte>& bytes) {
  static PyObject* const name = PyUnicode_InternFromString("__array_struct__");
  const Reference capsule(PyObject_GetAttr(array, name));
  if (capsule == nullptr) return false;
  const auto* view = static_cast<ArrayInterface*>(PyCapsule_GetPointer(capsule.get(), nullptr));
  if (view == nullptr) return false;
  if ((view->flags & kCContiguous) == 0) {
    PyErr_SetString(PyExc_ValueError, "the array is not contiguous");
    return false;
  }
  size_t size = view->item_bytes;
  for (const Py_intptr_t length : std::span(view->shape, view->dimensions)) size *= length;
  bytes = {static_cast<std::byte*>(view->data), size};
  return true;
}

PyObject* NewArray(std::span<const double> values) {
  static PyObject* empty = nullptr;
  if (empty == nullptr) {
    const Reference numpy(PyImport_ImportModule("numpy"));
    if (numpy == nullptr) return nullptr;
    empty = PyObject_GetAttrString(numpy.get(), "empty");
    if (empty == nullptr) return nullptr;
  }
  Reference array(PyObject_CallFunction(empty, "n", std::ssize(values)));
  std::span<double> place;
  if (array == nullptr || !FromPython(array.get(), place)) return nullptr;
  std::ranges::copy(values, place.begin());
  return array.release();
}

}  // namespace reticle::python
