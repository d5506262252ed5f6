#include "engine/serving/message_limits.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "core/model/scene_layout.h"
#include "util/capacity_bytes.h"
#include "util/status_macros.h"

namespace reticle::engine {

absl::StatusOr<Allowance> ReserveAllowance(Resources& resources, const std::string& tenant,
                                           const OpenRequest& session) {
  // For the connection, and for the samples and the answer of a usual frame.
  constexpr int64_t kOverheadBytes = 256 << 10;
  constexpr int64_t kPageBytes = 4096;
  Budget& host = resources.host_memory();
  const int64_t message_bytes = std::min<int64_t>(session.scene.pixels() * PixelBytes(session.type),
                                                  resources.options().limits.message_bytes);
  // gRPC keeps a read buffer for each connection, about as large as the messages that it brings.
  const int64_t bytes = message_bytes + kOverheadBytes;
  RETICLE_ASSIGN_OR_RETURN(Budget::Reservation reservation,
                           host.Reserve(tenant, bytes + message_bytes, "the session"));
  // No memory is reserved for a stack's part, so the nth session to open is told to keep its parts
  // within budget / (32 n). Over a thousand sessions, those add up to a quarter of the budget.
  const int64_t share = host.capacity() / 32 / std::max<int64_t>(resources.session_count(), 1);
  const int64_t part_bytes =
      std::clamp(std::max(share, message_bytes), kOverheadBytes / 2, kMaxStackFrameBytes);
  return Allowance{std::move(reservation), bytes, part_bytes / kPageBytes * kPageBytes};
}

int64_t ListBytes(const Frame& frame) {
  const LayerList& layers = frame.layers;
  int64_t bytes =
      CapacityBytes(std::get<Edits>(frame.scene).rects, layers.set_ids, layers.indices, layers.dx,
                    layers.dy, layers.angles, layers.scales, layers.gains, layers.modes);
  if (const SampleList* samples = frame.samples()) {
    bytes += CapacityBytes(samples->dx, samples->dy);
    if (const auto* indices = std::get_if<Indices>(&samples->masks))
      bytes += CapacityBytes(indices->values);
    if (const auto* angles = std::get_if<Angles>(&samples->masks))
      bytes += CapacityBytes(angles->degrees);
  }
  return bytes + (frame.stack() != nullptr ? ListBytes(frame.stack()->scenes) : 0);
}

int64_t DetachFromMessage(Frame& frame, int64_t message_bytes) {
  constexpr int64_t kLongListBytes = 32 << 10;
  // The codec has copied an adjoint's weights.
  if (frame.adjoint() != nullptr) return std::ssize(frame.adjoint()->weights.bytes());
  auto* stack = std::get_if<SampledStack>(&frame.operation);
  ByteRope& pixels = stack != nullptr ? stack->scenes.pixels : std::get<Edits>(frame.scene).pixels;
  if (message_bytes - pixels.size() < kLongListBytes) return message_bytes;
  const auto copy = std::make_shared<std::vector<std::byte>>(pixels.size());
  RopeReader(pixels).CopyTo(copy->data(), pixels.size());
  pixels = ByteRope({Bytes(*copy)}, copy);
  return pixels.size();
}

absl::Status CheckFitsMessages(const Frame& frame, const OpenRequest& session,
                               const Limits& limits) {
  const SampledStack* stack = frame.stack();
  if (frame.has_scene() && frame.composed_rows() == nullptr) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(CheckOperation(frame, session.scene, session.type));
  if (stack != nullptr) {
    const int64_t frame_bytes = SceneLayout{session.scene, frame.PixelTypeIn(session.type)}.bytes();
    if (frame_bytes > kMaxStackFrameBytes) {
      return absl::OutOfRangeError(absl::StrCat(frame_bytes,
                                                " bytes in a frame of a stack exceed the limit of ",
                                                kMaxStackFrameBytes, "; send such frames alone"));
    }
    // Partial frames are made whole, so they may not be more work than whole ones.
    RETICLE_RETURN_IF_ERROR(
        CheckLimit("bytes in the whole frames of a stack",
                   stack->scenes.runs.empty() ? 0 : frame_bytes * stack->scenes.frames,
                   limits.message_bytes, "--max-message-bytes"));
    RETICLE_RETURN_IF_ERROR(CheckLimit("frames with offsets in a stack",
                                       std::ssize(stack->scenes.offsets), kMaxOffsetFrames, ""));
    RETICLE_RETURN_IF_ERROR(CheckSampleCount(stack->samples.count(), limits));
  }
  return CheckLimit(
      stack != nullptr             ? "bytes of radiances for a stack"
      : frame.adjoint() != nullptr ? "bytes of images for an adjoint"
                                   : "bytes of composed rows",
      std::min(frame.AnswerSize(session.scene), INT64_MAX / 8) * int64_t{sizeof(double)},
      limits.message_bytes, "--max-message-bytes");
}

}  // namespace reticle::engine
