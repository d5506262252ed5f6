#include <algorithm>
#include <chrono>
#include <vector>

#include "client/python/native/native_call.h"
#include "client/python/native/describe.h"
#include "client/python/native/functions.h"
#include "client/python/native/capsule.h"
#include "reticle/embedded.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

// These two are converters for PyArg_ParseTuple.

int ToBytesString(PyObject* bytes, void* result) {
  char* first = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(bytes, &first, &size) != 0) return 0;
  static_cast<std::string*>(result)->assign(first, size);
  return 1;
}

int ToMilliseconds(PyObject* number, void* result) {
  constexpr double kMostSeconds = 1e9;  // It stands for infinity.
  const std::chrono::duration<double> time(std::min(PyFloat_AsDouble(number), kMostSeconds));
  *static_cast<std::chrono::milliseconds*>(result) =
      std::chrono::ceil<std::chrono::milliseconds>(time);
  return PyErr_Occurred() == nullptr ? 1 : 0;
}

}  // namespace

PyObject* Connect(PyObject* arguments) {
  ClientOptions options{.on_retry = Call::OnRetry, .on_wait = Call::OnWait};
  int insecure = 0;
  if (!PyArg_ParseTuple(arguments, "(O&O&O&O&O&O&)pO&O&O&", ToBytesString, &options.target,
                        ToBytesString, &options.token, ToBytesString, &options.token_file,
                        ToBytesString, &options.ca, ToBytesString, &options.certificate,
                        ToBytesString, &options.key, &insecure, ToMilliseconds, &options.timeout,
                        ToMilliseconds, &options.retry_budget, ToMilliseconds,
                        &options.keepalive)) {
    return nullptr;
  }
  options.insecure = insecure != 0;
  return Handle<Client>::Wrap(std::make_shared<Client>(options));
}

PyObject* StartEngine(PyObject* arguments) {
  EmbeddedOptions options{.between_steps = Call::CheckSignals};
  const char* backend = nullptr;
  if (!PyArg_ParseTuple(arguments, "sii", &backend, &options.device, &options.threads)) {
    return nullptr;
  }
  options.backend = backend;
  std::shared_ptr<Client> client;
  const absl::Status status = Call().Run([&] {
    RETICLE_ASSIGN_OR_RETURN(Client started, StartEmbedded(options));
    client = std::make_shared<Client>(std::move(started));
    return absl::OkStatus();
  });
  return status.ok() ? Handle<Client>::Wrap(client, InAChild::kLeftAlone) : Raise(status);
}

PyObject* Survey(PyObject* arguments) {
  std::shared_ptr<Client> client;
  if (!PyArg_ParseTuple(arguments, "O&", Handle<Client>::Convert, &client)) return nullptr;
  std::vector<Client::Report> reports;
  const absl::Status status = Call().Run([&] {
    RETICLE_ASSIGN_OR_RETURN(reports, client->Survey());
    return absl::OkStatus();
  });
  return status.ok() ? Describe(reports) : Raise(status);
}

}  // namespace reticle::python
