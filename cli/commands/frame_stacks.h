// Finds the frames of a schedule that differ only by an offset of their own, and so form a stack.
#ifndef RETICLE_CLI_COMMANDS_FRAME_STACKS_H_
#define RETICLE_CLI_COMMANDS_FRAME_STACKS_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reticle/frame.h"

namespace reticle::cli {

// Successive frames that share their samples.
struct FrameStack {
  int64_t first = 0;
  int64_t frames = 0;
  Samples samples;                           // Its set is unset.
  std::vector<SubpixelOffset> offsets = {};  // One for each frame, or none: see Stack::At.
};

// Returns stacks that cover the frames in order, and that give every radiance the bits it has under
// `samples_of` its frame. Returns none if the frames' masks differ, or the stacks would be too
// short to pay. Any offsets are in subpixel_offsets, one for each sample.
std::vector<FrameStack> FindStacks(int64_t frames, absl::FunctionRef<Samples(int64_t)> samples_of);

// Whether the two lists have the same masks in the same order, at whatever offsets.
bool HaveSameMasks(const Samples& a, const Samples& b);

// Whether the library takes the offset as a frame's own.
bool CanBeFrameOffset(SubpixelOffset offset);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_FRAME_STACKS_H_
