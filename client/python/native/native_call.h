#ifndef RETICLE_CLIENT_PYTHON_NATIVE_NATIVE_CALL_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_NATIVE_CALL_H_

#include <chrono>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/python/native/python.h"

namespace reticle::python {

// One call into the C++ library, during which the GIL is released.
//
// The callbacks that the library is given hold no Python object. They find the call that is running
// on their thread, and take the GIL back through it. If Python raises an exception there, the
// library is left by a C++ exception, and the Python one stays raised.
class Call {
 public:
  // `watch` is the OutageWatch of reticle/_outage.py that hears of failures, or null.
  explicit Call(PyObject* watch = nullptr) : watch_(watch) {}

  // Runs `work` without the GIL. CANCELLED means that a Python exception has been raised.
  absl::Status Run(absl::FunctionRef<absl::Status()> work);

  bool raised() const { return raised_; }
  // Whether the watch was told of a failure or a silence.
  bool met_trouble() const { return met_trouble_; }

  // The rest are for callbacks, which run without the GIL.

  // Runs `work` with the GIL, on a thread that is in Run. It returns false if it raised.
  static void WithGil(absl::FunctionRef<bool()> work);
  // Within WithGil, takes a reference, and keeps it until the next is kept or the call ends.
  static void Keep(PyObject* object);

  // These three do nothing on the library's own threads.

  // Runs Python's signal handlers, if it has not done so lately.
  static void CheckSignals();
  // For ClientOptions.
  static void OnWait(const std::string& awaited, std::chrono::nanoseconds silence);
  static void OnRetry(const std::string& address, const absl::Status& cause);

 private:
  PyObject* const watch_;
  PyThreadState* thread_ = nullptr;
  PyObject* kept_ = nullptr;
  std::chrono::steady_clock::time_point next_signal_check_;
  bool raised_ = false;
  bool met_trouble_ = false;
};

// Tells a watch that its trouble is over: the node at `address` has answered, or with null the call
// has failed. An exception that is already raised stays so.
bool EndTrouble(PyObject* watch, const std::string* address);

// Drops the result of a Python function, and returns whether there was one.
bool Succeeded(PyObject* result);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_NATIVE_CALL_H_
