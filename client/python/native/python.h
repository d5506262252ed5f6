// What the extension needs of CPython, through the stable ABI of Python 3.10. Unless a comment says
// otherwise, the caller holds the GIL, and null or false means that an exception has been raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_

#include <Python.h>

#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <span>
#include <vector>

#include "absl/status/statusor.h"

namespace reticle::python {

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
// None may be alive while the GIL is released: Python can end the thread there, at its exit.
using Reference = std::unique_ptr<PyObject, DropReference>;

// Raises the package's exception for `status`, unless one is already raised. Returns null.
PyObject* Raise(const absl::Status& status);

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

// Copies an array of Element. None is an empty one.
template <typename T, typename Element = T>
bool CopyArray(PyObject* array, std::vector<T>& values) {
  std::span<Element> view;
  if (array != Py_None && !ArrayOf(array, view)) return false;
  values.assign(view.begin(), view.end());
  return true;
}

// Runs `work`, which returns a Status or a StatusOr, with the GIL released. What it throws, which
// can only be for want of memory or threads, becomes RESOURCE_EXHAUSTED.
template <typename Work>
auto WithoutGil(const Work& work) {
  const auto guarded = [&]() -> decltype(work()) {
    try {
      return work();
    } catch (const std::exception& error) {
      return absl::ResourceExhaustedError(error.what());
    }
  };
  // No destructor takes the GIL back: ending the thread from inside one would abort the process.
  PyThreadState* thread = PyEval_SaveThread();
  auto result = guarded();
  PyEval_RestoreThread(thread);
  return result;
}

// Called without the GIL, it runs Python's signal handlers now and then. If one raises, as that
// for Ctrl-C does, it returns CANCELLED and leaves the exception raised.
class SignalChecker {
 public:
  absl::Status operator()();

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_PYTHON_H_
