#include "gpu/frame_feed.h"

#include <algorithm>

#include "gpu/kernels/kernels.h"
#include "gpu/view_blender.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// This holds the largest frame of int8 as float32.
constexpr int64_t kGatheredBytes = kMaxStackFrameBytes * sizeof(float);

bool NeedsGathering(const StackScan& stack, PixelType type) {
  const DeviceScene& scene = stack.scan.scene;
  return !stack.runs.empty() || type != scene.type || SkipsNans(scene.missing, type) ||
         (stack.on_gpu ? !HasPackedRows(*stack.on_gpu.images)
                       : stack.order == PixelOrder::kColumnMajor);
}

// What a frame on the host takes in the staging memory.
int64_t StagedBytes(const StackScan& stack) {
  if (stack.runs.empty()) return stack.frame_bytes();
  return PixelsIn(stack.runs) * PixelBytes(stack.scan.scene.type);
}

}  // namespace

absl::StatusOr<FrameFeed> FrameFeed::Create(Staging& staging, HostCopier& copier,
                                            cudaStream_t stream) {
  FrameFeed feed(staging, copier, stream);
  RETICLE_ASSIGN_OR_RETURN(feed.upload_, NewStream());
  RETICLE_ASSIGN_OR_RETURN(feed.gathered_, AllocateOnDevice(kGatheredBytes));
  for (Half& half : feed.halves_) {
    RETICLE_ASSIGN_OR_RETURN(half.filled, NewEvent());
    RETICLE_ASSIGN_OR_RETURN(half.read, NewEvent());
  }
  return feed;
}

int64_t FrameFeed::FramesAtOnce(const StackScan& stack, PixelType type) {
  int64_t most = std::min({stack.frames, kMostFrames, stack.FramesToBlend(ViewBlender::kMostSums)});
  if (!stack.on_gpu) most = std::min(most, kMaxStackFrameBytes / StagedBytes(stack));
  if (!NeedsGathering(stack, type)) return most;
  return std::min(most, kGatheredBytes / (stack.scan.scene.shape.pixels() * PixelBytes(type)));
}

absl::Status FrameFeed::ForEachPiece(const StackScan& stack, PixelType type, Compute compute) {
  if (!stack.on_gpu) return FromHost(stack, type, compute);
  const int64_t at_once = FramesAtOnce(stack, type);
  for (int64_t first = 0; first < stack.frames; first += at_once) {
    frames_.resize(std::min(at_once, stack.frames - first));
    FindCorners(stack.on_gpu.images->strides, stack.on_gpu.first + stack.first_frame + first,
                frames_);
    RETICLE_RETURN_IF_ERROR(Pass(stack, type, first, compute));
  }
  return absl::OkStatus();
}

absl::Status FrameFeed::FromHost(const StackScan& stack, PixelType type, Compute compute) {
  const int64_t frame_bytes = StagedBytes(stack);
  const int64_t at_once = FramesAtOnce(stack, type);
  const int64_t pieces = CeilDiv(stack.frames, at_once);
  const auto frames_in = [&](int64_t piece) {
    return std::min(at_once, stack.frames - piece * at_once);
  };
  RopeReader reader(*stack.pixels);
  reader.Skip(stack.first_frame * stack.sent_frame_bytes());
  const auto upload = [&](int64_t piece) {
    Half& half = halves_[piece % 2];
    if (piece >= 2) RETICLE_RETURN_IF_ERROR(Check(cudaEventSynchronize(half.read.get())));
    const int64_t place = piece % 2 * kMaxStackFrameBytes;
    if (stack.runs.empty() || stack.is_partial) {
      RETICLE_ASSIGN_OR_RETURN(
          half.pixels, staging_.PlacePixels(reader, place, frames_in(piece) * frame_bytes, copier_,
                                            upload_.get()));
    } else {
      const SceneLayout frame{stack.scan.scene.shape, stack.scan.scene.type};
      const Bytes whole = reader.Peek().first(frames_in(piece) * frame.bytes());
      reader.Skip(std::ssize(whole));
      RETICLE_ASSIGN_OR_RETURN(
          half.pixels, staging_.PlaceRuns(whole, frame, stack.runs, place, copier_, upload_.get()));
    }
    return Check(cudaEventRecord(half.filled.get(), upload_.get()));
  };

  // The host waits for each piece that has tables to send, so the next must be on its way by then.
  // Any other piece is queued first, to be computed while the host stages the next.
  const bool sends_ahead = !stack.views.empty() || !stack.runs.empty() || stack.scan.set.sparse;
  RETICLE_RETURN_IF_ERROR(upload(0));
  for (int64_t piece = 0; piece < pieces; ++piece) {
    if (sends_ahead && piece + 1 < pieces) RETICLE_RETURN_IF_ERROR(upload(piece + 1));
    const Half& half = halves_[piece % 2];
    frames_.resize(frames_in(piece));
    for (size_t i = 0; i < frames_.size(); ++i) frames_[i] = half.pixels + i * frame_bytes;
    RETICLE_RETURN_IF_ERROR(Check(cudaStreamWaitEvent(stream_, half.filled.get())));
    RETICLE_RETURN_IF_ERROR(Pass(stack, type, piece * at_once, compute));
    if (piece + 2 < pieces)
      RETICLE_RETURN_IF_ERROR(Check(cudaEventRecord(half.read.get(), stream_)));
    if (!sends_ahead && piece + 1 < pieces) RETICLE_RETURN_IF_ERROR(upload(piece + 1));
  }
  return absl::OkStatus();
}

