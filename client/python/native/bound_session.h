// A C++ Session as Python holds it, with the bookkeeping that must survive Ctrl-C.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_BOUND_SESSION_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_BOUND_SESSION_H_

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/python/native/bind.h"
#include "reticle/session.h"

namespace reticle::python {

// A ticket receives one frame's answer. The C++ session gives answers in one order, but `submit`
// and each loop of `map` must get only their own.
struct Ticket {
  std::optional<absl::StatusOr<std::vector<double>>> answer;
  Timings timings;
  int32_t home = 0;  // Where the radiances go: see Home in reticle/_inputs/gpu_arrays.py.
};

// This state is kept in C++ because, in Python, KeyboardInterrupt could arrive between a call and
// the line that records its effect.
struct BoundSession {
  // Only the thread that is in a call uses these members, and it does not hold the GIL.
  std::optional<Session> session;  // Empty once the session is closed.
  // A ticket for each frame that the C++ session holds, expired if nobody wants the answer.
  std::deque<std::weak_ptr<Ticket>> in_flight;
  std::deque<std::shared_ptr<Ticket>> submitted;  // The frames for `collect`.
  Timings timings;                                // For the radiances last given to Python.

  // The GIL guards these members, so any thread can read them during a call.
  SessionStatus status;
  int64_t uncollected = 0;
  bool is_in_call = false;
  bool is_closed = false;
  bool was_interrupted = false;
  bool is_in_outage = false;  // The watch has been told of a failure, and not yet of its end.
};

// The first argument of each function on a session: a BoundSession and its OutageWatch.
class SessionHandle {
 public:
  // Whether a call's success shows that a node has answered, and so ends an outage.
  enum class AwaitsNode { kYes, kNo };

  friend bool FromPython(PyObject* from, SessionHandle& to) {
    return Unpack(from, to.bound_, to.watch_);
  }

  BoundSession& bound() const { return *bound_; }

  // Runs `work` without the GIL. A second call meanwhile, from another thread or a callback, is
  // refused. Returns false with an exception raised.
  bool Run(absl::FunctionRef<absl::Status(Session&)> work,
           AwaitsNode awaits = AwaitsNode::kYes) const;

  // Copies the C++ session's status to the members that Python reads. Only the thread that is in
  // Run may call it, with the GIL.
  void Publish() const;
  // The same, when some of a stack's rows have come, which ends any outage. Returns false with an
  // exception raised.
  bool PublishProgress() const;

 private:
  std::shared_ptr<BoundSession> bound_;
  PyObject* watch_ = nullptr;
};

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_BOUND_SESSION_H_
