#ifndef RETICLE_CLIENT_SESSION_STACK_RUN_H_
#define RETICLE_CLIENT_SESSION_STACK_RUN_H_

#include <cstdint>
#include <deque>

#include "client/session/stack_blocks.h"
#include "client/session/transport.h"

namespace reticle::client {

// One stack on its way through a transport, in parts of the size that the transport takes at that
// moment, several at a time. Frames that are too large for a part go alone, with the same bits.
class StackRun {
 public:
  // Every earlier frame's answer must have been received. Each part takes its id from the session's
  // counter, `frames_made`.
  StackRun(Transport& transport, uint64_t& frames_made, SceneLayout scene, SampleList samples);
  // Withdraws the parts in flight, which refer to the caller's pixels.
  ~StackRun();

  absl::Status Run(StackBlocks& blocks, const TakeRows& take);

  const Timings& timings() const { return timings_; }  // Those of the last part.
  // Whether any part went as a lone frame, and so became the transport's previous scene.
  bool changed_scene() const { return changed_scene_; }

 private:
  // When a part has to be cut again, the pieces keep its id, and so the count of the nodes that
  // died under it.
  struct Part {
    uint64_t id = 0;  // 0 until it is first sent.
    FrameBlock block;
  };

  Transport::StackOutlook Outlook(const StackBlocks& blocks) const;
  // Sends the first frames of unsent_.
  absl::Status SendPart(int64_t most_frames);
  absl::Status ReceivePart(const TakeRows& take);

  Transport& transport_;
  uint64_t& frames_made_;
  const uint64_t first_id_;
  const Rect whole_scene_;
  const PixelType type_;
  const SampleList samples_;

  std::deque<Part> unsent_;
  std::deque<Part> in_flight_;
  int64_t frames_done_ = 0;
  Timings timings_;
  bool changed_scene_ = false;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_STACK_RUN_H_
