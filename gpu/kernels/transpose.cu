// The kernel that transposes column-major frames into row-major ones. A block moves 32 x 32 pixels
// through shared memory, so that its reads and its writes are both coalesced.

#include "core/numerics/summation.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"

namespace reticle::gpu {
namespace {

constexpr int kBlockSide = 32;
constexpr int kTransposeWarps = 8;

using SharedBlock = uint64_t[kBlockSide][kBlockSide + 1];

template <typename T>
__device__ void TransposeBlock(const std::byte* columns, std::byte* rows, Shape shape,
                               SharedBlock& block) {
  const auto across = static_cast<unsigned>(CeilDiv(shape.width, kBlockSide));
  const auto down = static_cast<unsigned>(CeilDiv(shape.height, kBlockSide));
  const int64_t frame = blockIdx.x / (across * down) * shape.pixels();
  const int top = static_cast<int>(blockIdx.x % down) * kBlockSide;
  const int left = static_cast<int>(blockIdx.x / down % across) * kBlockSide;
  const int lane = static_cast<int>(threadIdx.x);
  const T* from = reinterpret_cast<const T*>(columns) + frame;
  T* to = reinterpret_cast<T*>(rows) + frame;
  for (int i = static_cast<int>(threadIdx.y); i < kBlockSide; i += kTransposeWarps) {
    if (top + lane < shape.height && left + i < shape.width) {
      block[i][lane] = from[int64_t{left + i} * shape.height + top + lane];
    }
  }
  __syncthreads();
  for (int i = static_cast<int>(threadIdx.y); i < kBlockSide; i += kTransposeWarps) {
    if (top + i < shape.height && left + lane < shape.width) {
      to[int64_t{top + i} * shape.width + left + lane] = static_cast<T>(block[lane][i]);
    }
  }
}

__global__ void __launch_bounds__(kBlockSide* kTransposeWarps)
    TransposeFrames(const std::byte* columns, std::byte* rows, Shape shape, int pixel_bytes) {
  __shared__ SharedBlock block;
  switch (pixel_bytes) {
    case 1:
      return TransposeBlock<uint8_t>(columns, rows, shape, block);
    case 2:
      return TransposeBlock<uint16_t>(columns, rows, shape, block);
    case 4:
      return TransposeBlock<uint32_t>(columns, rows, shape, block);
    default:
      return TransposeBlock<uint64_t>(columns, rows, shape, block);
  }
}

}  // namespace

cudaError_t LoadTransposeKernel() { return Preload(TransposeFrames); }

cudaError_t LaunchTranspose(const std::byte* columns, std::byte* rows, uint32_t frames, Shape shape,
                            PixelType type, cudaStream_t stream) {
  const int64_t blocks = CeilDiv(shape.height, kBlockSide) * CeilDiv(shape.width, kBlockSide);
  return LaunchKernel(TransposeFrames, {dim3(frames * blocks), dim3(kBlockSide, kTransposeWarps)},
                      stream, columns, rows, shape, PixelBytes(type));
}

}  // namespace reticle::gpu
