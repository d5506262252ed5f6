#ifndef RETICLE_ENGINE_DIRECT_DIRECT_SESSION_H_
#define RETICLE_ENGINE_DIRECT_DIRECT_SESSION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "core/model/messages.h"
#include "engine/direct/direct_engine.h"
#include "engine/jobs/workspace.h"
#include "util/mutex.h"

namespace reticle::engine {

// A session whose caller is in this process. Each call runs its steps on the calling thread, helped
// by the back end's threads, and has no deadline. It keeps no pointer to the caller's memory,
// except to a lent set's pixels. For one thread at a time. It stays usable after any error, unless
// the device has failed.
class DirectSession {
 public:
  // Called between the steps of a long call, which are milliseconds apart unless one sample takes
  // longer. An error ends the call, and is its result.
  using CheckInterrupt = std::function<absl::Status()>;

  static absl::StatusOr<std::unique_ptr<DirectSession>> Open(
      std::shared_ptr<DirectEngine> engine, const OpenRequest& request,
      CheckInterrupt check_interrupt = absl::OkStatus);
  ~DirectSession();

  const Opened& opened() const { return opened_; }

  // If the Attachment asks for pixels, give them all to Upload, in any number of calls; the last
  // returns the final Attachment. The next Attach or Release abandons one that is not finished.
  absl::StatusOr<Attachment> Attach(const AttachRequest& request);
  absl::StatusOr<Attachment> Upload(const ByteRope& pixels);
  void Release(uint32_t set_id);

  // The frame must hold a SceneView, an adjoint, or a stack in one piece. Every error is returned,
  // and none is in the Answer. If `radiances` is given, they are written there and not to the
  // Answer.
  absl::StatusOr<Answer> Process(const Frame& frame, Destination radiances = {});

  // False if such frames are too large for a GPU to copy in a stack, and must come one at a time.
  // `on_gpu` is null for frames on the host.
  bool TakesStacks(PixelType type, const GpuImages* on_gpu) const;
  std::optional<int> gpu() const { return resources_.backend().info().gpu; }

  // How much of the scenes has been copied to the device. On the CPU that is only what a
  // lone frame needs changed: see NeedsNoChange.
  int64_t copied_bytes() const { return copied_bytes_; }
  // How many tiles have not been summed because their sums were kept.
  int64_t kept_tiles() const { return kept_tiles_; }

 private:
  // Ends a wait for another session's upload. The store may signal it after this session is gone.
  struct Wakeup;

  DirectSession(std::shared_ptr<DirectEngine> engine, Budget::Reservation slot,
                CheckInterrupt check_interrupt);

  // Continues an Attach until it is finished, or needs pixels.
  absl::StatusOr<Attachment> AwaitAttachment(absl::StatusOr<Outcome> outcome);
  // Runs all of a job's steps, each on a borrowed lane.
  absl::Status Run(Job& job);
  void UpdateInfo();
  SessionInfo Info() const;

  const std::shared_ptr<DirectEngine> engine_;
  Resources& resources_;
  const Budget::Reservation slot_;  // It counts against the limit on sessions.
  const CheckInterrupt check_interrupt_;
  const Time started_;
  const std::shared_ptr<Wakeup> wakeup_;
  const SliceSizes slice_sizes_;

  std::unique_ptr<Workspace> workspace_;
  Opened opened_;
  uint64_t id_ = 0;
  JobBatch batch_;  // Kept between calls only to save allocations.
  int64_t copied_bytes_ = 0;
  int64_t kept_tiles_ = 0;

  mutable Mutex mutex_;
  SessionInfo info_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_DIRECT_DIRECT_SESSION_H_
