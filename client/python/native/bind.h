// Turns C++ functions into the functions of reticle._native, whose contracts are in _native.pyi.
//
// Each argument is converted by the FromPython of its parameter's type, which returns false with an
// exception raised. The package has already checked the kinds, ranges and shapes that users pass.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_BIND_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_BIND_H_

#include <new>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "client/python/native/capsule.h"
#include "client/python/native/python.h"
#include "reticle/frame.h"

namespace reticle::python {

// The module's functions, by the file that defines them. Each list ends with an empty entry.
extern PyMethodDef client_functions[], frame_functions[], gpu_functions[], recipe_functions[],
    report_functions[], session_functions[], set_functions[], sparse_set_functions[];

// The reference is borrowed for the length of the call.
inline bool FromPython(PyObject* from, PyObject*& to) { return (to = from) != nullptr; }

template <typename T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
bool FromPython(PyObject* from, T& to) {
  if constexpr (std::is_floating_point_v<T>) {
    to = PyFloat_AsDouble(from);
  } else {
    to = static_cast<T>(std::is_same_v<T, bool> ? PyObject_IsTrue(from) : PyLong_AsLongLong(from));
  }
  return PyErr_Occurred() == nullptr;
}

// Takes bytes as they are, or a str as UTF-8.
bool FromPython(PyObject* from, std::string& to);
// Takes a tuple of bytes or str.
bool FromPython(PyObject* from, std::vector<std::string>& to);
// Takes (height, width).
bool FromPython(PyObject* from, Shape& to);
// Takes the SampleList of _samples.py.
bool FromPython(PyObject* from, Samples& to);
// Takes the GpuImages of _native.pyi.
bool FromPython(PyObject* from, GpuImages& to);

// Copies an array of T. None stands for an empty one.
template <typename T>
bool FromPython(PyObject* from, std::vector<T>& to) {
  std::span<T> view;
  if (from != Py_None && !FromPython(from, view)) return false;
  to.assign(view.begin(), view.end());
  return true;
}

template <typename T>
bool FromPython(PyObject* from, std::optional<T>& to) {
  return from == Py_None || FromPython(from, to.emplace());
}

// Converts the items of a tuple, which must have one for each of `values`.
template <typename... Values>
bool Unpack(PyObject* tuple, Values&... values) {
  if (PyTuple_Size(tuple) != sizeof...(values)) return PyErr_BadArgument() != 0;
  Py_ssize_t next = 0;
  return (FromPython(PyTuple_GetItem(tuple, next++), values) && ...);
}

template <typename... Parameters>
PyObject* Invoke(PyObject* (*function)(Parameters...), PyObject* arguments) {
  try {
    const auto call = [&](auto&&... values) {
      return Unpack(arguments, values...) ? function(values...) : nullptr;
    };
    return std::apply(call, std::tuple<std::decay_t<Parameters>...>());
  } catch (const std::bad_alloc&) {  // No C++ exception may reach the interpreter.
    return PyErr_NoMemory();
  }
}

template <auto kFunction>
constexpr PyMethodDef Bind(const char* name) {
  return {name, [](PyObject*, PyObject* all) { return Invoke(kFunction, all); }, METH_VARARGS};
}

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_BIND_H_
