// Decides which frames `reticle run` computes, and which samples each frame has.
#ifndef RETICLE_CLI_COMMANDS_SCHEDULE_H_
#define RETICLE_CLI_COMMANDS_SCHEDULE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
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
  bool is_stack = false;  // Whether step i is frame i, and all have the same samples.
  std::vector<formats::FrameRun> signal;  // The shape of the signal that the steps will give.
};

// The scenes, the set and the edge rule that a schedule's samples must fit.
struct RunBounds {
  const Scenes& scenes;
  SetShape set;
  Edge edge = Edge::kError;
};

// Returns a spin scan of `per_frame` samples, in which each frame goes on where the last stopped.
Schedule SpinSchedule(const RunBounds& bounds, int32_t per_frame);

// Reads the frames that a table of samples asks for. A bad row is an error that names its line.
absl::StatusOr<Schedule> ReadSchedule(const RunBounds& bounds, const std::string& path,
                                      const formats::CheckRowCount& check);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_SCHEDULE_H_
