// How many frames of a stack travel in one message.
#ifndef RETICLE_CLIENT_REMOTE_STACK_PARTS_H_
#define RETICLE_CLIENT_REMOTE_STACK_PARTS_H_

#include <cstdint>

#include "core/model/frame.h"
#include "reticle/limits.h"

namespace reticle::client {

// The most frames that a node with these limits is sent in one part. With 0, the frames are too
// large, and must go alone.
int64_t MostPartFrames(const Limits& limits, int64_t frame_bytes, const SampleList& samples);

// The same for a part that is yet to be cut, which also keeps to the node's Opened::part_bytes.
int64_t NewPartFrames(const Limits& limits, int64_t part_bytes, int64_t frame_bytes,
                      const SampleList& samples);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_STACK_PARTS_H_
