// Turns column-major frames into row-major ones. A block moves a square through shared memory, so
// that its reads and its writes are both coalesced.

#include <cuda_runtime.h>

#include "core/numerics/summation.h"
#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"

namespace reticle::gpu {
namespace {

constexpr int kSquareSide = 32;
constexpr int kSquareWarps = 8;

using Square = uint64_t[kSquareSide][kSquareSide + 1];

template <typename T>
__device__ void TransposeSquare(const std::byte* columns, std::byte* rows, Shape shape,
                                Square& square) {
  const auto across = static_cast<unsigned>(CeilDiv(shape.width, kSquareSide));
  const auto down = static_cast<unsigned>(CeilDiv(shape.height, kSquareSide));
  const int64_t frame = blockIdx.x / (across * down) * shape.pixels();
  const int top = static_cast<int>(blockIdx.x % down) * kSquareSide;
  const int left = static_cast<int>(blockIdx.x / down % across) * kSquareSide;
  const int lane = static_cast<int>(threadIdx.x);
  const T* from = reinterpret_cast<const T*>(columns) + frame;
  T* to = reinterpret_cast<T*>(rows) + frame;
  for (int i = static_cast<int>(threadIdx.y); i < kSquareSide; i += kSquareWarps) {
    if (top + lane < shape.height && left + i < shape.width) {
      square[i][lane] = from[int64_t{left + i} * shape.height + top + lane];
    }
  }
  __syncthreads();
  for (int i = static_cast<int>(threadIdx.y); i < kSquareSide; i += kSquareWarps) {
    if (top + i < shape.height && left + lane < shape.width) {
      to[int64_t{top + i} * shape.width + left + lane] = static_cast<T>(square[lane][i]);
    }
  }
}

__global__ void __launch_bounds__(kSquareSide* kSquareWarps)
    TransposeFrames(const std::byte* columns, std::byte* rows, Shape shape, int pixel_bytes) {
  __shared__ Square square;
  switch (pixel_bytes) {
    case 1:
      return TransposeSquare<uint8_t>(columns, rows, shape, square);
    case 2:
      return TransposeSquare<uint16_t>(columns, rows, shape, square);
    case 4:
      return TransposeSquare<uint32_t>(columns, rows, shape, square);
    default:
      return TransposeSquare<uint64_t>(columns, rows, shape, square);
  }
}

}  // namespace

cudaError_t LoadTransposeKernel() { return Preload(TransposeFrames); }

cudaError_t LaunchTranspose(const std::byte* columns, std::byte* rows, uint32_t frames, Shape shape,
                            PixelType type, cudaStream_t stream) {
  const int64_t squares = CeilDiv(shape.height, kSquareSide) * CeilDiv(shape.width, kSquareSide);
  return LaunchKernel(TransposeFrames, {dim3(frames * squares), dim3(kSquareSide, kSquareWarps)},
                      stream, columns, rows, shape, PixelBytes(type));
}

}  // namespace reticle::gpu
