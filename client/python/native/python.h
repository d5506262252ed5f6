// Helpers for CPython's objects, errors and NumPy arrays, on the stable ABI of Python 3.10. The
// caller holds the GIL, and a result of null or false means that an exception has been raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_

#include <Python.h>

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace reticle::python {

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
// An owned reference. Keep none while the GIL is released: at exit, Python may end the thread as it
// takes the GIL back, and the destructor would then run without it.
using Reference = std::unique_ptr<PyObject, DropReference>;

// Calls a function of a module, with arguments as for Py_BuildValue. The module is imported only
// once, into `cache`.
template <typename... Arguments>
PyObject* CallImported(PyObject*& cache, const char* module, const char* function,
                       const char* format, Arguments... arguments) {
  if (cache == nullptr) cache = PyImport_ImportModule(module);
  return cache != nullptr ? PyObject_CallMethod(cache, function, format, arguments...) : nullptr;
}

// Returns a new str. Bytes that are not UTF-8 are shown as escapes.
PyObject* Text(absl::string_view text);

// Returns a new tuple of the code's name and the message.
PyObject* Describe(const absl::Status& status);

// Raises the package's exception for `status`, unless one is already raised. Returns null.
PyObject* Raise(const absl::Status& status);

// Returns None if the status is OK, and otherwise raises it.
PyObject* NoneOrRaise(const absl::Status& status);

// Refers to the memory of a C-contiguous NumPy array, which stays valid as long as the array does.
bool FromPython(PyObject* array, std::span<std::byte>& bytes);

// Refers to the values of an array of T, which must also be aligned.
template <typename T>
bool FromPython(PyObject* array, std::span<T>& values) {
  std::span<std::byte> bytes;
  if (!FromPython(array, bytes)) return false;
  values = {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  return true;
}

// Returns a new NumPy array with a copy of the values.
PyObject* NewArray(std::span<const double> values);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_
