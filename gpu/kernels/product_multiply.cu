// Multiplies a product's packed operands on the float64 tensor cores, and queues its other kernels.
//
// In the order of core/numerics/summation.h, one accumulator of a tile is a chain of 32 FMAs, and a
// tensor core adds in just that order. So each of the 32 accumulators is a matrix product of depth
// 32, called a pass, and folding them is 31 additions of whole matrices.

#include <algorithm>

#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

// One thread's part of a panel of frames under a panel of reticles, by the group of each.
struct PanelSums {
  double2 at[kGroups * kGroups];
};

__device__ void Add(double2& sum, double2 other) {
  sum = {__dadd_rn(sum.x, other.x), __dadd_rn(sum.y, other.y)};
}

// These constants are tuning, and change no result.
// A thread block multiplies this many panels of frames by one panel of reticles, which its warps
// share in the L1 cache.
constexpr int kProductWarps = 4;
// Reticles are brought into the L2 cache some passes ahead, where the frames mostly are already.
// Both are brought into registers some rows ahead.
constexpr int kPassesAhead = 2;
template <typename T>
constexpr int kRowsAhead = sizeof(T) == sizeof(double) ? 4 : 8;

// Sums of 2, 4 and 8 accumulators wait in shared memory for the fold to add them. The sum of 16
// does not fit there, and waits where the tile's sum will go.
constexpr int kWaitingLevels = 3;
using WaitingSums = double2[kProductWarps][kWaitingLevels][kGroups * kGroups][kAccumulators];

__device__ void PrefetchPass(const PackedTile<float>& tile, int pass) {
  constexpr int kLineBytes = 128;
  static_assert(sizeof(tile.at[0]) == kAccumulators * kLineBytes);
  PrefetchLine(reinterpret_cast<const std::byte*>(tile.at[pass % kAccumulators]) +
               threadIdx.x * kLineBytes);
}

// Reads one tile of a panel of frames and of a panel of reticles, for one warp.
template <typename T>
class Operands {
 public:
  __device__ Operands(const PackedTile<T>& frames, const PackedTile<float>& reticles)
      : frames_(frames), reticles_(reticles) {
#pragma unroll
    for (int row = 0; row < kFetchedRows; ++row) Fetch(0, row);
  }

  // Returns the sums of one accumulator. The passes must be asked for in order.
  __device__ __forceinline__ PanelSums Accumulate(int pass) {
    PrefetchPass(reticles_, pass + kPassesAhead);
    PanelSums sums = {};
#pragma unroll
    for (int top = 0; top < kTileRows; top += 2) {
      TwoRows frames[kGroups];
      TwoRows reticles[kGroups];
#pragma unroll
      for (int row = top; row < top + 2; ++row) {
#pragma unroll
        for (int group = 0; group < kGroups; ++group) {
          const auto in_row = [&](TwoRows& rows) -> double& {
            return row == top ? rows.x : rows.y;
          };
          in_row(frames[group]) = next_frames_[row % kFetchedRows].of_group[group];
          in_row(reticles[group]) = next_reticles_[row % kFetchedRows].of_group[group];
        }
        Fetch(pass + (row + kFetchedRows) / kTileRows, (row + kFetchedRows) % kTileRows);
      }
#pragma unroll
      for (int i = 0; i < kGroups * kGroups / 2; ++i) {
        const int frame = i % 2 * 2;
        const int reticle = i / 2;
        MmaRows(frames[frame], frames[frame + 1], reticles[reticle],
                sums.at[frame * kGroups + reticle], sums.at[(frame + 1) * kGroups + reticle]);
      }
    }
    return sums;
  }

 private:
  static constexpr int kFetchedRows = kRowsAhead<T>;

  __device__ void Fetch(int pass, int row) {
    next_frames_[row % kFetchedRows] = frames_.at[pass % kAccumulators][row][threadIdx.x];
    next_reticles_[row % kFetchedRows] = reticles_.at[pass % kAccumulators][row][threadIdx.x];
  }

  const PackedTile<T>& frames_;
  const PackedTile<float>& reticles_;
  GroupPixels<T> next_frames_[kFetchedRows];
  GroupPixels<float> next_reticles_[kFetchedRows];
};

