// The kernels that check masks and weights which are to be used where they lie.

#include <algorithm>

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

constexpr int kSurveyThreads = 256;
constexpr int kMostSurveyBlocks = 4096;

template <typename T>
__global__ void __launch_bounds__(kSurveyThreads)
    SurveyPixels(const T* __restrict__ pixels, int64_t count, int32_t* worst) {
  int32_t own = 0;
#pragma unroll 8
  for (int64_t i = blockIdx.x * kSurveyThreads + threadIdx.x; i < count;
       i += gridDim.x * kSurveyThreads) {
    const float pixel = pixels[i];
    const bool is_int8 = pixel >= INT8_MIN && pixel <= INT8_MAX && pixel == truncf(pixel);
    own = max(own, is_int8           ? static_cast<int32_t>(fabsf(pixel))
                   : isfinite(pixel) ? kNoInt8
                                     : kNotFinite);
  }
#pragma unroll
  for (int distance = kAccumulators / 2; distance > 0; distance /= 2) {
    own = max(own, __shfl_down_sync(kWholeWarp, own, distance));
  }
  if (threadIdx.x % kAccumulators == 0) atomicMax(worst, own);
}

template <typename T>
cudaError_t Launch(const std::byte* pixels, int64_t count, int32_t* worst, cudaStream_t stream) {
  const dim3 grid(std::min<int64_t>(CeilDiv(count, kSurveyThreads), kMostSurveyBlocks));
  return LaunchKernel(SurveyPixels<T>, {grid, dim3(kSurveyThreads)}, stream,
                      reinterpret_cast<const T*>(pixels), count, worst);
}

__global__ void __launch_bounds__(kSurveyThreads)
    FindNotFinite(const StridedMatrix numbers, Shape shape, int32_t* found) {
  const int64_t column = int64_t{blockIdx.x} * kSurveyThreads + threadIdx.x;
  if (column >= shape.width) return;
  for (int64_t row = blockIdx.y; row < shape.height; row += gridDim.y) {
    const std::byte* number =
        numbers.corner + row * numbers.row_stride + column * numbers.column_stride;
    if (!isfinite(LoadAnyPixel(number, numbers.type))) *found = 1;
  }
}

}  // namespace

cudaError_t LaunchFiniteCheck(const StridedMatrix& numbers, Shape shape, int32_t* found,
                              cudaStream_t stream) {
  const dim3 grid(CeilDiv(shape.width, kSurveyThreads),
                  std::min(shape.height, int32_t{kMostSurveyBlocks}));
  return LaunchKernel(FindNotFinite, {grid, dim3(kSurveyThreads)}, stream, numbers, shape, found);
}

cudaError_t LaunchSurvey(const std::byte* pixels, int64_t count, PixelType type, int32_t* worst,
                         cudaStream_t stream) {
  const auto launch = type == PixelType::kFloat32 ? Launch<float>
                      : type == PixelType::kInt8  ? Launch<int8_t>
                                                  : Launch<uint8_t>;
  return launch(pixels, count, worst, stream);
}

}  // namespace reticle::gpu
