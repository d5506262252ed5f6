// Implements `reticle adjoint`, which turns each frame of a signal back into an image.
#include <algorithm>
#include <chrono>

#include "absl/strings/str_join.h"
#include "cli/commands/commands.h"
#include "cli/commands/messages.h"
#include "cli/commands/signal_file.h"
#include "cli/progress_bar.h"
#include "core/model/limit_checks.h"
#include "formats/output/stack_writer.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

using formats::SignalFrame;

// Reads the whole signal, and checks that it has a weight for each sample. If a table of samples
// names the frames, the signal must have just those. Otherwise the schedule takes the signal's.
absl::StatusOr<Schedule> FitToSignal(Schedule schedule, SignalFile& signal,
                                     const std::string& table) {
  std::vector<formats::FrameRun> runs;
  int64_t steps = 0;
  RETICLE_RETURN_IF_ERROR(signal.Read([&](const SignalFrame& given) {
    const auto refuse = [&](const auto&... parts) {
      const absl::Status status = formats::Invalid(parts...);
      return given.line > 0 ? AtLine(signal.name(), given.line, status)
                            : formats::Within(signal.name(), status);
    };
    int64_t frame = given.frame.value_or(steps);
    int64_t samples = schedule.signal.front().samples;
    if (schedule.names_frames) {
      if (steps == schedule.steps) {
        return refuse("there are more frames than the ", steps, " that ", table, " names");
      }
      const ScheduledFrame due = schedule.step(steps);
      if (given.frame && frame != due.frame) {
        return refuse("this is frame ", frame, ", but the next in ", table, " is ", due.frame);
      }
      frame = due.frame;
      samples = std::ssize(due.samples.subpixel_offsets);
    }
    if (std::ssize(given.weights) != samples) {
      return refuse("frame ", frame, " has ", Counted(std::ssize(given.weights), "weight"),
                    " for its ", Counted(samples, "sample"));
    }
    AddFrame(runs, frame, samples);
    ++steps;
    return absl::OkStatus();
  }));
  if (!schedule.names_frames) return ForFrames(std::move(schedule), std::move(runs));
  if (steps == schedule.steps) return schedule;
  return formats::Invalid(signal.name(), ": it ends before frame ", schedule.step(steps).frame,
                          ", which ", table, " names");
}

// An array does not say how its frames were counted, and `reticle run` follows the scenes' format.
// That matters only if the frames lie along several axes, and differ in their samples.
Schedule InOrderOfSignal(Schedule schedule, const SignalFile& signal,
                         const AdjointOptions& options) {
  std::vector<int64_t> axes = signal.leading_axes();
  if (axes.empty() || schedule.is_uniform) return schedule;
  if (options.fastest_axis == FastestAxis::kUnspecified) {
    if (signal.first_axis_fastest()) return schedule;
    ShowWarning(absl::StrCat(signal.name(), ": its ", absl::StrJoin(axes, " x "),
                             " frames are counted with the last axis fastest; say so with ",
                             "--fastest-axis last, or if the scenes were MATLAB's, give ",
                             "--fastest-axis first"));
    return schedule;
  }
  if ((options.fastest_axis == FastestAxis::kFirst) == signal.first_axis_fastest()) return schedule;
  if (!signal.first_axis_fastest()) std::ranges::reverse(axes);
  schedule.step = [plain = std::move(schedule.step), axes](int64_t step) {
    return plain(formats::WithAxesReversed(step, axes));
  };
  return schedule;
}

// Computes and writes the images. Successive frames with the same samples go as one batch.
class ImageBatches {
 public:
  ImageBatches(const Schedule& schedule, Session& session, SetId set, formats::StackWriter& writer)
      : schedule_(schedule),
        session_(session),
        set_(set),
        writer_(writer),
        pixels_(session.options().scene.pixels()) {}

  absl::Status Add(std::span<const double> weights) {
    if (done_ + rows_ == schedule_.steps) return formats::Invalid("the signal has grown");
    ScheduledFrame next = schedule_.step(done_ + rows_);
    const bool is_full = (rows_ + 1) * (pixels_ + std::ssize(weights)) > kBatchValues;
    if (is_full || !HaveSameMasks(next.samples, first_.samples) ||
        next.samples.subpixel_offsets != first_.samples.subpixel_offsets) {
      RETICLE_RETURN_IF_ERROR(Flush());
    }
    if (rows_++ == 0) first_ = std::move(next);
    weights_.insert(weights_.end(), weights.begin(), weights.end());
    return absl::OkStatus();
  }

  // Call this after the last frame.
  absl::Status Flush() {
    if (rows_ == 0) return absl::OkStatus();
    first_.samples.set = set_;
    images_.resize(rows_ * pixels_);
    RETICLE_RETURN_IF_ERROR(
        InFrame(first_.frame, session_.Adjoint(weights_, first_.samples, images_)));
    for (int64_t row = 0; row < rows_; ++row) {
      RETICLE_RETURN_IF_ERROR(writer_.Add(std::span(images_).subspan(row * pixels_, pixels_)));
    }
    weights_.clear();
    done_ += std::exchange(rows_, 0);
    progress_.Show(done_, schedule_.steps);
    return absl::OkStatus();
  }

