// The functions of reticle._native that make a Client.

#include <algorithm>
#include <chrono>

#include "client/python/native/bind.h"
#include "client/python/native/native_call.h"
#include "reticle/embedded.h"

namespace reticle::python {
namespace {

std::chrono::milliseconds ToMilliseconds(double seconds) {
  constexpr double kMostSeconds = 1e9;  // Longer times, such as infinity, would overflow.
  const std::chrono::duration<double> time(std::min(seconds, kMostSeconds));
  return std::chrono::ceil<std::chrono::milliseconds>(time);
}

EmbeddedOptions EngineOptions(const std::string& backend, int device, int threads) {
  return {.backend = backend,
          .device = device,
          .threads = threads,
          .between_steps = NativeCall::CheckSignals};
}

// The target must not be empty.
PyObject* Connect(PyObject* texts, bool insecure, double timeout, double retry_budget,
                  double keepalive, const std::string& backend, int device, int threads) {
  ClientOptions options{.on_retry = NativeCall::OnRetry, .on_wait = NativeCall::OnWait};
  options.insecure = insecure;
  options.timeout = ToMilliseconds(timeout);
  options.retry_budget = ToMilliseconds(retry_budget);
  options.keepalive = ToMilliseconds(keepalive);
  if (!Unpack(texts, options.target, options.token, options.token_file, options.ca,
              options.certificate, options.key)) {
    return nullptr;
  }
  return ToCapsule(ConnectOrEmbed(options, EngineOptions(backend, device, threads)));
}

PyObject* StartEngine(const std::string& backend, int device, int threads) {
  const EmbeddedOptions options = EngineOptions(backend, device, threads);
  return ToCapsule(WithoutGil([&] { return StartEmbedded(options); }), AfterFork::kLeaked);
}

}  // namespace

PyMethodDef client_functions[] = {Bind<Connect>("connect"), Bind<StartEngine>("start_engine"), {}};

}  // namespace reticle::python
