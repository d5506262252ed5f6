// Converts the reports of nodes and sessions to the dataclasses of reticle/_node.py. Each function
// returns a new object, or null with an exception raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_

#include "client/python/native/python.h"
#include "reticle/client.h"

namespace reticle::python {

PyObject* Describe(const SessionStatus& status);
// Gives a pair for each report: the address, and a ServerInfo or else the failure's status.
PyObject* Describe(const std::vector<Client::Report>& reports);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_DESCRIBE_H_
