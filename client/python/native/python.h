// What the extension needs of CPython, through the stable ABI of Python 3.10. Unless a comment says
// otherwise, the caller holds the GIL, and null or false means that an exception has been raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_

#include <Python.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace reticle::python {

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
// None may be alive while the GIL is released: Python can end the thread there, at its exit.
using Reference = std::unique_ptr<PyObject, DropReference>;

// A new str. Bytes that are not UTF-8 are shown as escapes.
PyObject* Text(absl::string_view text);

// The status as a new tuple: its code's name and its message.
PyObject* Describe(const absl::Status& status);

// Raises the package's exception for `status`, unless one is already raised. Returns null.
PyObject* Raise(const absl::Status& status);

// None if the status is OK, and otherwise as Raise.
PyObject* NoneOrRaise(const absl::Status& status);

// The memory of a C-contiguous NumPy array, which stays valid for as long as the array does.
bool ArrayBytes(PyObject* array, std::span<std::byte>& bytes);

// The same for an aligned array of T.
template <typename T>
bool ArrayOf(PyObject* array, std::span<T>& values) {
  std::span<std::byte> bytes;
  if (!ArrayBytes(array, bytes)) return false;
  values = {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  return true;
}

// Copies an array of T. None is an empty one.
template <typename T>
bool CopyArray(PyObject* array, std::vector<T>& values) {
  std::span<T> view;
  if (array != Py_None && !ArrayOf(array, view)) return false;
  values.assign(view.begin(), view.end());
  return true;
}

// A new NumPy array of float64.
PyObject* NewArray(std::span<const double> values);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_
