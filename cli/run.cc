#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/mask_file.h"
#include "cli/messages.h"
#include "cli/nan_warning.h"
#include "cli/progress.h"
#include "cli/scenes.h"
#include "cli/schedule.h"
#include "core/limit_checks.h"
#include "formats/output_file.h"
#include "formats/signal_writer.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// How many frames are kept in flight: enough to keep reading, sending and computing all busy.
constexpr size_t kFramesAhead = 8;

using Writers = std::vector<std::unique_ptr<formats::SignalWriter>>;

// Passes each step's radiances to the writers, and keeps what the closing lines need.
class Results {
 public:
  struct Place {
    int64_t step = 0;
    int64_t sample = 0;
  };

  explicit Results(const Writers& writers) : writers_(writers) {}

  absl::Status Add(int64_t frame, std::span<const double> radiances) {
    for (const auto& writer : writers_) RETICLE_RETURN_IF_ERROR(writer->Add(frame, radiances));
    if (!first_nan_) {
      const auto nan = std::ranges::find_if(radiances, [](double one) { return std::isnan(one); });
      if (nan != radiances.end()) first_nan_ = Place{steps_, nan - radiances.begin()};
    }
    ++steps_;
    samples_ += std::ssize(radiances);
    return absl::OkStatus();
  }

  int64_t steps() const { return steps_; }
  int64_t samples() const { return samples_; }
  const std::optional<Place>& first_nan() const { return first_nan_; }

 private:
  const Writers& writers_;
  int64_t steps_ = 0;
  int64_t samples_ = 0;
  std::optional<Place> first_nan_;
};

absl::StatusOr<Writers> OpenWriters(const RunOptions& options, const Scenes& scenes) {
  std::vector<std::string> inputs = scenes.inputs();
  inputs.insert(inputs.end(), {options.reticles, options.pattern, options.samples});
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.output, inputs));
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.plot, inputs));
  if (std::error_code absent; std::filesystem::equivalent(options.output, options.plot, absent)) {
    return absl::InvalidArgumentError("--output and --plot are the same file");
  }
  Writers writers;
  if (!options.output.empty()) {
    RETICLE_ASSIGN_OR_RETURN(writers.emplace_back(), formats::OpenSignalFile(options.output));
  }
  if (!options.plot.empty()) {
    RETICLE_ASSIGN_OR_RETURN(writers.emplace_back(), formats::OpenSignalPlot(options.plot));
  }
  return writers;
}

absl::StatusOr<Schedule> MakeSchedule(const RunOptions& options, const Setting& setting,
                                      Connection& connection) {
  if (options.samples.empty()) {
    return SpinSchedule(setting, options.per_frame.value_or(setting.set.count));
  }
  // Once a frame has more rows than nodes take by default, this node decides whether to read on.
  const auto check = [&](int64_t rows) {
    if (rows <= Limits{}.samples_per_frame) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(connection.Open());
    return CheckSampleCount(rows, connection.limits());
  };
  absl::StatusOr<Schedule> schedule = ReadSchedule(setting, options.samples, check);
  RETICLE_RETURN_IF_ERROR(connection.failure());  // It is no fault of the table's.
  return schedule;
}

absl::Status RunStack(const Schedule& schedule, Scenes& scenes, Session& session, SetId set,
                      Results& results) {
  Progress progress;
  Samples samples = schedule.step(0).samples;
  samples.set = set;
  absl::Status unreadable;
  absl::Status unwritable;
  const auto read = [&](int64_t first, int64_t /*count*/, std::span<std::byte> pixels) {
    return unreadable = scenes.ReadBlock(first, pixels);
  };
  const auto write = [&](int64_t first, int64_t count, std::span<const double> rows) {
    const size_t each = rows.size() / count;
    for (int64_t i = 0; i < count && unwritable.ok(); ++i) {
      unwritable = results.Add(first + i, rows.subspan(i * each, each));
    }
    const int64_t done = results.steps();
    progress.Show(static_cast<double>(done) / static_cast<double>(schedule.steps), done);
    return unwritable;
  };
  const absl::Status status =
      session.ProcessStack({scenes.type(), Stack::Reader{scenes.frames(), read}}, samples, write);
  // The files' own errors already say where they are.
  return status == unreadable || status == unwritable ? status : InFrame(results.steps(), status);
}

absl::Status RunFrames(const Schedule& schedule, Scenes& scenes, Session& session, SetId set,
                       Results& results) {
  Progress progress;
  std::deque<int64_t> ahead;
  for (int64_t submitted = 0; results.steps() < schedule.steps;) {
    if (submitted < schedule.steps && ahead.size() < kFramesAhead) {
      Schedule::Step step = schedule.step(submitted++);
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
    const int64_t done = results.steps();
    progress.Show(static_cast<double>(done) / static_cast<double>(schedule.steps), done);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const RunOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  RETICLE_ASSIGN_OR_RETURN(Scenes scenes, Scenes::Open(options.scenes));
  const bool from_template = !options.pattern.empty();
  RETICLE_ASSIGN_OR_RETURN(const MaskFile masks,
                           MaskFile::Open(from_template ? options.pattern : options.reticles));
  Setting setting{scenes, masks.shape(), options.edge};
  std::optional<Recipe> recipe;
  if (from_template) {
    recipe = options.recipe;
    if (recipe->shape == Shape{}) recipe->shape = setting.set.reticle;
    RETICLE_RETURN_IF_ERROR(masks.CheckAsTemplate(*recipe, WidestLimits()));
    setting.set = {recipe->shape, recipe->count};
  }
  RETICLE_ASSIGN_OR_RETURN(const Writers writers, OpenWriters(options, scenes));
  SessionOptions session_options = scenes.session_options();
  session_options.edge = options.edge;
  session_options.label = options.label;
  Connection connection(options.service, std::move(session_options));
  RETICLE_ASSIGN_OR_RETURN(const Schedule schedule, MakeSchedule(options, setting, connection));
  if (schedule.at_angles && !from_template) {
    return absl::InvalidArgumentError(
        absl::StrCat(options.samples, " gives angles, which need --template"));
  }
  if (schedule.at_angles) recipe->count = 0;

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
                           AttachSet(std::bind_front(&MaskFile::ToSet, &masks), masks.shape().count,
                                     "reticles", recipe, connection));
  Session& session = connection.session();
  Results results(writers);
  const bool as_stack = schedule.is_stack && schedule.steps > 1 && !scenes.has_layers();
  const auto run = as_stack ? RunStack : RunFrames;
  RETICLE_RETURN_IF_ERROR(run(schedule, scenes, session, set, results));
  RETICLE_RETURN_IF_ERROR(formats::SignalWriter::CommitTogether(writers));

  if (const auto& nan = results.first_nan(); nan && options.scenes.missing == Missing::kNan) {
    const std::string why =
        ExplainNan(schedule.step(nan->step), nan->sample, setting.set.reticle, scenes, session);
    std::cerr << absl::StrCat("reticle: warning: ", why, "\n");
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  std::cerr << absl::StrFormat(
      "reticle: %s in %s, %.2f s, %s\n", Counted(results.samples(), "sample"),
      Counted(schedule.steps, "frame"), taken.count(), Whereabouts(session.status()));
  return absl::OkStatus();
}

}  // namespace reticle::cli
