// Repairs a product's tile sums. Packing made each pixel that is not finite 0, which is right only
// where the reticle hides that pixel. This kernel finds the other sums by comparing a bit for each
// pixel, and so costs little beside the product.

#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

constexpr int kRepairWarps = 8;
constexpr int kRepairSamples = 256;

// Returns a bit for each of a thread's pixels, which is set if the pixel passes `test`.
template <typename T, typename Test>
__device__ uint32_t BitsWhere(const ThreadPixels<T>& own, const Test& test) {
  uint32_t bits = 0;
#pragma unroll
  for (int i = 0; i < kThreadPixels; ++i) bits |= test(own.pixels[i]) ? 1U << i : 0;
  return bits;
}

// The grid has a block for each kRepairSamples reticles, panel of frames and tile.
template <typename T>
__global__ void __launch_bounds__(kRepairWarps* kAccumulators, 2)
    RepairTiles(const __grid_constant__ ProductLaunch launch) {
  __shared__ uint32_t nans[kPanel][kAccumulators];
  __shared__ uint32_t infinities[kPanel][kAccumulators];
  const int index = blockIdx.z;
  WaitForEarlierKernel();
  static_assert(kTileRows == sizeof(uint64_t));
  if (*reinterpret_cast<const uint64_t*>(NonfiniteRows(launch, index, blockIdx.y)) == 0) return;

  const Tile tile(launch.set.reticle, TilesAcross(launch.set.reticle), index);
  const int first_frame = blockIdx.y * kPanel;
  const int frames = min(kPanel, launch.frame_count - first_frame);
  const auto window_of = [&](int frame) {
    const Shift corner = launch.CornerOn(first_frame + frame);
    return Window{launch.frames[first_frame + frame], launch.scene_shape, corner.down,
                  corner.right};
  };
#pragma unroll 1
  for (int frame = threadIdx.y; frame < frames; frame += kRepairWarps) {
    const auto scene = ReadScene<T>(window_of(frame), tile);
    nans[frame][tile.thread] = BitsWhere(scene, [](auto pixel) { return isnan(pixel); });
    infinities[frame][tile.thread] = BitsWhere(scene, [](auto pixel) { return isinf(pixel); });
  }
  __syncthreads();

  const int end = min(static_cast<int>(blockIdx.x + 1) * kRepairSamples, launch.reticle_count);
#pragma unroll 1
  for (int sample = blockIdx.x * kRepairSamples + threadIdx.y; sample < end;
       sample += kRepairWarps) {
    const ThreadPixels<float> reticle = ReadReticle(launch.set, launch.reticles[sample], tile);
    const uint32_t open = BitsWhere(reticle, [](float pixel) { return pixel != 0; });
#pragma unroll 1
    for (int frame = 0; frame < frames; ++frame) {
      double sum = __longlong_as_double(kCanonicalNanBits);
      if (__any_sync(kWholeWarp, open & nans[frame][tile.thread]) == 0) {
        if (__any_sync(kWholeWarp, open & infinities[frame][tile.thread]) == 0) continue;
        // Infinities may cancel, or meet an overflow, so only the sum itself can tell.
        sum = SumTileHiding<T>(launch.set, launch.reticles[sample], window_of(frame), index);
      }
      if (tile.thread == 0) *TileSumOf(launch, index, first_frame + frame, sample) = sum;
    }
  }
}

}  // namespace

cudaError_t LoadProductRepairKernels() {
  return Preload(RepairTiles<Float16>, RepairTiles<float>, RepairTiles<double>);
}

cudaError_t LaunchProductRepair(const ProductLaunch& launch, cudaStream_t stream) {
  const LaunchShape shape{dim3(CeilDiv(launch.reticle_count, kRepairSamples), launch.frame_panels(),
                               TileCount(launch.set.reticle)),
                          dim3(kAccumulators, kRepairWarps), 0, launch.starts_early};
  auto* const repair = launch.type == PixelType::kFloat64   ? RepairTiles<double>
                       : launch.type == PixelType::kFloat32 ? RepairTiles<float>
                                                            : RepairTiles<Float16>;
  return LaunchKernel(repair, shape, stream, launch);
}

}  // namespace reticle::gpu
