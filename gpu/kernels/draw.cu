// The kernel that draws layers. A warp has a few rows and 32 columns of a strip, and each thread
// keeps its column's pixels in registers while the layers pass over them. No two warps share a
// pixel, so there is no barrier.

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kWarpRows = 4;
constexpr int kDrawBlocks = 6;

constexpr int kWarpColumns = 32;
constexpr int kDrawWarps = kStripRows / kWarpRows;

// One thread's pixels: `rows` of them, which may be none, downwards from `row` and `column`.
struct ThreadColumn {
  int32_t row, column, rows;
  double pixels[kWarpRows];

  template <typename T>
  __device__ void Load(const T* first, int64_t pitch) {
#pragma unroll
    for (int i = 0; i < kWarpRows; ++i) {
      if (i < rows) pixels[i] = *first;
      first += pitch;
    }
  }

  template <typename T, typename Convert>
  __device__ void Store(T* first, int64_t pitch, Convert convert) const {
#pragma unroll
    for (int i = 0; i < kWarpRows; ++i) {
      const T pixel = convert(pixels[i]);
      if (i < rows) *first = pixel;
      first += pitch;
    }
  }

  template <typename T>
  __device__ void Finish(const DrawingView& drawing) const {
    Store(reinterpret_cast<T*>(drawing.canvas) + int64_t{row} * drawing.scene_width + column,
          drawing.scene_width,
          [&](double pixel) { return FinishPixel<T>(pixel, drawing.missing); });
  }
};

// The whole warp must call this. Each thread tests whether one layer reaches the warp's pixels, so
// that a star field does not cost a trip to memory for each star nearby.
__device__ void DrawLayers(const DrawingView& drawing, const Strip& strip, Rect area,
                           ThreadColumn& own) {
  for (uint32_t first = 0; first < strip.layers; first += kWarpColumns) {
    const bool listed = first + threadIdx.x < strip.layers;
    const uint32_t use = listed ? drawing.uses[strip.first + first + threadIdx.x] : 0;
    const bool reaches = listed && Intersection(drawing.layers[use].reach, area).height > 0;
    for (unsigned rest = __ballot_sync(kWholeWarp, reaches); rest != 0; rest &= rest - 1) {
      const PlacedLayer layer = drawing.layers[__shfl_sync(kWholeWarp, use, __ffs(rest) - 1)];
      layer.Draw<true>(own.row, own.column, own.pixels);
    }
  }
}

__global__ void __launch_bounds__(kDrawWarps* kWarpColumns, kDrawBlocks)
    DrawStrips(const __grid_constant__ DrawLaunch launch) {
  const DrawingView& drawing = launch.drawings[blockIdx.z];
  if (blockIdx.y >= drawing.strip_count) return;
  const Strip strip = drawing.strips[blockIdx.y];
  const int top = static_cast<int>(threadIdx.y) * kWarpRows;
  const int left = static_cast<int>(blockIdx.x) * kWarpColumns;
  const Rect area = Intersection(
      strip.rect, {strip.rect.top + top, strip.rect.left + left, kWarpRows, kWarpColumns});
  if (area.height == 0) return;

  const auto thread = static_cast<int>(threadIdx.x);
  ThreadColumn own{area.top, area.left + thread, thread < area.width ? area.height : 0, {}};
  const auto carry = [&] { return drawing.carry + top * kStripColumns + left + thread; };
  if (strip.from_carry) {
    own.Load(carry(), kStripColumns);
  } else if (drawing.scene != nullptr) {
    WithPixelType(drawing.type, [&]<typename T>(T /*pixel*/) {
      const int64_t width = drawing.scene_width;
      own.Load(reinterpret_cast<const T*>(drawing.scene) + own.row * width + own.column, width);
    });
  }
  DrawLayers(drawing, strip, area, own);
  if (strip.to_carry) {
    own.Store(carry(), kStripColumns, [](double pixel) { return pixel; });
  } else if (CanvasType(drawing.type) == PixelType::kFloat64) {
    own.Finish<double>(drawing);
  } else {
    own.Finish<float>(drawing);
  }
}

}  // namespace

cudaError_t LoadDrawKernel() { return Preload(DrawStrips); }

cudaError_t LaunchDraw(const DrawLaunch& launch, cudaStream_t stream) {
  const LaunchShape shape{
      dim3(kStripColumns / kWarpColumns, launch.most_strips, launch.drawing_count),
      dim3(kWarpColumns, kDrawWarps)};
  return LaunchKernel(DrawStrips, shape, stream, launch);
}

}  // namespace reticle::gpu
