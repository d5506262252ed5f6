#ifndef RETICLE_CLIENT_PYTHON_NATIVE_BOUND_SESSION_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_BOUND_SESSION_H_

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/python/native/python.h"
#include "reticle/session.h"

namespace reticle::python {

// Where a frame's answer goes. The C++ session gives answers in one order, but `submit` and each
// loop of `map` must get only their own.
struct Ticket {
  std::optional<absl::StatusOr<std::vector<double>>> answer;
  Timings timings;
};

// A C++ session, and what Python needs beside it. Keeping this here and not in Python means that
// Ctrl-C cannot land between a call and the note of it.
struct BoundSession {
  // These belong to the thread that is in a call.
  std::optional<Session> session;  // Until it is closed.
  // One for each frame that the C++ session holds. It has expired if nobody wants the answer.
  std::deque<std::weak_ptr<Ticket>> in_flight;
  std::deque<std::shared_ptr<Ticket>> submitted;  // Those that `collect` gives.
  Timings timings;                                // Of the radiances last given to Python.

  // The rest need the GIL, so any thread can read them during a call.
  SessionStatus status;
  int64_t uncollected = 0;
  bool is_in_call = false;
  bool is_closed = false;
  bool was_interrupted = false;
  bool is_in_trouble = false;  // Its watch has been told of a failure, and not yet of the end.
};

// The first argument of each function on a session, which is the SessionHandle of _native.pyi.
class SessionUse {
 public:
  // Whether a call that ends well shows that a node has answered.
  enum class Hears { kAnAnswer, kNothing };

  // A converter for PyArg_ParseTuple.
  static int Convert(PyObject* handle, void* result);

  BoundSession& bound() const { return *bound_; }

  // Runs `work` without the GIL. A second call meanwhile, from another thread or a callback, is
  // refused. Returns false with an exception raised.
  bool Run(absl::FunctionRef<absl::Status(Session&)> work, Hears hears = Hears::kAnAnswer) const;

  // Copies the C++ session's status to where Python reads it. It needs the GIL, and the call.
  void Publish() const;

 private:
  std::shared_ptr<BoundSession> bound_;
  PyObject* watch_ = nullptr;
};

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_BOUND_SESSION_H_
