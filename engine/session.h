#ifndef RETICLE_ENGINE_SESSION_H_
#define RETICLE_ENGINE_SESSION_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "engine/messages.h"
#include "engine/services.h"
#include "engine/workspace.h"
#include "util/mutex.h"

namespace reticle::engine {

// A session's connection to its client. Calls come under the session's lock: they must not block,
// and must not call the session before they return.
class Stream {
 public:
  virtual ~Stream() = default;

  // Ends in one call of OnRequest, OnFrame, OnBadRequest or OnEndOfRequests.
  virtual void Read() = 0;
  // Ends in one call of OnWritten.
  virtual void Write(const Reply& reply) = 0;
  // The last call, made exactly once, when no write is under way. A read may be.
  virtual void End(const absl::Status& status) = 0;
};

// The flow of one stream: what is read when, the order of replies, back-pressure, and the end.
// Thread-safe, and no call blocks.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // `on_gone` is called once the stream is finished and all that it held is free.
  Session(const Services& services, uint64_t id, Caller caller, Budget::Reservation seat,
          std::function<void()> on_gone);

  // The stream must stay until its End.
  void Start(Stream& stream);

  void OnRequest(ControlRequest request);
  void OnFrame(FrameRequest frame);
  void OnBadRequest(const absl::Status& status);
  void OnEndOfRequests();
  void OnWritten(bool ok);
  // The client is gone.
  void OnCancelled();

  // Takes no more requests, answers the frames already taken, and finishes with `status`.
  void End(const absl::Status& status);

  // Ends a stream that has long held its place without opening.
  void Tick();

  const Limits& limits() const { return services_.options.limits; }
  const Caller& caller() const { return caller_; }
  // Nothing, unless it is open.
  std::optional<SessionInfo> Info() const;

 private:
  // A request whose reply has not yet been written.
  struct Owed {
    int64_t bytes = 0;
    Budget::Reservation reservation;  // For a frame past the session's allowance.
    std::optional<Reply> reply;
    Time ready;
  };

  void RunControl();
  void OnWoken();
  void OnJobDone(Job job, bool ran);
  void TearDown();

  void Accept(FrameRequest frame) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndLocked(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Abandon(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Starts whatever can start. Every change of state ends with it.
  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Services& services_;
  const Caller caller_;
  const Time started_;
  const std::optional<Time> expiry_;
  const std::function<void()> on_gone_;
  const std::shared_ptr<Scheduler::Queue> queue_;

  // These two belong to a worker while working_, and otherwise to whoever holds the lock.
  std::optional<Workspace> workspace_;
  std::optional<ControlRequest> control_;

  mutable Mutex mutex_;
  Budget::Reservation seat_ ABSL_GUARDED_BY(mutex_);
  SessionInfo info_ ABSL_GUARDED_BY(mutex_);
  Stream* stream_ ABSL_GUARDED_BY(mutex_) = nullptr;  // From Start until its End.
  std::optional<absl::Status> ending_ ABSL_GUARDED_BY(mutex_);
  std::deque<Owed> owed_ ABSL_GUARDED_BY(mutex_);  // In the order of the requests.
  int64_t owed_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t computing_ ABSL_GUARDED_BY(mutex_) = 0;    // The last so many of owed_ are being computed.
  bool overdrawn_ ABSL_GUARDED_BY(mutex_) = false;  // A frame found no host memory to reserve.
  bool abandoned_ ABSL_GUARDED_BY(mutex_) = false;  // Nothing more is written.
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool working_ ABSL_GUARDED_BY(mutex_) = false;
  bool parked_ ABSL_GUARDED_BY(mutex_) = false;  // control_ waits for another session's upload.
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SESSION_H_
