#include "client/remote/frame_packer.h"

#include "core/model/limit_checks.h"
#include "core/planning/partial_frames.h"
#include "util/status_macros.h"

namespace reticle::client {

void FramePacker::Attach(const AttachRequest& request, const ReticleSet& pixels) {
  sets_.insert_or_assign(request.set_id, pixels.source().SampledOutline(request));
}

absl::StatusOr<std::vector<Rect>> FramePacker::WindowsRead(const SampledStack& stack,
                                                           Shape scene) const {
  const auto found = sets_.find(stack.samples.set_id);
  if (found == sets_.end()) return absl::NotFoundError("the set is not attached");
  const SetOutline& set = found->second;
  const std::span<const SubpixelOffset> offsets = stack.scenes.offsets;
  if (offsets.empty()) {
    RETICLE_ASSIGN_OR_RETURN(const PlacedSamples placed,
                             PlaceSamples(stack.samples, set, scene, Edge::kZero, WidestLimits()));
    return StackWindows(placed.placements, set, {});
  }
  RETICLE_ASSIGN_OR_RETURN(
      const FrameOffsets placed,
      FrameOffsets::For(stack.samples, set, scene, Edge::kZero, WidestLimits()));
  return StackWindows(placed.placed().placements, set, placed.ViewsOf(offsets));
}

std::optional<SampledStack> FramePacker::Pack(const SampledStack& stack, SceneLayout frame) {
  absl::StatusOr<std::vector<Rect>> windows = WindowsRead(stack, frame.shape);
  if (!windows.ok()) return std::nullopt;  // The node says what is wrong.
  if (*windows != windows_ || frame.pixel_bytes() != pixel_bytes_) {
    runs_ = RunsWorthSending(*windows, frame);
    windows_ = *std::move(windows);
    pixel_bytes_ = frame.pixel_bytes();
  }
  if (runs_.empty()) return std::nullopt;
  const int64_t each = PixelsIn(runs_) * pixel_bytes_;
  packed_.resize(each * stack.scenes.frames);
  const std::byte* const first = stack.scenes.pixels.pieces().front().data();
  for (int64_t i = 0; i < stack.scenes.frames; ++i)
    PackRuns(first + i * frame.bytes(), runs_, pixel_bytes_, &packed_[i * each]);
  SampledStack partial = stack;
  partial.scenes.pixels = ByteRope({Bytes(packed_)});
  partial.scenes.runs = runs_;
  return partial;
}

}  // namespace reticle::client
