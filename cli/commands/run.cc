// Implements `reticle run`, which computes the signal of scenes behind reticles.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/commands/commands.h"
#include "cli/commands/connection.h"
#include "cli/commands/mask_file.h"
#include "cli/commands/messages.h"
#include "cli/commands/nan_warning.h"
#include "cli/commands/run_outputs.h"
#include "cli/commands/scenes.h"
#include "cli/commands/schedule.h"
#include "cli/commands/stack_of_scenes.h"
#include "cli/progress_bar.h"
#include "core/model/limit_checks.h"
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

// Refuses files whose shapes suggest that their frames are on the last axis. Such a stack reads as
// frames of another shape, which may even fit.
absl::Status CheckAxes(const RunOptions& options, const RunBounds& bounds, const MaskFile& masks) {
  const Shape scene = bounds.scenes.shape();
  const Shape reticle = bounds.set.shape.reticle;
  if (scene == reticle) return absl::OkStatus();
  const auto fits = [](Shape inner, Shape outer) {
    return inner.height <= outer.height && inner.width <= outer.width;
  };
  const bool is_refused = bounds.edge == Edge::kError && !fits(reticle, scene);
  const formats::ImageStack* images = bounds.scenes.images();
  using Axes = std::optional<formats::OtherAxes>;
  const Axes of_scene = images != nullptr ? images->info().other_axes : std::nullopt;
  const Axes of_masks = masks.images().info().other_axes;
  // Readings that make the shapes equal are tried first, as are those that change only one file.
  for (const bool must_equal : {true, false}) {
    for (const auto& [scenes_as, masks_as] :
         {std::pair(of_scene, Axes()), {Axes(), of_masks}, {of_scene, of_masks}}) {
      const Shape outer = scenes_as ? scenes_as->shape : scene;
      const Shape inner = masks_as ? masks_as->shape : reticle;
      if (must_equal ? inner != outer : !is_refused || !fits(inner, outer)) continue;
      std::vector<std::string> hints;
      if (scenes_as) {
        hints.push_back(
            absl::StrCat(":axes=", scenes_as->axes, " after ", NameOfAll(options.scenes.files)));
      }
      if (masks_as)
        hints.push_back(absl::StrCat(":axes=", masks_as->axes, " after ", masks.name()));
      return formats::Invalid("the scenes are read as ", ToString(scene), " and the reticles as ",
                              ToString(reticle), "; with ", absl::StrJoin(hints, " and "),
                              " they would be ", ToString(outer), " and ", ToString(inner),
                              ". If they are read rightly, say so with :axes=",
                              (scenes_as ? scenes_as : masks_as)->axes == "yxf" ? "fyx" : "yxf");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Schedule> ScheduleSamples(const RunOptions& options, const RunBounds& bounds,
                                         Connection& connection) {
  if (options.samples.empty()) {
    return SpinSchedule(bounds, options.per_frame.value_or(bounds.set.shape.count));
  }
  // If a frame has more rows than nodes take by default, the actual node's limit is fetched.
  const auto check = [&](int64_t rows) {
    if (rows <= Limits{}.samples_per_frame) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(connection.Open());
    return CheckSampleCount(rows, connection.limits());
  };
  absl::StatusOr<Schedule> schedule = ReadSchedule(bounds, options.samples, check);
  RETICLE_RETURN_IF_ERROR(connection.failure());  // A failure to connect is not the table's fault.
  return schedule;
}

absl::StatusOr<Schedule> MakeSchedule(const RunOptions& options, RunBounds bounds,
                                      Connection& connection) {
  if (options.frame_offsets.empty()) return ScheduleSamples(options, bounds, connection);
  // A frame's offset may bring a sample back inside, so the session is left to check the edge.
  bounds.edge = Edge::kZero;
  RETICLE_ASSIGN_OR_RETURN(Schedule schedule, ScheduleSamples(options, bounds, connection));
  return WithFrameOffsets(std::move(schedule), bounds.scenes, options.frame_offsets);
}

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
  const bool from_template = !options.template_file.empty();
  RETICLE_ASSIGN_OR_RETURN(
      const MaskFile masks,
      from_template ? MaskFile::OpenTemplate(options.template_file)
                    : MaskFile::OpenSet(options.reticles, options.scenes.order, scenes.shape()));
  RunBounds bounds{scenes, masks.outline(), options.edge};
  std::optional<Recipe> recipe;
  if (from_template) {
    recipe = options.recipe;
    if (recipe->shape == Shape{}) recipe->shape = masks.shape().reticle;
    RETICLE_RETURN_IF_ERROR(masks.CheckAsTemplate(*recipe, WidestLimits()));
    bounds.set = SetShape{recipe->shape, recipe->count};
  }
  RETICLE_RETURN_IF_ERROR(CheckAxes(options, bounds, masks));
  SessionOptions session_options = scenes.session_options();
  session_options.edge = options.edge;
  session_options.label = options.label;
  Connection connection(options.service, std::move(session_options));
  RETICLE_ASSIGN_OR_RETURN(const Schedule schedule, MakeSchedule(options, bounds, connection));
  if (schedule.at_angles && !from_template) {
    return absl::InvalidArgumentError(
        absl::StrCat(options.samples, " gives angles, which need --template"));
  }
  if (schedule.at_angles) recipe->count = 0;
  RETICLE_ASSIGN_OR_RETURN(const Writers writers, OpenWriters(options, bounds, masks, schedule));

  // All that the headers show to be too large is refused before any reticle is read.
  RETICLE_RETURN_IF_ERROR(connection.Open());
  const Limits& limits = connection.limits();
  RETICLE_RETURN_IF_ERROR(recipe ? masks.CheckAsTemplate(*recipe, limits)
                                 : masks.CheckAsSet(limits));
  for (const formats::FrameRun& frames : schedule.signal) {
    RETICLE_RETURN_IF_ERROR(InFrame(frames.first, CheckSampleCount(frames.samples, limits)));
  }
  RETICLE_RETURN_IF_ERROR(scenes.CheckLayers(limits, /*other_sets=*/1));
  for (const auto& writer : writers) {
    RETICLE_RETURN_IF_ERROR(scenes.ExplainLength(writer->Expect(schedule.signal)));
  }

  RETICLE_RETURN_IF_ERROR(scenes.AttachLayers(connection));
  RETICLE_ASSIGN_OR_RETURN(const SetId set,
                           connection.Attach(std::bind_front(&MaskFile::ToSet, &masks),
                                             masks.shape().count, "reticles", recipe));
  Session& session = connection.session();
  Results results(writers);
  const bool as_stack = !schedule.stacks.empty() && schedule.steps > 1 && !scenes.has_layers();
  const bool in_place = options.service.client.WithEnvironment().target.empty();
  RETICLE_RETURN_IF_ERROR(as_stack ? RunStacks(schedule, scenes, session, set, in_place, results)
                                   : RunFrames(schedule, scenes, session, set, results));
  RETICLE_RETURN_IF_ERROR(scenes.CheckUnchanged());
  RETICLE_RETURN_IF_ERROR(formats::CheckUnchanged(masks.images().info().snapshots));
  RETICLE_RETURN_IF_ERROR(formats::SignalWriter::CommitTogether(writers));

  if (const auto& nan = results.first_nan(); nan && options.scenes.missing == Missing::kNan) {
    ScheduledFrame step = schedule.step(nan->step);
    step.samples.set = set;
    ShowWarning(ExplainNan(step, nan->sample, scenes, session));
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  std::cerr << absl::StrFormat(
      "reticle: %s in %s, %.2f s, %s\n", Counted(results.samples(), "sample"),
      Counted(schedule.steps, "frame"), taken.count(), DescribeLocation(session.status()));
  return absl::OkStatus();
}

}  // namespace reticle::cli
