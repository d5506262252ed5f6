// How much of a stack, or of an adjoint, travels in one message.
#ifndef RETICLE_CLIENT_REMOTE_STACK_PARTS_H_
#define RETICLE_CLIENT_REMOTE_STACK_PARTS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/model/frame.h"
#include "reticle/limits.h"

namespace reticle::client {

// The most frames that a node with these limits is sent in one part. With 0, the frames are too
// large, and must go alone.
int64_t MostPartFrames(const Limits& limits, int64_t frame_bytes, const SampleList& samples);

// The same for a part that is yet to be cut, which also keeps to the node's Opened::part_bytes.
int64_t NewPartFrames(const Limits& limits, int64_t part_bytes, int64_t frame_bytes,
                      const SampleList& samples);

// Transport::AdjointLimits::numbers, for such a node.
int64_t NewPartNumbers(const Limits& limits, int64_t part_bytes, const SampleList& samples);
// Whether the part fits one of the node's messages, and its answer another.
bool FitsMessages(const AdjointPart& adjoint, const Limits& limits);
// OUT_OF_RANGE if not even one row of weights fits.
absl::Status CheckRowFits(const SampleList& samples, const Limits& limits);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_STACK_PARTS_H_