// A warp has one tile of one panel of each operand. No thread reads what another wrote.
template <typename T>
__global__ void __launch_bounds__(kProductWarps* kAccumulators, 2)
    MultiplyTiles(const __grid_constant__ ProductLaunch launch, int first_tile) {
  extern __shared__ double2 shared[];
  auto& waiting = reinterpret_cast<WaitingSums&>(shared)[threadIdx.y];
  const int reticle_panel = blockIdx.x;
  const int frame_panel = blockIdx.y * kProductWarps + threadIdx.y;
  WaitForEarlierKernel();
  if (frame_panel >= launch.frame_panels()) return;
  const int pitch = launch.reticle_panels() * kPanel;
  double* const corner =
      TileSumOf(launch, first_tile + blockIdx.z, frame_panel * kPanel + threadIdx.x / kRunsPerRow,
                reticle_panel * kPanel + threadIdx.x % kRunsPerRow * 2);
  const auto result = [&](int i) -> double2& {
    return *reinterpret_cast<double2*>(corner + i / kGroups * kGroup * pitch +
                                       i % kGroups * kGroup);
  };

  const auto* packed_set = reinterpret_cast<const PackedTile<float>*>(launch.packed_set);
  Operands<T> operands(
      *FrameTile<T>(launch, blockIdx.z, frame_panel),
      packed_set != nullptr
          ? packed_set[(first_tile + blockIdx.z) * launch.set_panels + reticle_panel]
          : *ReticleTile(launch, blockIdx.z, reticle_panel));
#pragma unroll 1
  for (int pair = 0; pair < kAccumulators / 2; ++pair) {
    const PanelSums first = operands.Accumulate(2 * pair);
    PanelSums sums = operands.Accumulate(2 * pair + 1);
    const auto each = [&](const auto& use) {
#pragma unroll
      for (int i = 0; i < kGroups * kGroups; ++i) use(sums.at[i], i);
    };
    each([&](double2& sum, int i) { Add(sum, first.at[i]); });
    int level = 0;
#pragma unroll 1
    for (; level < kWaitingLevels && (pair >> level & 1) != 0; ++level) {
      each([&](double2& sum, int i) { Add(sum, waiting[level][i][threadIdx.x]); });
    }
    if (level < kWaitingLevels) {
      each([&](double2& sum, int i) { waiting[level][i][threadIdx.x] = sum; });
      continue;
    }
    if (pair >> level != 0) each([&](double2& sum, int i) { Add(sum, result(i)); });
    each([&](double2& sum, int i) { result(i) = sum; });
  }
}

}  // namespace

cudaError_t LoadFloat64Kernels() {
  cudaError_t error = LoadProductPackKernels();
  if (error == cudaSuccess) error = LoadProductRepairKernels();
  for (auto* kernel : {MultiplyTiles<float>, MultiplyTiles<double>}) {
    if (error != cudaSuccess) break;
    error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 sizeof(WaitingSums));
  }
  return error;
}

cudaError_t LaunchFloat64Product(const ProductLaunch& launch, cudaStream_t stream) {
  const int tiles = TileCount(launch.set.reticle);
  auto* const multiply = launch.packs_float64() ? MultiplyTiles<double> : MultiplyTiles<float>;
  cudaError_t error = cudaSuccess;
  // The tiles go a few at a time, since the scratch memory holds only so many once packed.
  for (int first = 0; first < tiles && error == cudaSuccess; first += launch.tiles_at_once) {
    const int count = std::min(launch.tiles_at_once, tiles - first);
    const LaunchShape shape{
        dim3(launch.reticle_panels(), CeilDiv(launch.frame_panels(), kProductWarps), count),
        dim3(kAccumulators, kProductWarps), sizeof(WaitingSums), launch.starts_early};
    error = LaunchProductPack(launch, first, count, stream);
    if (error == cudaSuccess) error = LaunchKernel(multiply, shape, stream, launch, first);
  }
  if (error == cudaSuccess && IsFloat(launch.type)) error = LaunchProductRepair(launch, stream);
  return error == cudaSuccess ? LaunchProductFold(launch, stream) : error;
}

}  // namespace reticle::gpu
