#ifndef RETICLE_ENGINE_LOCAL_SESSION_H_
#define RETICLE_ENGINE_LOCAL_SESSION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/messages.h"
#include "core/stale_cells.h"
#include "engine/local_engine.h"
#include "engine/workspace.h"
#include "util/mutex.h"

namespace reticle::engine {

// A session whose caller is in this process. Every call does its work on the calling thread, takes
// as long as that needs, and keeps no pointer to the caller's memory. For one thread at a time. It
// stays usable after any error, unless the device has failed.
class LocalSession {
 public:
  // Called between the steps of a long call, which are milliseconds apart unless one sample takes
  // longer. An error ends the call, and is its result.
  using CheckInterrupt = std::function<absl::Status()>;

  static absl::StatusOr<std::unique_ptr<LocalSession>> Open(
      std::shared_ptr<LocalEngine> engine, const OpenRequest& request,
      CheckInterrupt check_interrupt = absl::OkStatus);
  ~LocalSession();

  const Opened& opened() const { return opened_; }

  // If the Attachment asks for pixels, give them all to Upload, in any number of calls; the last
  // returns the final Attachment. The next Attach or Release abandons one that is not finished.
  absl::StatusOr<Attachment> Attach(const AttachRequest& request);
  absl::StatusOr<Attachment> Upload(ByteRope pixels);
  void Release(uint32_t set_id);

  // The frame must hold a SceneView. Every error is returned, and none is in the Answer.
  absl::StatusOr<Answer> Process(const Frame& frame);

  // How much of the scenes has been copied to the device. On the CPU, nothing.
  int64_t copied_bytes() const { return copied_bytes_; }

 private:
  // Ends a wait for another session's upload. The store may signal it after this session is gone.
  struct Wakeup;

  LocalSession(std::shared_ptr<LocalEngine> engine, Budget::Reservation place,
               CheckInterrupt check_interrupt);

  // Repeats the request until it is finished.
  absl::StatusOr<Reply> Handle(const Request& request);
  // Lets the job see the caller's scene: in place, or through edits that point into it.
  void SupplyScene(const std::byte* pixels, Job& job);
  absl::Status Run(Job& job);
  SessionInfo Info() const;

  const std::shared_ptr<LocalEngine> engine_;
  Resources& resources_;
  const Budget::Reservation place_;
  const CheckInterrupt check_interrupt_;
  const Time started_;
  const std::shared_ptr<Wakeup> wakeup_;

  Workspace workspace_;
  Opened opened_;
  uint64_t id_ = 0;
  std::optional<StaleCells> stale_;  // Of the scene on the device, if there is one.
  std::vector<double> aligned_scene_;
  int64_t copied_bytes_ = 0;

  mutable Mutex mutex_;
  SessionInfo info_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_LOCAL_SESSION_H_
