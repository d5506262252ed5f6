// Defines the module reticle._native, and the conversions that bind.h declares.

#include "client/python/native/bind.h"

namespace reticle::python {

bool FromPython(PyObject* from, std::string& to) {
  const Reference bytes(PyBytes_Check(from) ? Py_NewRef(from) : PyUnicode_AsUTF8String(from));
  if (bytes != nullptr) to.assign(PyBytes_AsString(bytes.get()), PyBytes_Size(bytes.get()));
  return bytes != nullptr;
}

bool FromPython(PyObject* from, std::vector<std::string>& to) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(from); ++i) {
    if (!FromPython(PyTuple_GetItem(from, i), to.emplace_back())) return false;
  }
  return PyErr_Occurred() == nullptr;
}

bool FromPython(PyObject* from, Shape& to) { return Unpack(from, to.height, to.width); }

bool FromPython(PyObject* from, Samples& to) {
  return Unpack(from, to.set, to.first, to.count, to.indices, to.degrees, to.subpixel_offsets);
}

namespace {

int AddFunctions(PyObject* module) {
  for (PyMethodDef* list :
       {client_functions, frame_functions, gpu_functions, recipe_functions, report_functions,
        session_functions, set_functions, sparse_set_functions}) {
    if (PyModule_AddFunctions(module, list) != 0) return -1;
  }
  return 0;
}

PyModuleDef_Slot slots[] = {{Py_mod_exec, reinterpret_cast<void*>(AddFunctions)}, {}};
PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "reticle._native", .m_slots = slots};

}  // namespace
}  // namespace reticle::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python fixes the name.
PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&reticle::python::definition); }