absl::Status FrameFeed::Pass(const StackScan& stack, PixelType type, int64_t first,
                             Compute compute) {
  if (!NeedsGathering(stack, type)) return compute(first, frames_);
  const int64_t staged = staging_.used();
  RETICLE_RETURN_IF_ERROR(stack.runs.empty() ? Gather(stack, type) : Scatter(stack, type));
  RETICLE_RETURN_IF_ERROR(staging_.RewindWhenRead(staged));
  const int64_t frame_bytes = stack.scan.scene.shape.pixels() * PixelBytes(type);
  for (size_t i = 0; i < frames_.size(); ++i) frames_[i] = gathered_.get() + i * frame_bytes;
  return compute(first, frames_);
}

absl::Status FrameFeed::Scatter(const StackScan& stack, PixelType type) {
  const DeviceScene& scene = stack.scan.scene;
  std::vector<ScatterLaunch::Run> runs;
  runs.reserve(stack.runs.size());
  int32_t pixels = 0;
  for (const PixelRun run : stack.runs)
    runs.push_back({run.first, std::exchange(pixels, pixels + run.count)});
  const ScatterLaunch launch{.parts = frames_[0],
                             .frame_count = static_cast<int32_t>(frames_.size()),
                             .part_pixels = pixels,
                             .frame_pixels = static_cast<int32_t>(scene.shape.pixels()),
                             .runs = staging_.AddTable<ScatterLaunch::Run>(runs),
                             .run_count = static_cast<int32_t>(runs.size()),
                             .from_type = scene.type,
                             .to_type = type,
                             .skips_nans = SkipsNans(scene.missing, scene.type),
                             .to = gathered_.get()};
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  RETICLE_RETURN_IF_ERROR(Check(cudaMemsetAsync(
      launch.to, 0, frames_.size() * scene.shape.pixels() * PixelBytes(type), stream_)));
  return Check(LaunchScatter(launch, stream_));
}

absl::Status FrameFeed::Gather(const StackScan& stack, PixelType type) {
  const DeviceScene& scene = stack.scan.scene;
  const int64_t pixel_bytes = PixelBytes(scene.type);
  GatherLaunch launch{.frames = staging_.AddList<const std::byte*>(frames_),
                      .frame_count = static_cast<int32_t>(frames_.size()),
                      .shape = scene.shape,
                      .row_stride = scene.shape.width * pixel_bytes,
                      .column_stride = pixel_bytes,
                      .from_type = scene.type,
                      .to_type = type,
                      .skips_nans = SkipsNans(scene.missing, scene.type),
                      .to = gathered_.get()};
  if (stack.on_gpu) {
    launch.row_stride = stack.on_gpu.images->strides.row;
    launch.column_stride = stack.on_gpu.images->strides.column;
  } else if (stack.order == PixelOrder::kColumnMajor) {
    launch.row_stride = pixel_bytes;
    launch.column_stride = scene.shape.height * pixel_bytes;
  }
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  return Check(LaunchGather(launch, stream_));
}

}  // namespace reticle::gpu
