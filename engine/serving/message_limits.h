// What only a node has to bound: the host memory that a session's messages take.
#ifndef RETICLE_ENGINE_SERVING_MESSAGE_LIMITS_H_
#define RETICLE_ENGINE_SERVING_MESSAGE_LIMITS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/model/messages.h"
#include "engine/resources.h"

namespace reticle::engine {

// Host memory for a session's connection and one message, which the session may use without asking.
struct Allowance {
  Budget::Reservation reservation;  // It also covers gRPC's read buffer.
  int64_t bytes = 0;
  int64_t part_bytes = 0;  // For Opened::part_bytes.
};

absl::StatusOr<Allowance> ReserveAllowance(Resources& resources, const std::string& tenant,
                                           const OpenRequest& session);

// About what gRPC and the engine keep for a session that has no sets and no frames.
inline constexpr int64_t kConnectionBytes = 96 << 10;

// The memory in a frame's lists of rectangles, samples and layers.
int64_t ListBytes(const Frame& frame);

// A frame's pixels keep its whole message alive, which has all those lists a second time. If they
// are long, this gives the frame a copy of its pixels. Returns the bytes that the pixels now hold.
int64_t DetachFromMessage(Frame& frame, int64_t message_bytes);

// OUT_OF_RANGE if a frame of the stack, or the answer, is too large for a message. An operation
// that CheckOperation refuses gets that error.
absl::Status CheckFitsMessages(const Frame& frame, const OpenRequest& session,
                               const Limits& limits);

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_MESSAGE_LIMITS_H_
