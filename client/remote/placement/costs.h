// First guesses at how long work takes, for choosing among a pool's members before any has been
// timed. Each is within a factor of two or three on ordinary hosts.
#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_COSTS_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_COSTS_H_

#include <cstdint>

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

// How long a member that lacks so many bytes of sets takes to get them.
Seconds UploadTime(int64_t bytes, Link::Path path = {});

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_COSTS_H_
