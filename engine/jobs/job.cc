#include "engine/jobs/job.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "util/capacity_bytes.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

absl::Status ReadRows(Backend& backend, DeviceScene canvas, int32_t first, std::span<double> rows) {
  const std::byte* pixels =
      canvas.pixels + int64_t{first} * canvas.shape.width * PixelBytes(canvas.type);
  if (canvas.type == PixelType::kFloat64) return backend.Read(pixels, std::as_writable_bytes(rows));
  std::vector<float> narrow(rows.size());
  RETICLE_RETURN_IF_ERROR(backend.Read(pixels, std::as_writable_bytes(std::span(narrow))));
  const StandardFloatEnvironment environment;
  std::ranges::copy(narrow, rows.begin());
  return absl::OkStatus();
}

}  // namespace

Job::Job(Answer answer, FramePlan plan, SceneUpdate scene, CanvasUpdate canvas, KeptSums& kept_sums,
         int64_t layer_count, Destination result)
    : answer_(std::move(answer)),
      plan_(std::move(plan)),
      scene_(std::move(scene)),
      canvas_(std::move(canvas)),
      kept_sums_(&kept_sums),
      layer_count_(layer_count) {
  if (const auto* stack = std::get_if<StackSlicer>(&plan_.operation)) {
    unblended_.resize(stack->unblended_sums());
  } else if (const Sampling* sampling = plan_.sampling();
             sampling && !sampling->placed.blends.empty() && adjoint() == nullptr) {
    unblended_.resize(sampling->sums());
  }
  writes_to_gpu_ = result.is_on_gpu && unblended_.empty() && !plan_.composes();
  if (result.is_on_gpu && !writes_to_gpu_) gpu_copy_ = std::exchange(result.numbers, nullptr);
  if (result.numbers == nullptr) {
    answer_.radiances.resize(plan_.answer_size);
    result.numbers = answer_.radiances.data();
  }
  result_ = std::span(result.numbers, plan_.answer_size);
}

bool Job::Step(int64_t work, JobBatch& batch) {
  JobBatch::Step& step =
      batch.steps_.emplace_back(JobBatch::Step{this, !std::exchange(started_, true)});
  if (step.first) {
    const Edits& edits = scene_.edits;
    if (!edits.rects.empty() || scene_.from_gpu) {
      batch.edits_.push_back(
          {scene_.scene, edits.rects, &edits.pixels, edits.type, scene_.from_gpu});
    }
    batch.bytes_ += edits.pixels.size() + (plan_.composes() ? result_bytes() : 0);
  }
  if (has_drawing_left()) {
    step.draws = true;
    batch.drawings_.push_back(canvas_.drawing->slice());
    batch.work_ += canvas_.drawing->work();
    work -= canvas_.drawing->work();
    if (!canvas_.drawing->is_last()) return false;
  }
  if (auto* adjoint = std::get_if<AdjointSlicer>(&plan_.operation)) {
    const Slice<BackProjection> slice = adjoint->Next(result_);
    step.back_projection = batch.back_projections_.size();
    batch.back_projections_.emplace_back(slice.scan).writes_to_gpu = writes_to_gpu_;
    batch.work_ += slice.work;
    batch.bytes_ += slice.scan.weights.rows * int64_t{sizeof(double)} *
                    (slice.scan.region.pixels() + std::ssize(slice.scan.terms));
    return step.last = adjoint->done();
  }
  auto* frame = std::get_if<FrameSlicer>(&plan_.operation);
  if (frame != nullptr && !frame->done() && work > 0) {
    const Slice<Scan> slice = frame->Next(canvas_.pixels.value_or(scene_.scene), sums(), work);
    step.scan = batch.scans_.size();
    batch.scans_.emplace_back(slice.scan).writes_to_gpu = writes_to_gpu_;
    batch.work_ += slice.work;
  }
  auto* stack = std::get_if<StackSlicer>(&plan_.operation);
  if (stack != nullptr && !stack->done()) {
    const Slice<StackScan> slice = stack->Next(scene_.scene, sums());
    step.stack = batch.stacks_.size();
    batch.stacks_.emplace_back(slice.scan).scan.writes_to_gpu = writes_to_gpu_;
    batch.work_ += slice.work;
    batch.bytes_ += slice.scan.frames * slice.scan.frame_bytes();
  }
  step.last = (frame == nullptr || frame->done()) && (stack == nullptr || stack->done());
  return step.last;
}

bool Job::FitsIn(int64_t work) const {
  if (adjoint() != nullptr) return adjoint()->MostWork() <= work;
  if (canvas_.drawing) work -= canvas_.drawing->work();
  if (work < 0 || (canvas_.drawing && !canvas_.drawing->is_last())) return false;
  const Sampling* sampling = plan_.sampling();
  return sampling == nullptr || rows() * sampling->sums() <= work / sampling->WorkPerSum();
}

bool Job::must_start_turn() const {
  return !scene_.edits.rects.empty() || !canvas_.changed.empty() || has_drawing_left() ||
         plan_.composes();
}

int64_t Job::rows() const {
  if (adjoint() != nullptr) return adjoint()->rows();
  const auto* stack = std::get_if<StackSlicer>(&plan_.operation);
  return stack != nullptr ? stack->rows() : 1;
}

