// Decides which frames a command computes, and which samples each frame has.
#ifndef RETICLE_CLI_COMMANDS_SCHEDULE_H_
#define RETICLE_CLI_COMMANDS_SCHEDULE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands/frame_stacks.h"
#include "cli/commands/scenes.h"
#include "core/planning/placement.h"
#include "formats/output/signal_writer.h"
#include "formats/tables/sample_table.h"
#include "reticle/frame.h"

namespace reticle::cli {

struct ScheduledFrame {
  int64_t frame = 0;
  Samples samples;  // Its set is unset. Any offsets are in subpixel_offsets, one for each sample.
};

struct Schedule {
  int64_t steps = 0;
  std::function<ScheduledFrame(int64_t)> step;
  bool at_angles = false;
  bool names_frames = false;              // Whether a table says which frames there are.
  std::vector<formats::FrameRun> signal;  // The shape of the signal that the steps will give.
  // The same work as stacks, if step i is frame i and all have the same masks. It may be empty.
  std::vector<FrameStack> stacks = {};
  bool is_uniform = false;       // Whether every step has the same samples, and so one stack.
  formats::IdsOfFrame ids = {};  // It is null unless a table gives ids.
};

// The scenes, the set and the edge rule that a schedule's samples must fit.
struct RunBounds {
  const Scenes& scenes;
  SetOutline set;
  Edge edge = Edge::kError;
};

// Returns a spin scan of `per_frame` samples, in which each frame goes on where the last stopped.
Schedule SpinSchedule(const RunBounds& bounds, int32_t per_frame);

// Reads the frames that a table of samples asks for. A bad row is an error that names its line.
absl::StatusOr<Schedule> ReadSchedule(const RunBounds& bounds, const std::string& path,
                                      const formats::CheckRowCount& check);

// Gives other frames to a schedule that does not name its own. The result has no stacks or ids.
Schedule ForFrames(Schedule schedule, std::vector<formats::FrameRun> frames);

// Adds a frame, which is later than all of theirs, to the runs.
void AddFrame(std::vector<formats::FrameRun>& runs, int64_t frame, int64_t samples);

// Adds to the samples of each frame the offset that a table gives for it. The table may name a
// frame past the schedule's last only if it is less than `frames`.
absl::StatusOr<Schedule> WithFrameOffsets(Schedule schedule, const Scenes& scenes,
                                          const std::string& path, int64_t frames);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_SCHEDULE_H_
