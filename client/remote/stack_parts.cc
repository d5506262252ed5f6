#include "client/remote/stack_parts.h"

#include <algorithm>

#include "core/model/limit_checks.h"
#include "core/planning/offsets.h"

namespace reticle::client {
namespace {

// A stack travels in parts of this size each way. With large frames they grow, to hold enough for a
// good matrix product.
constexpr int64_t kStackPartBytes = 4 << 20;
constexpr int64_t kGoodPartFrames = 32;

// At most what a part's message takes besides its pixels or weights.
int64_t StackEnvelopeBytes(const SampleList& samples) {
  const int64_t listed = std::holds_alternative<Range>(samples.masks) ? 0 : samples.count();
  const int64_t offset_bytes = HasWholeOffsets(samples) ? 5 : 8;
  return 128 + 8 * listed + offset_bytes * (std::ssize(samples.dx) + std::ssize(samples.dy));
}

// The bytes of one frame's radiances, but never 0.
int64_t RowBytes(const SampleList& samples) {
  return std::max<int64_t>(1, samples.count()) * int64_t{sizeof(double)};
}

}  // namespace

int64_t MostPartFrames(const Limits& limits, int64_t frame_bytes, const SampleList& samples) {
  const int64_t row_bytes = RowBytes(samples);
  const int64_t message_bytes = limits.message_bytes;
  const int64_t pixel_bytes =
      std::clamp(kGoodPartFrames * frame_bytes, kStackPartBytes, kMaxStackFrameBytes);
  // There is room for each frame to have an offset.
  const int64_t in_message = (message_bytes - StackEnvelopeBytes(samples)) /
                             (frame_bytes + int64_t{sizeof(SubpixelOffset)});
  const int64_t answer_bytes = std::min(std::max(kStackPartBytes, row_bytes), message_bytes);
  return std::max<int64_t>(0, std::min({pixel_bytes / frame_bytes, in_message,
                                        answer_bytes / row_bytes, kMaxOffsetFrames}));
}

int64_t NewPartFrames(const Limits& limits, int64_t part_bytes, int64_t frame_bytes,
                      const SampleList& samples) {
  const int64_t most = MostPartFrames(limits, frame_bytes, samples);
  if (part_bytes <= 0) return most;
  const int64_t asked = part_bytes / std::max(frame_bytes, RowBytes(samples));
  return std::min(most, std::max<int64_t>(asked, 1));
}

int64_t NewPartNumbers(const Limits& limits, int64_t part_bytes, const SampleList& samples) {
  const int64_t bytes = std::min({kStackPartBytes, part_bytes > 0 ? part_bytes : INT64_MAX,
                                  limits.message_bytes - StackEnvelopeBytes(samples)});
  return std::max<int64_t>(bytes / int64_t{sizeof(double)}, 1);
}

bool FitsMessages(const AdjointPart& adjoint, const Limits& limits) {
  const int64_t rows = adjoint.weights.rows;
  return StackEnvelopeBytes(adjoint.samples) + rows * RowBytes(adjoint.samples) <=
             limits.message_bytes &&
         rows * adjoint.region.pixels() * int64_t{sizeof(double)} <= limits.message_bytes;
}

absl::Status CheckRowFits(const SampleList& samples, const Limits& limits) {
  return CheckLimit("bytes of samples and weights in a message",
                    StackEnvelopeBytes(samples) + RowBytes(samples), limits.message_bytes,
                    "--max-message-bytes");
}

}  // namespace reticle::client
