// What nodes and sessions say of themselves, as the fields of the dataclasses in reticle/_node.py.
// Each returns a new object, or null with an exception raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_

#include "client/python/native/python.h"
#include "reticle/client.h"

namespace reticle::python {

PyObject* Describe(const SessionStatus& status);
// For each, its address, and the fields of its ServerInfo or else its status.
PyObject* Describe(const std::vector<Client::Report>& reports);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_
