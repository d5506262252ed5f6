#include "client/session/stack_run.h"

#include <algorithm>

#include "core/numerics/summation.h"
#include "core/planning/frame_offsets.h"
#include "util/status_macros.h"

namespace reticle::client {

StackRun::StackRun(Transport& transport, uint64_t& frames_made, SceneLayout scene,
                   SampleList samples)
    : transport_(transport),
      frames_made_(frames_made),
      first_id_(frames_made + 1),
      whole_scene_{0, 0, scene.shape.height, scene.shape.width},
      type_(scene.type),
      samples_(std::move(samples)) {}

StackRun::~StackRun() { transport_.Withdraw(first_id_); }

absl::Status StackRun::Run(StackBlocks& blocks, const TakeRows& take) {
  Transport::PartLimits limits;
  while (!blocks.done() || !unsent_.empty() || !in_flight_.empty()) {
    if (unsent_.empty() && !blocks.done() && std::ssize(in_flight_) < limits.in_flight) {
      RETICLE_ASSIGN_OR_RETURN(FrameBlock block, blocks.Next());
      if (block.stack.frames > 0) unsent_.push_back({0, std::move(block)});
      continue;
    }
    limits = transport_.PlanParts(Outlook(blocks));
    const bool has_room = std::ssize(in_flight_) < limits.in_flight;
    if (has_room && !unsent_.empty()) {
      RETICLE_RETURN_IF_ERROR(SendPart(limits.frames));
    } else if (!has_room || blocks.done()) {
      RETICLE_RETURN_IF_ERROR(ReceivePart(take));
    }
  }
  return absl::OkStatus();
}

Transport::StackOutlook StackRun::Outlook(const StackBlocks& blocks) const {
  const std::optional<int64_t> unread = blocks.frames_left();
  Transport::StackOutlook stack{samples_,     blocks.layout(),    blocks.on_gpu(),
                                frames_done_, unread.value_or(0), unread.has_value()};
  for (const Part& part : in_flight_) stack.frames_sent += part.block.stack.frames;
  for (const Part& part : unsent_) stack.frames_left += part.block.stack.frames;
  return stack;
}

absl::Status StackRun::SendPart(int64_t most_frames) {
  const bool is_first = frames_made_ < first_id_;
  if (!is_first) transport_.BetweenParts();
  Frame frame{.id = unsent_.front().id != 0 ? unsent_.front().id : ++frames_made_};
  FrameBlock& rest = unsent_.front().block;
  const int32_t left = rest.stack.frames;
  // Equal parts, so that no block ends in a very short one.
  FrameBlock part = rest.TakeFront(
      static_cast<int32_t>(most_frames == 0 ? 1 : CeilDiv(left, CeilDiv(left, most_frames))));
  if (rest.stack.frames == 0) unsent_.pop_front();

  part.stack.type = type_;
  const GpuPixels on_gpu = part.stack.on_gpu;
  if (most_frames == 0) {
    // The frames of a stack seldom follow on from each other, so an engine is spared its search.
    frame.scene = SceneView{on_gpu ? nullptr : part.stack.pixels.pieces().front().data(),
                            std::span(&whole_scene_, 1), type_, on_gpu};
    const std::span<const SubpixelOffset> offsets = part.stack.offsets;
    frame.operation = offsets.empty() ? samples_ : WithFrameOffset(samples_, offsets[0]);
    changed_scene_ = true;
  } else {
    frame.operation = SampledStack{part.stack, samples_};
  }
  const Destination rows{part.radiances.data(), on_gpu && !part.radiances.empty()};
  RETICLE_RETURN_IF_ERROR(transport_.Send(frame, Transport::Wait::kLater, rows));
  in_flight_.push_back({frame.id, std::move(part)});
  return absl::OkStatus();
}

absl::Status StackRun::ReceivePart(const TakeRows& take) {
  const Answer answer = transport_.Receive();
  if (!answer.status.ok() && answer.status == SendAgainError()) {
    transport_.Withdraw(first_id_);
    unsent_.insert(unsent_.begin(), in_flight_.begin(), in_flight_.end());
    in_flight_.clear();
    return absl::OkStatus();
  }
  const int32_t frames = in_flight_.front().block.stack.frames;
  const std::span<double> place = in_flight_.front().block.radiances;
  in_flight_.pop_front();
  timings_ = answer.timings;
  RETICLE_RETURN_IF_ERROR(answer.status);
  if (!place.empty()) std::ranges::copy(answer.radiances, place.begin());
  return take(std::exchange(frames_done_, frames_done_ + frames), frames,
              place.empty() ? std::span<const double>(answer.radiances) : place);
}

}  // namespace reticle::client
