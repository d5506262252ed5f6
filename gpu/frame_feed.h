#ifndef RETICLE_GPU_FRAME_FEED_H_
#define RETICLE_GPU_FRAME_FEED_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/backend.h"
#include "gpu/cuda_handles.h"
#include "gpu/staging.h"

namespace reticle::gpu {

// Brings a stack's frames to a lane's kernels, a piece at a time. Frames on the host take turns
// with two halves of the staging memory, so that one piece is copied while another is computed.
// Those that the kernels cannot read as they lie are then gathered into memory of the feed's own.
class FrameFeed {
 public:
  // What the caller sets aside for it, at the start of the staging memory.
  static constexpr int64_t kStagingBytes = 2 * kMaxStackFrameBytes;
  // This bounds the list of a piece's frames.
  static constexpr int64_t kMostFrames = 8192;

  // All the arguments must outlive it. `staging` also has room for a table of kMostFrames.
  static absl::StatusOr<FrameFeed> Create(Staging& staging, HostCopier& copier,
                                          cudaStream_t stream);

  // The most frames in a piece, if the kernels are to read them as `type`.
  static int64_t FramesAtOnce(const StackScan& stack, PixelType type);

  // Gives `compute` each piece: the number of its first frame, and where each is, row after row and
  // as `type`. `compute` queues its work on the stream, and need not wait for that.
  using Compute = absl::FunctionRef<absl::Status(int64_t, std::span<const std::byte* const>)>;
  absl::Status ForEachPiece(const StackScan& stack, PixelType type, Compute compute);

  // After a failure, waits until nothing is reading the caller's frames.
  void Abandon() { cudaStreamSynchronize(upload_.get()); }

 private:
  struct Half {
    OwnedEvent filled;
    OwnedEvent read;
    const std::byte* pixels = nullptr;
  };

  FrameFeed(Staging& staging, HostCopier& copier, cudaStream_t stream)
      : staging_(staging), copier_(copier), stream_(stream) {}

  absl::Status FromHost(const StackScan& stack, PixelType type, Compute compute);
  // Gathers frames_ if need be, and computes them.
  absl::Status Pass(const StackScan& stack, PixelType type, int64_t first, Compute compute);
  // Each queues a copy of frames_ to gathered_, of whole frames or of partial ones.
  absl::Status Gather(const StackScan& stack, PixelType type);
  absl::Status Scatter(const StackScan& stack, PixelType type);

  Staging& staging_;
  HostCopier& copier_;
  cudaStream_t stream_;

  OwnedStream upload_;
  Half halves_[2];
  DeviceBytes gathered_;
  std::vector<const std::byte*> frames_;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_FRAME_FEED_H_
