// The kernels that make reticles from a template. A block resamples one tile into shared memory,
// and then either stores it in a set or sums it against a scene, with a warp for each window.

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kAngleWarps = 4;
// In one step a warp resamples this many columns of all the tile's rows. At any angle those lie on
// a few cache lines of the template, where 32 pixels in a row may lie on 32.
constexpr int kStepColumns = kAccumulators / kTileRows;
constexpr int kResampledColumns = kTileColumns / kAngleWarps;
// How many steps are under way together, and how many blocks must fit a multiprocessor.
template <Interpolation kMethod>
constexpr int kStepsInFlight = kMethod == Interpolation::kBicubic ? 1 : 4;
template <typename T>
constexpr int kAngleBlocks = sizeof(T) == sizeof(double) ? 5 : 8;

// The padding puts each pixel of a step in a bank of its own.
using TilePixels = float[kTileRows][kTileColumns + kStepColumns];

// The whole block must call this, and synchronise before it reads `pixels`. Pixels past the
// reticle's edges are finite.
template <Interpolation kMethod>
__device__ void ResampleTile(const Resampler& resampler, Tile tile, TilePixels& pixels) {
  constexpr int kInFlight = kStepsInFlight<kMethod>;
  const int row = tile.thread / kStepColumns;
  const int first = static_cast<int>(threadIdx.y) * kResampledColumns + tile.thread % kStepColumns;
#pragma unroll 1
  for (int column = first; column < first + kResampledColumns; column += kInFlight * kStepColumns) {
    float run[kInFlight] = {};
    if (row < tile.rows && column < tile.columns) {
      resampler.Pixels<kMethod, kInFlight, kStepColumns>(tile.top + row, tile.left + column, run);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) pixels[row][column + i * kStepColumns] = run[i];
  }
}

template <Interpolation kMethod, typename T>
__global__ void __launch_bounds__(kAngleWarps* kAccumulators, kAngleBlocks<T>)
    SumAngleTiles(const AngleSample* __restrict__ samples) {
  __shared__ TilePixels pixels;
  LetNextKernelStart();
  const Resampler resampler = samples[blockIdx.y].resampler;
  const Tile tile(resampler.reticle(), TilesAcross(resampler.reticle()), blockIdx.x);
  ResampleTile<kMethod>(resampler, tile, pixels);
  __syncthreads();
  static_assert(AngleSample::kMostWindows <= kAngleWarps);
  if (threadIdx.y >= samples[blockIdx.y].window_count) return;

  const Window window = samples[blockIdx.y].windows[threadIdx.y];
  const ThreadPixels<T> scene = ReadScene<T>(window, tile);
  double own = 0;
#pragma unroll
  for (int i = 0; i < kThreadPixels; ++i) {
    const float pixel = pixels[i / kRunsPerRow][i % kRunsPerRow * kAccumulators + tile.thread];
    own = AddProduct<kMayHide<T>>(pixel, scene.pixels[i], own);
  }
  const double sum = FoldWarp(own);
  if (tile.thread == 0) window.sums[blockIdx.x] = sum;
}

// A band is a row of tiles. Bands are numbered through the whole set, as rows are.
__host__ __device__ int64_t BandOf(int64_t row, Shape reticle) {
  return row / reticle.height * CeilDiv(reticle.height, kTileRows) +
         row % reticle.height / kTileRows;
}

template <Interpolation kMethod>
__global__ void __launch_bounds__(kAngleWarps* kAccumulators, kAngleBlocks<float>)
    RenderTiles(const RenderLaunch launch, uint32_t first_band) {
  __shared__ TilePixels pixels;
  const Shape reticle = launch.resampling.reticle;
  const auto bands = static_cast<uint32_t>(CeilDiv(reticle.height, kTileRows));
  const uint32_t band = first_band + blockIdx.x;
  const auto index = static_cast<int32_t>(band / bands);
  const Tile tile(reticle, gridDim.y, band % bands * gridDim.y + blockIdx.y);
  ResampleTile<kMethod>(Resampler(launch.resampling, AngleOf(index, launch.count)), tile, pixels);
  __syncthreads();

  static_assert(kAngleWarps * kAccumulators == kTileColumns);
  const int column = static_cast<int>(threadIdx.y) * kAccumulators + tile.thread;
  if (column >= tile.columns) return;
#pragma unroll
  for (int i = 0; i < kTileRows; ++i) {
    const int64_t row = int64_t{index} * reticle.height + tile.top + i;
    if (i < tile.rows && row >= launch.first_row && row < launch.end_row) {
      launch.set[row * reticle.width + tile.left + column] = pixels[i][column];
    }
  }
}

LaunchShape Grid(int64_t x, int64_t y) { return {dim3(x, y), dim3(kAccumulators, kAngleWarps)}; }

auto RenderKernel(Interpolation method) {
  return WithMethod(method, [](auto known) { return &RenderTiles<decltype(known)::value>; });
}

template <typename T>
auto AngleKernelFor(Interpolation method) {
  return WithMethod(method, [](auto known) { return &SumAngleTiles<decltype(known)::value, T>; });
}

}  // namespace

cudaError_t LoadTemplateKernels() {
  for (const Interpolation method : kInterpolations) {
    const cudaError_t error = ForEachPixelType([&]<typename T>(T /*pixel*/) {
      return Preload(RenderKernel(method), AngleKernelFor<T>(method));
    });
    if (error != cudaSuccess) return error;
  }
  return cudaSuccess;
}

cudaError_t LaunchAngleScan(const AngleLaunch& launch, cudaStream_t stream) {
  const LaunchShape shape = Grid(TileCount(launch.reticle), launch.sample_count);
  return WithPixelType(launch.type, [&]<typename T>(T /*pixel*/) {
    return LaunchKernel(AngleKernelFor<T>(launch.method), shape, stream, launch.samples);
  });
}

cudaError_t LaunchRender(const RenderLaunch& launch, cudaStream_t stream) {
  const Shape reticle = launch.resampling.reticle;
  const int64_t first_band = BandOf(launch.first_row, reticle);
  const LaunchShape shape =
      Grid(BandOf(launch.end_row - 1, reticle) + 1 - first_band, TilesAcross(reticle));
  return LaunchKernel(RenderKernel(MethodOf(launch.resampling)), shape, stream, launch,
                      static_cast<uint32_t>(first_band));
}

}  // namespace reticle::gpu
