#include <chrono>
#include <deque>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "cli/mask_file.h"
#include "cli/progress.h"
#include "cli/scene_files.h"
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

absl::Status InFrame(int64_t frame, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("frame ", frame, ": ", status.message())};
}

absl::StatusOr<Writers> OpenWriters(const RunOptions& options) {
  std::vector<std::string> inputs = options.scenes;
  inputs.insert(inputs.end(), {options.reticles, options.pattern, options.samples});
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.output, inputs));
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.plot, inputs));
  Writers writers;
  if (!options.output.empty()) {
    RETICLE_ASSIGN_OR_RETURN(writers.emplace_back(), formats::OpenSignalFile(options.output));
  }
  if (!options.plot.empty()) {
    RETICLE_ASSIGN_OR_RETURN(writers.emplace_back(), formats::OpenSignalPlot(options.plot));
  }
  return writers;
}

// These two return the number of samples.
absl::StatusOr<int64_t> RunStack(const Schedule& schedule, SceneFiles& scenes, Session& session,
                                 SetId set, const Writers& writers) {
  Progress progress;
  Samples samples = schedule.step(0).samples;
  samples.set = set;
  int64_t done = 0;
  int64_t radiances = 0;
  absl::Status unreadable;
  absl::Status unwritable;
  const auto read = [&](int64_t first, int64_t /*count*/, std::span<std::byte> pixels) {
    return unreadable = scenes.ReadBlock(first, pixels);
  };
  const auto write = [&](int64_t /*first*/, int64_t count, std::span<const double> rows) {
    const size_t each = rows.size() / count;
    for (int64_t i = 0; i < count && unwritable.ok(); ++i, ++done) {
      for (const auto& writer : writers)
        unwritable.Update(writer->Add(done, rows.subspan(i * each, each)));
    }
    radiances += std::ssize(rows);
    progress.Show(static_cast<double>(done) / static_cast<double>(schedule.steps), done);
    return unwritable;
  };
  const absl::Status status =
      session.ProcessStack({scenes.type(), Stack::Reader{scenes.frames(), read}}, samples, write);
  if (status.ok()) return radiances;
  // The files' own errors already say where they are.
  return status == unreadable || status == unwritable ? status : InFrame(done, status);
}

absl::StatusOr<int64_t> RunFrames(const Schedule& schedule, SceneFiles& scenes, Session& session,
                                  SetId set, const Writers& writers) {
  Progress progress;
  std::deque<int64_t> ahead;
  int64_t samples = 0;
  for (int64_t submitted = 0, collected = 0; collected < schedule.steps;) {
    if (submitted < schedule.steps && ahead.size() < kFramesAhead) {
      Schedule::Step step = schedule.step(submitted++);
      step.samples.set = set;
      RETICLE_ASSIGN_OR_RETURN(const Scene scene, scenes.Read(step.image));
      RETICLE_RETURN_IF_ERROR(InFrame(step.frame, session.Submit(scene, step.samples)));
      ahead.push_back(step.frame);
      continue;
    }
    const absl::StatusOr<std::vector<double>> radiances = session.Collect();
    RETICLE_RETURN_IF_ERROR(InFrame(ahead.front(), radiances.status()));
    for (const auto& writer : writers)
      RETICLE_RETURN_IF_ERROR(writer->Add(ahead.front(), *radiances));
    ahead.pop_front();
    samples += std::ssize(*radiances);
    ++collected;
    progress.Show(static_cast<double>(collected) / static_cast<double>(schedule.steps), collected);
  }
  return samples;
}

}  // namespace

absl::Status Run(const RunOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  RETICLE_ASSIGN_OR_RETURN(SceneFiles scenes, SceneFiles::Open(options.scenes));
  const bool from_template = !options.pattern.empty();
  const std::string& mask_path = from_template ? options.pattern : options.reticles;
  // Checks the files' headers and the table first, so that bad input is reported before any wait
  // for a server.
  RETICLE_ASSIGN_OR_RETURN(const MaskFile mask_file, MaskFile::Open(mask_path));
  Setting setting{scenes.frames(), scenes.shape(), mask_file.shape(), options.edge};
  Recipe recipe = options.recipe;
  if (from_template) {
    if (recipe.shape == Shape{}) recipe.shape = setting.set.reticle;
    RETICLE_RETURN_IF_ERROR(CheckRecipe(setting.set, recipe, WidestLimits()));
    setting.set = {recipe.shape, recipe.count};
  }
  Schedule schedule = SpinSchedule(setting, options.per_frame.value_or(setting.set.count));
  if (!options.samples.empty()) {
    RETICLE_ASSIGN_OR_RETURN(schedule, ReadSchedule(setting, options.samples));
  }
  if (schedule.at_angles && !from_template) {
    return absl::InvalidArgumentError(
        absl::StrCat(options.samples, " gives angles, which need --template"));
  }
  if (schedule.at_angles) recipe.count = 0;
  RETICLE_ASSIGN_OR_RETURN(const Writers writers, OpenWriters(options));

  RETICLE_ASSIGN_OR_RETURN(const Client client, Connect(options.service));
  RETICLE_ASSIGN_OR_RETURN(
      Session session, client.Open({scenes.shape(), scenes.type(), options.edge, options.label}));
  RETICLE_ASSIGN_OR_RETURN(const ReticleSet masks, mask_file.ToSet(session.status().node.limits));
  RETICLE_ASSIGN_OR_RETURN(const SetId set,
                           from_template ? session.Attach(masks, recipe) : session.Attach(masks));
  const auto run = schedule.is_stack && schedule.steps > 1 ? RunStack : RunFrames;
  RETICLE_ASSIGN_OR_RETURN(const int64_t samples, run(schedule, scenes, session, set, writers));
  for (const auto& writer : writers) RETICLE_RETURN_IF_ERROR(writer->Commit());

  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  std::cerr << absl::StrFormat(
      "reticle: %d sample%s in %d frame%s, %.2f s, %s\n", samples, samples == 1 ? "" : "s",
      schedule.steps, schedule.steps == 1 ? "" : "s", taken.count(), Whereabouts(session.status()));
  return absl::OkStatus();
}

}  // namespace reticle::cli
