// reticle._native: Python's binding of the C++ Client, Session and ReticleSet.

#include <new>

#include "client/python/native/functions.h"

namespace reticle::python {
namespace {

// No C++ exception may reach the interpreter.
template <PyObject* (*kFunction)(PyObject*)>
PyObject* Guarded(PyObject* /*module*/, PyObject* arguments) {
  try {
    return kFunction(arguments);
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

PyMethodDef functions[] = {{"connect", Guarded<Connect>, METH_VARARGS},
                           {"start_engine", Guarded<StartEngine>, METH_VARARGS},
                           {"survey", Guarded<Survey>, METH_VARARGS},
                           {"new_set", Guarded<NewSet>, METH_VARARGS},
                           {"describe_set", Guarded<DescribeSet>, METH_VARARGS},
                           {"digest_as_floats", Guarded<DigestAsFloats>, METH_VARARGS},
                           {"read_set", Guarded<ReadSet>, METH_VARARGS},
                           {"check_room", Guarded<CheckRoom>, METH_VARARGS},
                           {"open", Guarded<Open>, METH_VARARGS},
                           {"close", Guarded<Close>, METH_VARARGS},
                           {"status", Guarded<StatusOf>, METH_VARARGS},
                           {"frame_limits", Guarded<FrameLimits>, METH_VARARGS},
                           {"uncollected", Guarded<Uncollected>, METH_VARARGS},
                           {"new_room", Guarded<NewRoom>, METH_VARARGS},
                           {"attach", Guarded<Attach>, METH_VARARGS},
                           {"release", Guarded<Release>, METH_VARARGS},
                           {"process", Guarded<Process>, METH_VARARGS},
                           {"compose", Guarded<Compose>, METH_VARARGS},
                           {"process_stack", Guarded<ProcessStack>, METH_VARARGS},
                           {"submit", Guarded<Submit>, METH_VARARGS},
                           {"collect", Guarded<Collect>, METH_VARARGS},
                           {"start", Guarded<Start>, METH_VARARGS},
                           {"is_ready", Guarded<IsReady>, METH_VARARGS},
                           {"finish", Guarded<Finish>, METH_VARARGS},
                           {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "reticle._native",
                          "The C++ library: the client of a pool, and the engine in this process.",
                          0, functions};

}  // namespace
}  // namespace reticle::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python fixes the name.
PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&reticle::python::definition); }
