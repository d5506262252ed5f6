// What the engine says of itself, as the fields of the dataclasses in reticle/_node.py. Each
// returns a new dict, or null with an exception raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_

#include "client/python/native/python.h"
#include "reticle/node.h"

namespace reticle::python {

PyObject* Describe(const NodeInfo& node);
PyObject* Describe(const ServerInfo& info);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_
