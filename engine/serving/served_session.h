#ifndef RETICLE_ENGINE_SERVING_SERVED_SESSION_H_
#define RETICLE_ENGINE_SERVING_SERVED_SESSION_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "core/model/messages.h"
#include "engine/jobs/workspace.h"
#include "engine/resources.h"
#include "engine/serving/load_meter.h"
#include "engine/serving/memory_gate.h"
#include "engine/serving/message_limits.h"
#include "engine/serving/read_ahead.h"
#include "engine/serving/scheduler.h"
#include "engine/serving/watchdog.h"
#include "engine/serving/worker_pool.h"
#include "util/mutex.h"

namespace reticle::engine {

// A session's connection to its client, which SessionReactor in server/rpc implements. Calls come
// under the session's lock: they must not block, and must not call the session before they return.
class ClientConnection {
 public:
  virtual ~ClientConnection() = default;

  // Ends in one call of OnRequest, OnBadRequest or OnEndOfRequests.
  virtual void Read() = 0;
  // Ends in one call of OnWritten. The reply need not outlive the call.
  virtual void Write(const Reply& reply) = 0;
  // The last call, made exactly once, when no write is under way. A read may be.
  virtual void End(const absl::Status& status) = 0;
};

// The threads that a server's sessions share. They outlive the sessions.
struct Threads {
  Scheduler& scheduler;
  WorkerPool& workers;
  WorkerPool& builder;  // Makes sets from templates, so that no Open or upload waits behind that.
};

// A node's side of one client's session: what is read when, the order of replies, back-pressure,
// and the end. Its Workspace holds what is on the device. Thread-safe, and no call blocks.
class ServedSession : public std::enable_shared_from_this<ServedSession> {
 public:
  // `slot` counts against the limit on sessions. `on_gone` is called once the stream is finished
  // and all that it held is free.
  ServedSession(Resources& resources, Threads threads, LoadMeter& load, MemoryGate& gate,
                uint64_t id, Caller caller, Budget::Reservation slot,
                std::function<void()> on_gone);

  // The connection must stay until its End.
  void Start(ClientConnection& connection);

  // `message_bytes` is the memory that the request's pixels keep alive.
  void OnRequest(Request request, int64_t message_bytes);
  void OnBadRequest(const absl::Status& status);
  void OnEndOfRequests();
  void OnWritten(bool ok);
  // The client is gone.
  void OnCancelled();

  // Takes no more requests, answers the frames already taken, and finishes with `status`.
  void End(const absl::Status& status);

  // Answers nothing more, and finishes with `status` unless it was already ending with an error.
  void EndAtOnce(const absl::Status& status);

  // Sends a heartbeat if one is due. Ends a stream that has long held its slot without opening, or
  // its memory without uploading.
  void Tick(Time now, const Progress& progress);

  // Has the next answer carry Advice. Returns false if the session takes none, is not busy, or had
  // some a moment ago.
  bool Advise(Time now);

  const Limits& limits() const { return resources_.options().limits; }
  const Caller& caller() const { return caller_; }
  // Returns nullopt unless the session is open.
  std::optional<SessionInfo> Info() const;

 private:
  // How near the stream is to its end. It only ever moves down this list.
  enum class Phase {
    kServing,
    kEnding,     // No more requests are taken, but those already taken get their replies.
    kAbandoned,  // Nothing more is written: the client is gone, or the device has failed.
    kEnded,      // ClientConnection::End has been called.
  };

  // What the session is doing about its next request. Frames go straight to the scheduler. Every
  // other request may block, as may the first frame with layers, and so is held in request_ for a
  // worker. So is a frame that has to wait at the gate.
  enum class Intake {
    kIdle,
    kReading,
    kQueued,           // request_ waits for the earlier frames to be computed, and for ticket_.
    kRunning,          // A worker has request_.
    kRunningAndWoken,  // A worker has request_, which need not wait if it has to be repeated.
    kParked,           // request_ waits for another session's upload.
    kTearingDown,      // A worker frees all that the session holds.
  };

  // What the stream's write is carrying.
  enum class Output { kNothing, kReply, kHeartbeat };

  // A request whose reply has not yet been written.
  struct PendingReply {
    ReadAhead::Charge charge;
    std::optional<Reply> reply;  // Once it is ready.
    Time ready;
    bool has_result = false;  // A client does not look at the answer to a frame of edits alone.
    std::unique_ptr<MemoryGate::Ticket> ticket = {};  // A large frame's, until it is computed.
  };

