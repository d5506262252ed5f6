// The functions of reticle._native. reticle/_native.pyi describes each, and its callers in the
// package have checked the kinds and shapes of what users pass.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_FUNCTIONS_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_FUNCTIONS_H_

#include "client/python/native/python.h"

namespace reticle::python {

// clients.cc
PyObject* Connect(PyObject* arguments);
PyObject* StartEngine(PyObject* arguments);
PyObject* Survey(PyObject* arguments);

// sets.cc
PyObject* NewSet(PyObject* arguments);
PyObject* DescribeSet(PyObject* arguments);
PyObject* DigestAsFloats(PyObject* arguments);
PyObject* ReadSet(PyObject* arguments);
PyObject* CheckRoom(PyObject* arguments);

// sessions.cc
PyObject* Open(PyObject* arguments);
PyObject* Close(PyObject* arguments);
PyObject* StatusOf(PyObject* arguments);
PyObject* FrameLimits(PyObject* arguments);
PyObject* Uncollected(PyObject* arguments);
PyObject* NewRoom(PyObject* arguments);
PyObject* Attach(PyObject* arguments);
PyObject* Release(PyObject* arguments);

// frames.cc
PyObject* Process(PyObject* arguments);
PyObject* Compose(PyObject* arguments);
PyObject* ProcessStack(PyObject* arguments);
PyObject* Submit(PyObject* arguments);
PyObject* Collect(PyObject* arguments);
PyObject* Start(PyObject* arguments);
PyObject* IsReady(PyObject* arguments);
PyObject* Finish(PyObject* arguments);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_FUNCTIONS_H_
