#ifndef RETICLE_ENGINE_WORKSPACE_H_
#define RETICLE_ENGINE_WORKSPACE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "engine/attacher.h"
#include "engine/messages.h"
#include "engine/services.h"

namespace reticle::engine {

// What one session holds, and what each request does to it. For one thread at a time. An error from
// any call ends the session; a failure that does not is in the reply. Destroying it may block.
class Workspace {
 public:
  struct Outcome {
    std::optional<Reply> reply;
    bool again = false;  // It is not finished: repeat the request once `wake` has been called.
  };

  Workspace(const Services& services, std::string tenant, std::function<void()> wake);

  // May block. No job of this workspace may be with the scheduler.
  absl::StatusOr<Outcome> Handle(const ControlRequest& request);

  // Whether the request to be repeated is making reticles.
  bool building() const { return attacher_ && attacher_->building(); }

  // Never blocks.
  absl::StatusOr<Job> Prepare(FrameRequest frame) const;

  // Fills in the label, the scene and the number of sets.
  void Describe(SessionInfo& info) const;

  // The host memory reserved for its frames, which they may use without asking.
  int64_t allowance() const { return allowance_ ? allowance_.get_deleter().amount : 0; }

 private:
  absl::StatusOr<Outcome> Do(const OpenRequest& request);
  absl::StatusOr<Outcome> Do(const AttachRequest& request);
  absl::StatusOr<Outcome> Do(const ChunkRequest& request);
  absl::StatusOr<Outcome> Do(const ReleaseRequest& request);

  absl::Status CheckOpen() const;
  absl::Status CheckAttach(const AttachRequest& request) const;
  absl::StatusOr<std::vector<Rect>> CheckEdits(const FrameRequest& frame) const;
  absl::Status Place(const SamplesRequest& samples, Job& job) const;
  Outcome GoOnAttaching();
  // Tells the scheduler if `status` means that the device is broken.
  absl::Status FromDevice(absl::Status status) const;

  const Services& services_;
  const Limits& limits_;
  const std::string tenant_;
  const std::function<void()> wake_;

  std::optional<OpenRequest> opened_;
  Budget::Reservation allowance_;
  Allocation scene_;
  std::map<uint32_t, AttachedSet> sets_;
  std::optional<Attacher> attacher_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_WORKSPACE_H_