 private:
  // A batch's weights and images take 32 MiB at most, unless one frame's are more.
  static constexpr int64_t kBatchValues = 4 << 20;

  const Schedule& schedule_;
  Session& session_;
  const SetId set_;
  formats::StackWriter& writer_;
  const int64_t pixels_;
  ProgressBar progress_;
  int64_t done_ = 0;
  // The batch that is being gathered.
  int64_t rows_ = 0;
  ScheduledFrame first_;
  std::vector<double> weights_;
  std::vector<double> images_;
};

absl::Status WriteImages(SignalFile& signal, const Schedule& schedule, Session& session, SetId set,
                         formats::StackWriter& writer) {
  ImageBatches batches(schedule, session, set, writer);
  absl::Status status =
      signal.Read([&](const SignalFrame& frame) { return batches.Add(frame.weights); });
  if (status.ok()) status = batches.Flush();
  // A change to the file would explain any other error.
  RETICLE_RETURN_IF_ERROR(formats::CheckUnchanged(signal.snapshots()));
  return status;
}

absl::StatusOr<Scenes> BlankScene(const AdjointOptions& options, const Sampler& sampler) {
  if (options.scene_size != Shape{}) return Scenes::Open({.size = options.scene_size});
  const MaskFile& masks = sampler.masks();
  if (!options.sampling.reticles.empty() && masks.images().info().is_sparse &&
      masks.shape().count == 1) {
    return formats::Invalid(masks.name(), ": a sparse matrix may be one mask or many flattened ",
                            "ones: give --scene-size, which decides that");
  }
  return Scenes::Open({.size = sampler.outline().shape.reticle});
}

}  // namespace

absl::Status Adjoint(const AdjointOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  const SampleOptions& sampling = options.sampling;
  const auto size =
      options.scene_size != Shape{} ? std::optional(options.scene_size) : std::nullopt;
  RETICLE_ASSIGN_OR_RETURN(Sampler sampler, Sampler::Open(sampling, options.order, size));
  RETICLE_ASSIGN_OR_RETURN(const Scenes scene, BlankScene(options, sampler));
  RETICLE_RETURN_IF_ERROR(sampler.CheckAxes(scene, {}));
  // The session is sent no scene, so it has the type that takes the least room.
  Connection connection(options.service, {.scene = scene.shape(),
                                          .type = PixelType::kUint8,
                                          .edge = sampling.edge,
                                          .label = options.label});
  RETICLE_ASSIGN_OR_RETURN(Schedule schedule, sampler.ScheduleSamples(scene, connection));
  RETICLE_ASSIGN_OR_RETURN(SignalFile signal,
                           SignalFile::Open(options.signal, schedule.signal.front().samples));
  RETICLE_ASSIGN_OR_RETURN(schedule, FitToSignal(std::move(schedule), signal, sampling.samples));
  if (!sampling.frame_offsets.empty()) {
    // A table of samples may have left out the last frames of the run that made the signal.
    const int64_t frames = schedule.names_frames ? INT64_MAX : 0;
    RETICLE_ASSIGN_OR_RETURN(
        schedule, WithFrameOffsets(std::move(schedule), scene, sampling.frame_offsets, frames));
  }
  schedule = InOrderOfSignal(std::move(schedule), signal, options);

  std::vector<std::string> inputs = sampler.inputs();
  for (const formats::FileSnapshot& file : signal.snapshots()) inputs.push_back(file.path());
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.output, inputs));
  formats::StackPlan plan = {formats::ImageKind::kScenes, scene.shape(), schedule.steps,
                             /*is_float64=*/true};
  if (!signal.first_axis_fastest()) plan.leading_axes = signal.leading_axes();
  RETICLE_ASSIGN_OR_RETURN(const auto writer, formats::OpenStackFile(options.output, plan));

  RETICLE_RETURN_IF_ERROR(connection.Open());
  RETICLE_RETURN_IF_ERROR(sampler.Check(schedule, connection.limits()));
  RETICLE_RETURN_IF_ERROR(CheckAdjointSize(1, scene.shape()));
  RETICLE_ASSIGN_OR_RETURN(const SetId set, sampler.Attach(connection));
  RETICLE_RETURN_IF_ERROR(WriteImages(signal, schedule, connection.session(), set, *writer));
  RETICLE_RETURN_IF_ERROR(sampler.CheckUnchanged());
  RETICLE_RETURN_IF_ERROR(writer->Commit());

  ShowGreyScale(writer->grey_scale());
  ShowDone(absl::StrCat(Counted(schedule.steps, "image"), " of ", ToString(scene.shape())), started,
           connection.session());
  return absl::OkStatus();
}

}  // namespace reticle::cli
