#ifndef RETICLE_CLIENT_REMOTE_FRAME_PACKER_H_
#define RETICLE_CLIENT_REMOTE_FRAME_PACKER_H_

#include <map>
#include <optional>
#include <vector>

#include "client/session/set_source.h"
#include "core/model/messages.h"
#include "core/model/scene_layout.h"
#include "reticle/reticle_set.h"

namespace reticle::client {

// Leaves out of a stack's frames what none of its samples reads, where that pays, just before they
// are sent on a link. Everything else in the client deals in whole frames.
class FramePacker {
 public:
  // These two follow the sets that the link's node has.
  void Attach(const AttachRequest& request, const ReticleSet& pixels);
  void Release(uint32_t set_id) { sets_.erase(set_id); }

  // Returns the stack with partial frames, which last until the next call, or else nullopt.
  std::optional<SampledStack> Pack(const SampledStack& stack, SceneLayout frame);

 private:
  absl::StatusOr<std::vector<Rect>> WindowsRead(const SampledStack& stack, Shape scene) const;

  std::map<uint32_t, SharedOutline> sets_;
  // The last stack's, which the next part is likely to share.
  std::vector<Rect> windows_;
  int pixel_bytes_ = 0;
  std::vector<PixelRun> runs_;
  std::vector<std::byte> packed_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_FRAME_PACKER_H_