int64_t Job::pixel_bytes() const {
  if (adjoint() != nullptr) return adjoint()->weight_bytes();
  const auto* stack = std::get_if<StackSlicer>(&plan_.operation);
  return stack != nullptr ? stack->sent_bytes() : scene_.edits.pixels.size();
}

int64_t Job::table_bytes() const {
  int64_t bytes = CapacityBytes(scene_.edits.rects, unblended_, canvas_.changed);
  if (canvas_.drawing) bytes += canvas_.drawing->bytes();
  if (const Sampling* sampling = plan_.sampling()) {
    const PlacedSamples& placed = sampling->placed;
    bytes += CapacityBytes(placed.placements, placed.degrees, placed.blends, sampling->views,
                           sampling->sample_offsets, sampling->runs_read);
    if (sampling->resampling)
      bytes += SampleParts::MostBytes(sampling->set.shape.reticle) * sampling->most_views;
  }
  if (const auto* stack = std::get_if<StackSlicer>(&plan_.operation))
    bytes += ListBytes(stack->scenes());
  return bytes + (adjoint() != nullptr ? adjoint()->table_bytes() : 0);
}

WorkDone Job::work_done() const {
  WorkDone work{.frames = frames(), .layers = layer_count_};
  const Sampling* sampling = plan_.sampling();
  if (sampling == nullptr || sampling->sums() == 0) return work;
  const Shape reticle = sampling->set.shape.reticle;
  work.samples = frames() * sampling->placed.samples();
  work.sums = rows() * sampling->sums();
  work.reticle_pixels =
      std::min(reticle.pixels(), adjoint() != nullptr ? adjoint()->region().pixels() : INT64_MAX);
  const auto tiles = static_cast<double>(TileCount(reticle) * work.sums);
  work.kept_share = static_cast<double>(kept_tiles_) / tiles;
  // A tile that is both kept and 0 is saved only once. The two are taken to be independent.
  work.zero_share = sampling->zero_share * (1 - work.kept_share);
  return work;
}

void Job::DropInputs() {
  plan_ = {};
  scene_ = {};
}

absl::Status Job::EndStep(bool last, Backend& backend) {
  RETICLE_RETURN_IF_ERROR(FinishOnHost(last, backend));
  if (!last || gpu_copy_ == nullptr) return absl::OkStatus();
  const std::vector<double> result = std::exchange(answer_.radiances, {});
  return backend.Write(reinterpret_cast<std::byte*>(gpu_copy_), std::as_bytes(std::span(result)));
}

absl::Status Job::FinishOnHost(bool last, Backend& backend) {
  if (const auto* stack = std::get_if<StackSlicer>(&plan_.operation)) {
    if (!unblended_.empty()) stack->BlendFinishedFrames(unblended_, result_);
    return absl::OkStatus();
  }
  if (!last) return absl::OkStatus();
  if (const auto* rows = std::get_if<ComposedRows>(&plan_.operation); rows && canvas_.pixels) {
    return ReadRows(backend, *canvas_.pixels, rows->first, result_);
  }
  if (!unblended_.empty()) BlendNeighbours(plan_.sampling()->placed.blends, unblended_, result_);
  return absl::OkStatus();
}

absl::Status JobBatch::Run(Lane& lane, Backend& backend) {
  RETICLE_RETURN_IF_ERROR(RunWithShortcuts(lane));
  for (const Step& step : steps_) {
    if (step.draws) step.job->canvas_.drawing->Advance();
    RETICLE_RETURN_IF_ERROR(step.job->EndStep(step.last, backend));
  }
  return absl::OkStatus();
}

absl::Status JobBatch::RunWithShortcuts(Lane& lane) {
  bool ran = false;
  const absl::Cleanup end = [&] {
    for (const Step& step : steps_) step.job->kept_sums_->EndBatch(ran);
  };
  std::vector<DeviceMemory> set_copies;  // Held, so that the store cannot take them back.
  for (const Step& step : steps_) {
    Job& job = *step.job;
    if (step.first) job.kept_sums_->NoteChanges(job.scene_.changed, job.canvas_.changed);
    if (!step.scan && !step.stack && !step.back_projection) continue;
    const Sampling& sampling = *job.plan_.sampling();
    if (sampling.sparse_spare != nullptr) {
      set_copies.push_back(sampling.sparse_spare->Hold());
      DeviceSet& set =
          step.stack ? stacks_[*step.stack].scan.set : back_projections_[*step.back_projection].set;
      if (set_copies.back() == nullptr) set.sparse = {};
    }
    if (sampling.set.sparse || step.back_projection) continue;
    if (step.scan) job.kept_tiles_ += job.kept_sums_->Plan(sampling.set_id, scans_[*step.scan]);
    if (sampling.copy == nullptr || sampling.resampling) continue;
    DeviceMemory copy = step.scan ? sampling.copy->Use(scans_[*step.scan])
                                  : sampling.copy->Use(stacks_[*step.stack]);
    if (copy != nullptr) set_copies.push_back(std::move(copy));
  }
  const absl::Status status = lane.Run({edits_, scans_, stacks_, drawings_, back_projections_});
  ran = status.ok();
  return status;
}

void JobBatch::Clear() {
  steps_.clear();
  edits_.clear();
  drawings_.clear();
  scans_.clear();
  stacks_.clear();
  back_projections_.clear();
  work_ = bytes_ = 0;
}

}  // namespace reticle::engine
