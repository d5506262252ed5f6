// Runs C++ library code without the GIL, and lets its callbacks reach Python again.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_NATIVE_CALL_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_NATIVE_CALL_H_

#include <chrono>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "client/python/native/python.h"

namespace reticle::python {

// One call into the C++ library, during which the GIL is released.
//
// The callbacks that the library is given hold no Python object. They find the call that is running
// on their thread, and take the GIL back through it. If Python then raises an exception, a C++
// exception unwinds the library, and the Python one stays raised.
class NativeCall {
 public:
  // `watch` is the OutageWatch of reticle/_outage.py to tell of failures, or null.
  explicit NativeCall(PyObject* watch = nullptr) : watch_(watch) {}

  // Runs `work` without the GIL. CANCELLED means that a Python exception has been raised.
  absl::Status Run(absl::FunctionRef<absl::Status()> work);

  bool raised() const { return raised_; }
  // Whether the watch was told of a failure or a silence.
  bool met_outage() const { return met_outage_; }

  // The static functions are for callbacks, which run without the GIL.

  // Runs `work` with the GIL, on a thread that is in Run. `work` returns false if it raised.
  static void WithGil(absl::FunctionRef<bool()> work);
  // Takes over a reference until the next Keep or the end of the call. Call it within WithGil.
  static void Keep(PyObject* object);

  // These are the hooks of EmbeddedOptions and ClientOptions. They run Python's signal handlers
  // now and then, and tell the watch. On the library's own threads they do nothing.
  static void CheckSignals();
  static void OnWait(const std::string& awaited, std::chrono::nanoseconds silence);
  static void OnRetry(const std::string& address, const absl::Status& cause);

 private:
  PyObject* const watch_;
  PyThreadState* thread_ = nullptr;
  PyObject* kept_ = nullptr;
  std::chrono::steady_clock::time_point next_signal_check_;
  bool raised_ = false;
  bool met_outage_ = false;
};

// Runs `work` in a NativeCall with no watch, and returns its Status or StatusOr.
template <typename Work>
auto WithoutGil(const Work& work) {
  decltype(work()) result;
  const absl::Status status = NativeCall().Run([&] {
    result = work();
    return absl::OkStatus();
  });
  return status.ok() ? std::move(result) : status;
}

// Tells a watch that its outage is over: the node at `address` has answered, or, if that is null,
// the call has failed. An exception that is already raised stays raised.
bool EndOutage(PyObject* watch, const std::string* address);

// Drops the result of a Python call, and returns whether the call succeeded.
bool Succeeded(PyObject* result);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_NATIVE_CALL_H_
