// Implements `reticle run`, which computes the signal of scenes behind reticles.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>

#include "absl/strings/str_cat.h"
#include "cli/commands/commands.h"
#include "cli/commands/connection.h"
#include "cli/commands/messages.h"
#include "cli/commands/nan_warning.h"
#include "cli/commands/run_outputs.h"
#include "cli/commands/scenes.h"
#include "cli/commands/schedule.h"
#include "cli/commands/stack_of_scenes.h"
#include "cli/progress_bar.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// This many frames in flight keep reading, sending and computing all busy.
constexpr size_t kFramesAhead = 8;

// Passes each step's radiances to the writers, and keeps what the closing lines need.
class Results {
 public:
  struct SampleInRun {
    int64_t step = 0;
    int64_t sample = 0;
  };

  explicit Results(const Writers& writers) : writers_(writers) {}

  absl::Status Add(int64_t frame, std::span<const double> radiances) {
    for (const auto& writer : writers_) RETICLE_RETURN_IF_ERROR(writer->Add(frame, radiances));
    if (!first_nan_) {
      const auto nan = std::ranges::find_if(radiances, [](double one) { return std::isnan(one); });
      if (nan != radiances.end()) first_nan_ = SampleInRun{steps_, nan - radiances.begin()};
    }
    ++steps_;
    samples_ += std::ssize(radiances);
    return absl::OkStatus();
  }

  int64_t steps() const { return steps_; }
  int64_t samples() const { return samples_; }
  const std::optional<SampleInRun>& first_nan() const { return first_nan_; }

 private:
  const Writers& writers_;
  int64_t steps_ = 0;
  int64_t samples_ = 0;
  std::optional<SampleInRun> first_nan_;
};

absl::Status RunStacks(const Schedule& schedule, Scenes& scenes, Session& session, SetId set,
                       bool in_place, Results& results) {
  ProgressBar progress;
  const auto write = [&](int64_t first, int64_t count, std::span<const double> rows) {
    const size_t each = rows.size() / count;
    for (int64_t i = 0; i < count; ++i) {
      RETICLE_RETURN_IF_ERROR(results.Add(first + i, rows.subspan(i * each, each)));
    }
    progress.Show(results.steps(), schedule.steps);
    return absl::OkStatus();
  };
  for (FrameStack stack : schedule.stacks) {
    stack.samples.set = set;
    RETICLE_RETURN_IF_ERROR(ProcessImages(*scenes.images(), session, stack, in_place, write));
  }
  return absl::OkStatus();
}

absl::Status RunFrames(const Schedule& schedule, Scenes& scenes, Session& session, SetId set,
                       Results& results) {
  ProgressBar progress;
  std::deque<int64_t> ahead;
  for (int64_t submitted = 0; results.steps() < schedule.steps;) {
    if (submitted < schedule.steps && ahead.size() < kFramesAhead) {
      ScheduledFrame step = schedule.step(submitted++);
      step.samples.set = set;
      RETICLE_ASSIGN_OR_RETURN(const Scene scene, scenes.Read(step.frame));
      RETICLE_RETURN_IF_ERROR(InFrame(step.frame, session.Submit(scene, step.samples)));
      ahead.push_back(step.frame);
      continue;
    }
    const absl::StatusOr<std::vector<double>> radiances = session.Collect();
    RETICLE_RETURN_IF_ERROR(InFrame(ahead.front(), radiances.status()));
    RETICLE_RETURN_IF_ERROR(results.Add(ahead.front(), *radiances));
    ahead.pop_front();
    progress.Show(results.steps(), schedule.steps);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const RunOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  RETICLE_ASSIGN_OR_RETURN(Scenes scenes, Scenes::Open(options.scenes));
  const SampleOptions& sampling = options.sampling;
  RETICLE_ASSIGN_OR_RETURN(Sampler sampler,
                           Sampler::Open(sampling, options.scenes.order, scenes.shape()));
  RETICLE_RETURN_IF_ERROR(sampler.CheckAxes(scenes, options.scenes.files));
  SessionOptions session_options = scenes.session_options();
  session_options.edge = sampling.edge;
  session_options.label = options.label;
  Connection connection(options.service, std::move(session_options));
  RETICLE_ASSIGN_OR_RETURN(Schedule schedule, sampler.ScheduleSamples(scenes, connection));
  if (!sampling.frame_offsets.empty()) {
    RETICLE_ASSIGN_OR_RETURN(schedule, WithFrameOffsets(std::move(schedule), scenes,
                                                        sampling.frame_offsets, scenes.frames()));
  }
  RETICLE_ASSIGN_OR_RETURN(const Writers writers, OpenWriters(options, scenes, sampler, schedule));

  // All that the headers show to be too large is refused before any reticle is read.
  RETICLE_RETURN_IF_ERROR(connection.Open());
  const Limits& limits = connection.limits();
  RETICLE_RETURN_IF_ERROR(sampler.Check(schedule, limits));
  RETICLE_RETURN_IF_ERROR(scenes.CheckLayers(limits, /*other_sets=*/1));
  for (const auto& writer : writers) {
    RETICLE_RETURN_IF_ERROR(scenes.ExplainLength(writer->Expect(schedule.signal)));
  }

  RETICLE_RETURN_IF_ERROR(scenes.AttachLayers(connection));
  RETICLE_ASSIGN_OR_RETURN(const SetId set, sampler.Attach(connection));
  Session& session = connection.session();
  Results results(writers);
  const bool as_stack = !schedule.stacks.empty() && schedule.steps > 1 && !scenes.has_layers();
  const bool in_place = options.service.client.WithEnvironment().target.empty();
  RETICLE_RETURN_IF_ERROR(as_stack ? RunStacks(schedule, scenes, session, set, in_place, results)
                                   : RunFrames(schedule, scenes, session, set, results));
  RETICLE_RETURN_IF_ERROR(scenes.CheckUnchanged());
  RETICLE_RETURN_IF_ERROR(sampler.CheckUnchanged());
  RETICLE_RETURN_IF_ERROR(formats::SignalWriter::CommitTogether(writers));

  if (const auto& nan = results.first_nan(); nan && options.scenes.missing == Missing::kNan) {
    ScheduledFrame step = schedule.step(nan->step);
    step.samples.set = set;
    ShowWarning(ExplainNan(step, nan->sample, scenes, session));
  }
  ShowDone(
      absl::StrCat(Counted(results.samples(), "sample"), " in ", Counted(schedule.steps, "frame")),
      started, session);
  return absl::OkStatus();
}

}  // namespace reticle::cli