  // A worker calls these, with no lock held. An error from Handle ends the session.
  void RunRequest();
  absl::StatusOr<Outcome> Handle(const Request& request);
  absl::StatusOr<Outcome> Open(const OpenRequest& request);
  void AcceptHeld(Frame& frame);
  void TearDown();

  void OnWoken();
  // The scheduler hands each job back here, and its answer joins the replies to be written.
  void OnJobDone(Job job, bool ran);

  // Sets ticket_, if the frame's job will need more memory than the session has for it.
  void TakeTicketIfLarge(const Frame& frame) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WaitsAtGate() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return ticket_ != nullptr && !ticket_->passed();
  }
  // Tells read_ahead_ what the connection, the workspace and request_ hold.
  void CountOtherMemory() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Prepares the job of the frame that arrived last, and gives it to the scheduler.
  void Accept(Frame frame) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndLocked(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Abandon(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Starts whatever can start. Every change of state ends with it.
  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AdvanceReplies() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AdvanceRequests() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whether the client is waiting for the node: a frame is with the scheduler, or a request is
  // held.
  bool Owes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HoldsRequest() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HeartbeatIsDue(Time now, const Progress& progress) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Each of these acts on the session's age, after a frame with a result.
  void EndIfExpired() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Advice> TakeAdvice(Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // After a worker has handled request_.
  void UpdateUploadDeadline(Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Resources& resources_;
  const Threads threads_;
  const LoadMeter& load_;
  MemoryGate& gate_;
  const Caller caller_;
  const Time started_;
  const std::function<void()> on_gone_;
  const std::shared_ptr<Scheduler::Queue> queue_;

  // These three belong to a worker while intake_ says that one is at work, and otherwise to whoever
  // holds the lock.
  Allowance allowance_;
  std::unique_ptr<Workspace> workspace_;  // Null until the session is open.
  std::optional<Request> request_;

  mutable Mutex mutex_;
  Budget::Reservation slot_ ABSL_GUARDED_BY(mutex_);
  SessionInfo info_ ABSL_GUARDED_BY(mutex_);
  ClientConnection* connection_ ABSL_GUARDED_BY(mutex_) = nullptr;  // From Start until its End.
  Phase phase_ ABSL_GUARDED_BY(mutex_) = Phase::kServing;
  absl::Status end_status_ ABSL_GUARDED_BY(mutex_);  // Once the phase is past kServing.
  Intake intake_ ABSL_GUARDED_BY(mutex_) = Intake::kIdle;
  std::deque<PendingReply> pending_ ABSL_GUARDED_BY(mutex_);  // In the order of the requests.
  // How many entries at the end of pending_ are still with the scheduler.
  size_t computing_ ABSL_GUARDED_BY(mutex_) = 0;
  ReadAhead read_ahead_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<MemoryGate::Ticket> ticket_ ABSL_GUARDED_BY(mutex_);  // Until Accept takes it.
  Output output_ ABSL_GUARDED_BY(mutex_) = Output::kNothing;

  LoadMeter::Activity activity_ ABSL_GUARDED_BY(mutex_);
  bool had_request_ ABSL_GUARDED_BY(mutex_) = false;  // Since the last tick.
  bool takes_advice_ ABSL_GUARDED_BY(mutex_) = false;
  bool advice_is_due_ ABSL_GUARDED_BY(mutex_) = false;
  Time last_advised_ ABSL_GUARDED_BY(mutex_);
  std::optional<Time> expiry_ ABSL_GUARDED_BY(mutex_);

  Duration heartbeat_interval_ ABSL_GUARDED_BY(mutex_){};  // 0 if the client asked for none.
  // When the client began to wait, or last heard from the node.
  Time quiet_since_ ABSL_GUARDED_BY(mutex_);
  Time request_arrived_ ABSL_GUARDED_BY(mutex_);                 // When the last request arrived.
  int64_t request_bytes_ ABSL_GUARDED_BY(mutex_) = 0;            // What its message holds.
  std::optional<Time> upload_deadline_ ABSL_GUARDED_BY(mutex_);  // While pixels are awaited.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_SERVED_SESSION_H_
