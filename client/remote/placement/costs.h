// First guesses at how long work takes, for choosing among a pool's members before any has been
// timed. Each is within a factor of two or three on ordinary hosts.
#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_COSTS_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_COSTS_H_

#include <cstdint>
#include <string>

#include "client/remote/open_link.h"
#include "core/model/scene_layout.h"

namespace reticle::client {

// What one frame asks of a member.
struct FrameCost {
  // `in_stack` says whether the frame is one of a stack's.
  static FrameCost Of(const SampleList& samples, const SessionSet& set, SceneLayout scene,
                      bool in_stack);

  // The time for each frame of a stream of them on this link, given the member's present load.
  Seconds TimeOn(const OpenLink& link) const;
  // The same, if the path to the member were no bound.
  Seconds TimeWithNoWindowOn(const OpenLink& link) const;

  Seconds on_one_core{};
  int64_t bytes = 0;  // Its pixels, or its radiances if those are more.
};

// The processor cores that a pool's local member computes on.
class LocalCores {
 public:
  LocalCores() = default;  // There is no such member.
  explicit LocalCores(const Opened& local);

  double speed() const { return speed_; }
  // Whether a node has no cores but those, and so could only take them from the local member.
  bool AreThoseOf(const NodeInfo& node) const {
    return !host_.empty() && node.backend == "cpu" && node.name == host_;
  }

 private:
  double speed_ = 1;
  std::string host_;  // Empty unless the member has all of its host's cores.
};

// How long a member that lacks so many bytes of sets takes to get them.
Seconds UploadTime(int64_t bytes, Link::Path path = {});

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_COSTS_H_
