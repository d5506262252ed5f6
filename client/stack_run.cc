#include "client/stack_run.h"

#include <algorithm>

#include "core/summation.h"
#include "util/status_macros.h"

namespace reticle::client {

StackRun::StackRun(Transport& transport, uint64_t& frames_made, SampleList samples)
    : transport_(transport), frames_made_(frames_made), frame_{.samples = std::move(samples)} {}

StackRun::~StackRun() { Recall(); }

absl::Status StackRun::Run(StackBlocks& blocks, const TakeRows& take) {
  while (!blocks.done() || !unsent_.empty() || !in_flight_.empty()) {
    const Transport::StackTerms terms = transport_.TermsFor(*frame_.samples);
    if (std::ssize(in_flight_) >= terms.parts_in_flight || (unsent_.empty() && blocks.done())) {
      RETICLE_RETURN_IF_ERROR(ReceivePart(take));
    } else if (unsent_.empty()) {
      RETICLE_ASSIGN_OR_RETURN(StackPixels block, blocks.Next());
      unsent_.push_back(std::move(block));
    } else {
      RETICLE_RETURN_IF_ERROR(SendPart(terms.frames));
    }
  }
  return absl::OkStatus();
}

absl::Status StackRun::SendPart(int64_t most_frames) {
  StackPixels& rest = unsent_.front();
  const Bytes pixels = rest.pixels.pieces().front();
  // Equal parts, so that no block ends in a very short one.
  const auto frames = static_cast<int32_t>(
      most_frames == 0 ? 1 : CeilDiv(rest.frames, CeilDiv(rest.frames, most_frames)));
  const size_t size = pixels.size() / rest.frames * frames;
  StackPixels part{frames, ByteRope({pixels.first(size)}, rest.pixels.owner())};
  rest = {rest.frames - frames, ByteRope({pixels.subspan(size)}, rest.pixels.owner())};
  if (rest.frames == 0) unsent_.pop_front();

  frame_.id = ++frames_made_;
  if (most_frames == 0) {
    frame_.scene = SceneView{pixels.data()};
    changed_scene_ = true;
  } else {
    frame_.scene = part;
  }
  RETICLE_RETURN_IF_ERROR(transport_.Send(frame_, Transport::Wait::kLater));
  in_flight_.push_back(std::move(part));
  return absl::OkStatus();
}

absl::Status StackRun::ReceivePart(const TakeRows& take) {
  StackPixels part = std::move(in_flight_.front());
  in_flight_.pop_front();
  RETICLE_ASSIGN_OR_RETURN(const Answer answer, transport_.Receive());
  if (answer.needs_other_terms) {
    Recall();
    unsent_.push_front(std::move(part));
    return absl::OkStatus();
  }
  timings_ = answer.timings;
  RETICLE_RETURN_IF_ERROR(answer.status);
  return take(std::exchange(frames_done_, frames_done_ + part.frames), part.frames,
              answer.radiances);
}

void StackRun::Recall() {
  for (; !in_flight_.empty(); in_flight_.pop_back()) {
    transport_.Receive().IgnoreError();
    unsent_.push_front(std::move(in_flight_.back()));
  }
}

}  // namespace reticle::client
