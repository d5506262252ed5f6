#include "client/python/native/python.h"

#include <string>

namespace reticle::python {
namespace {

// Taking the GIL can wait 5 ms for another thread, so it is not done much more often than a person
// would notice.
constexpr std::chrono::milliseconds kTimeBetweenSignalChecks{50};

// What an array's `__array_struct__` holds, as NumPy's array interface defines it. The buffer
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

PyObject* Raise(const absl::Status& status) {
  if (PyErr_Occurred() != nullptr) return nullptr;
  const Reference module(PyImport_ImportModule("reticle._status"));
  if (module == nullptr) return nullptr;
  const std::string message(status.message());
  const Reference error(PyObject_CallMethod(
      module.get(), "engine_error", "sN", absl::StatusCodeToString(status.code()).c_str(),
      PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")));
  if (error != nullptr)
    PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
  return nullptr;
}

bool ArrayBytes(PyObject* array, std::span<std::byte>& bytes) {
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

absl::Status SignalChecker::operator()() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return absl::OkStatus();
  next_ = now + kTimeBetweenSignalChecks;
  const PyGILState_STATE gil = PyGILState_Ensure();
  const bool raised = PyErr_CheckSignals() != 0;
  PyGILState_Release(gil);
  return raised ? absl::CancelledError("interrupted") : absl::OkStatus();
}

}  // namespace reticle::python
