// A matrix product on the float64 tensor cores, in the order of core/numerics/summation.h.
//
// One accumulator of a tile is a chain of 32 FMAs, and a tensor core's instruction adds its
// products in just that order. So each of the 32 accumulators is a matrix product of depth 32, and
// folding them is 31 additions of whole matrices. An accumulator reads every 32nd pixel, which no
// cache serves well, so the operands are first packed in the order in which they will be read.

#include "gpu/kernels/kernels.h"
#include "gpu/kernels/launch.cuh"
#include "gpu/kernels/product.cuh"
#include "gpu/kernels/tile.cuh"

namespace reticle::gpu {
namespace {

// In a tensor core's operands, thread 4g + r has run r of the frame or reticle g, of eight. With
// four such groups, it has these pixels of a row.
constexpr int kGroup = 8;
constexpr int kGroups = kPanel / kGroup;

template <typename T>
struct alignas(16) Quad {
  T of_group[kGroups];
};

// One tile of a panel of frames or reticles.
template <typename T>
struct PackedTile {
  Quad<T> at[kAccumulators][kTileRows][kAccumulators];  // By turn, row and thread.
};

// The accumulators take turns in the order of their reversed bits: 0, 16, 8, 24, 4 and so on. The
// fold then only ever adds the newest two sums.
__device__ int AccumulatorOf(int turn) { return static_cast<int>(__brev(turn) >> 27); }

// The type in which frames of T are packed, which holds them exactly.
template <typename T>
using Packed = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Where the packed tiles of a launch are: all the reticles' and then all the frames'.
__device__ PackedTile<float>* ReticleTile(const ProductLaunch& launch, int tile, int panel) {
  return reinterpret_cast<PackedTile<float>*>(launch.packed) + tile * launch.reticle_panels() +
         panel;
}

template <typename T>
__device__ PackedTile<T>* FrameTile(const ProductLaunch& launch, int tile, int panel) {
  return reinterpret_cast<PackedTile<T>*>(ReticleTile(launch, launch.tiles_at_once, 0)) +
         tile * launch.frame_panels() + panel;
}

// The whole block packs one row of a tile. `row_of(item)` gives that row of a frame or a reticle,
// as an array of Code, or null. `place_of(column)` gives a pixel's place in it, or a negative
// number. Where there is no pixel the code is 0. `decode` turns a code into this thread's pixel.
//
// The reads and the writes are both coalesced, and shared memory turns the one order into the
// other.
template <typename Code, typename T, typename RowOfItem, typename PlaceOf, typename Decode>
__device__ void PackRow(PackedTile<T>& tile, int row, void* shared, const RowOfItem& row_of,
                        const PlaceOf& place_of, const Decode& decode) {
  auto& turned = *static_cast<Quad<T>(*)[kAccumulators][kAccumulators + 1]>(shared);
  const Code* rows[kGroups];
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    rows[group] = reinterpret_cast<const Code*>(row_of(group * kGroup + threadIdx.y));
  }
  Code codes[kRunsPerRow][kGroups];
#pragma unroll
  for (int i = 0; i < kGroups * kRunsPerRow; ++i) {
    const int place = place_of(i % kRunsPerRow * kAccumulators + threadIdx.x);
    const Code* from = rows[i / kRunsPerRow];
    codes[i % kRunsPerRow][i / kRunsPerRow] =
        from != nullptr && place >= 0 ? __ldcs(from + place) : Code{0};
  }
  Quad<T> quads[kRunsPerRow];
#pragma unroll
  for (int i = 0; i < kGroups * kRunsPerRow; ++i) {
    quads[i % kRunsPerRow].of_group[i / kRunsPerRow] =
        decode(codes[i % kRunsPerRow][i / kRunsPerRow]);
  }
#pragma unroll
  for (int run = 0; run < kRunsPerRow; ++run) {
    turned[threadIdx.x][threadIdx.y * kRunsPerRow + run] = quads[run];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kAccumulators / kGroup; ++i) {
    const int turn = i * kGroup + threadIdx.y;
    tile.at[turn][row][threadIdx.x] = turned[AccumulatorOf(turn)][threadIdx.x];
  }
}

// A block for each row, panel and tile. Past an edge or a count, frames are packed as 0, and
// reticles as some finite value.
template <typename T>
__global__ void __launch_bounds__(kGroup* kAccumulators)
    PackTiles(const __grid_constant__ ProductLaunch launch, int first_tile) {
  __shared__ Quad<Packed<T>> shared[kAccumulators][kAccumulators + 1];
  const SetView& set = launch.set;
  const Tile tile(set.reticle, TilesAcross(set.reticle), first_tile + blockIdx.z);
  const int row = blockIdx.x;
  FollowEarlierKernel();
  if (const int panel = blockIdx.y; panel < launch.frame_panels()) {
    const Shape scene = launch.scene_shape;
    const int scene_row = launch.top + tile.top + row;
    const bool visible = row < tile.rows && scene_row >= 0 && scene_row < scene.height;
    const auto row_of = [&](int item) {
      const int frame = panel * kPanel + item;
      const auto* pixels =
          reinterpret_cast<const T*>(launch.frames[min(frame, launch.frame_count - 1)]);
      return visible && frame < launch.frame_count ? pixels + int64_t{scene_row} * scene.width
                                                   : nullptr;
    };
    const auto place_of = [&](int column) {
      const int scene_column = launch.left + tile.left + column;
      return column < tile.columns && scene_column < scene.width ? scene_column : -1;
    };
    // A tensor core multiplies even by 0, so what is not finite is left to LaunchProductRepair.
    bool has_nonfinite = false;
    const auto if_finite = [&](T pixel) {
      if constexpr (std::is_floating_point_v<T>) {
        has_nonfinite |= !isfinite(pixel);
        if (!isfinite(pixel)) return T{0};
      }
      return pixel;
    };
    PackRow<T>(*FrameTile<Packed<T>>(launch, blockIdx.z, panel), row, shared, row_of, place_of,
               if_finite);
    if constexpr (std::is_floating_point_v<T>) {
      has_nonfinite = __syncthreads_or(has_nonfinite) != 0;
      if (threadIdx.x + threadIdx.y == 0)
        NonfiniteRows(launch, first_tile + blockIdx.z, panel)[row] = has_nonfinite;
    }
    return;
  }

  const int panel = blockIdx.y - launch.frame_panels();
  PackedTile<float>& packed = *ReticleTile(launch, blockIdx.z, panel);
  const auto row_of = [&](int item) {
    const int sample = panel * kPanel + item;
    const std::byte* codes =
        RowOf(set, __ldg(launch.reticles + min(sample, launch.reticle_count - 1)), tile.top + row);
    return sample < launch.reticle_count && row < tile.rows ? codes : nullptr;
  };
  const auto place_of = [&](int column) { return column < tile.columns ? tile.left + column : -1; };
  if (set.encoding == Encoding::kFloats) {
    PackRow<float>(packed, row, shared, row_of, place_of, [](float pixel) { return pixel; });
  } else if (set.encoding == Encoding::kBytes) {
    PackRow<uint8_t>(packed, row, shared, row_of, place_of,
                     [&](uint8_t code) { return __ldg(set.values + code); });
  } else {
    const float clear = __ldg(set.values);
    const float marked = __ldg(set.values + 1);
    PackRow<uint32_t>(
        packed, row, shared, row_of, [&](int column) { return place_of(column) >> 5; },
        [&](uint32_t word) { return (word >> threadIdx.x & 1) != 0 ? marked : clear; });
  }
}

// Adds a row's four runs to two groups of frames under one group of reticles. Thread 4g + r has the
// sums of frame g under reticles 2r and 2r + 1.
__device__ void AddRow(double first_frames, double second_frames, double reticles, double2& first,
                       double2& second) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+d"(first.x), "+d"(first.y), "+d"(second.x), "+d"(second.y)
      : "d"(first_frames), "d"(second_frames), "d"(reticles));
#elif __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%4}, {%6}, {%0,%1};"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3}, {%5}, {%6}, {%2,%3};"
      : "+d"(first.x), "+d"(first.y), "+d"(second.x), "+d"(second.y)
      : "d"(first_frames), "d"(second_frames), "d"(reticles));
#endif
}

// One thread's part of a panel of frames under a panel of reticles, by the group of each.
struct Sums {
  double2 at[kGroups * kGroups];
};

__device__ void Add(double2& sum, double2 other) {
  sum = {__dadd_rn(sum.x, other.x), __dadd_rn(sum.y, other.y)};
}

// Tuning. None of it changes a result.
// A block is some panels of frames under one of reticles, which its warps share in the L1 cache.
constexpr int kProductWarps = 4;
// Operands are brought into the L2 cache some turns ahead, and into registers some rows ahead.
constexpr int kTurnsAhead = 2;
template <typename T>
constexpr int kRowsAhead = sizeof(T) == sizeof(double) ? 4 : 8;

// Sums of 2, 4 and 8 accumulators wait for their partners in shared memory. That of 16 finds no
// room there, and waits where the tile's sum will go.
constexpr int kWaitingSums = 3;
using Waiting = double2[kProductWarps][kWaitingSums][kGroups * kGroups][kAccumulators];

template <typename T>
__device__ void PrefetchTurn(const PackedTile<T>& tile, int turn) {
  const auto* lines = reinterpret_cast<const std::byte*>(tile.at[turn % kAccumulators]);
  constexpr int kTurnBytes = sizeof(tile.at[0]);
  constexpr int kLine = 128;
#pragma unroll
  for (int first = 0; first < kTurnBytes; first += kAccumulators * kLine) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(lines + first + threadIdx.x * kLine));
  }
}

// One warp's way through a tile of a panel of frames and of a panel of reticles.
template <typename T>
class Operands {
 public:
  __device__ Operands(const PackedTile<T>& frames, const PackedTile<float>& reticles)
      : frames_(frames), reticles_(reticles) {
#pragma unroll
    for (int row = 0; row < kAhead; ++row) Fetch(0, row);
  }

  // The sums of one accumulator. Call it for each turn, in order.
  __device__ __forceinline__ Sums Accumulate(int turn) {
    PrefetchTurn(frames_, turn + kTurnsAhead);
    PrefetchTurn(reticles_, turn + kTurnsAhead);
    Sums sums = {};
#pragma unroll
    for (int row = 0; row < kTileRows; ++row) {
      double frames[kGroups];
      double reticles[kGroups];
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        frames[group] = next_frames_[row % kAhead].of_group[group];
        reticles[group] = next_reticles_[row % kAhead].of_group[group];
      }
      Fetch(turn + (row + kAhead) / kTileRows, (row + kAhead) % kTileRows);
#pragma unroll
      for (int i = 0; i < kGroups * kGroups / 2; ++i) {
        const int frame = i % 2 * 2;
        const int reticle = i / 2;
        AddRow(frames[frame], frames[frame + 1], reticles[reticle],
               sums.at[frame * kGroups + reticle], sums.at[(frame + 1) * kGroups + reticle]);
      }
    }
    return sums;
  }

 private:
  static constexpr int kAhead = kRowsAhead<T>;

  __device__ void Fetch(int turn, int row) {
    next_frames_[row % kAhead] = frames_.at[turn % kAccumulators][row][threadIdx.x];
    next_reticles_[row % kAhead] = reticles_.at[turn % kAccumulators][row][threadIdx.x];
  }

  const PackedTile<T>& frames_;
  const PackedTile<float>& reticles_;
  Quad<T> next_frames_[kAhead];
  Quad<float> next_reticles_[kAhead];
};

// A warp for each panel of frames, panel of reticles and tile. No thread reads what another wrote.
template <typename T>
__global__ void __launch_bounds__(kProductWarps* kAccumulators, 2)
    MultiplyTiles(const __grid_constant__ ProductLaunch launch, int first_tile) {
  extern __shared__ double2 shared[];
  auto& waiting = reinterpret_cast<Waiting&>(shared)[threadIdx.y];
  const int reticle_panel = blockIdx.x;
  const int frame_panel = blockIdx.y * kProductWarps + threadIdx.y;
  FollowEarlierKernel();
  if (frame_panel >= launch.frame_panels()) return;
  const int pitch = launch.reticle_panels() * kPanel;
  double* const corner =
      TileSumOf(launch, first_tile + blockIdx.z, frame_panel * kPanel + threadIdx.x / kRunsPerRow,
                reticle_panel * kPanel + threadIdx.x % kRunsPerRow * 2);
  const auto result = [&](int i) -> double2& {
    return *reinterpret_cast<double2*>(corner + i / kGroups * kGroup * pitch +
                                       i % kGroups * kGroup);
  };

  Operands<T> operands(*FrameTile<T>(launch, blockIdx.z, frame_panel),
                       *ReticleTile(launch, blockIdx.z, reticle_panel));
#pragma unroll 1
  for (int pair = 0; pair < kAccumulators / 2; ++pair) {
    const Sums first = operands.Accumulate(2 * pair);
    Sums sums = operands.Accumulate(2 * pair + 1);
    const auto each = [&](const auto& use) {
#pragma unroll
      for (int i = 0; i < kGroups * kGroups; ++i) use(sums.at[i], i);
    };
    each([&](double2& sum, int i) { Add(sum, first.at[i]); });
    int level = 0;
#pragma unroll 1
    for (; level < kWaitingSums && (pair >> level & 1) != 0; ++level) {
      each([&](double2& sum, int i) { Add(sum, waiting[level][i][threadIdx.x]); });
    }
    if (level < kWaitingSums) {
      each([&](double2& sum, int i) { waiting[level][i][threadIdx.x] = sum; });
      continue;
    }
    if (pair >> level != 0) each([&](double2& sum, int i) { Add(sum, result(i)); });
    each([&](double2& sum, int i) { result(i) = sum; });
  }
}

// Deals `count` numbers that are `stride` apart.
__device__ double Deal(const double* numbers, int count, int64_t stride) {
  double accumulators[kAccumulators] = {};
#pragma unroll 1
  for (int first = 0; first < count; first += kAccumulators) {
    // All the loads are under way before any is waited for.
    double loaded[kAccumulators];
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) {
      loaded[i] = __ldcg(numbers + min(first + i, count - 1) * stride);
    }
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) {
      accumulators[i] = __dadd_rn(accumulators[i], first + i < count ? loaded[i] : 0.0);
    }
  }
#pragma unroll
  for (int from = kAccumulators - 1; from > 0; --from) {
    double& sum = accumulators[from - (1 << (31 - __clz(from)))];  // Without its highest bit.
    sum = __dadd_rn(sum, accumulators[from]);
  }
  return accumulators[0];
}

constexpr int kFoldThreads = 64;

// A thread for each radiance. It leaves each block's sum in place of the sum of its first tile.
__global__ void __launch_bounds__(kFoldThreads, 4)
    FoldProduct(const __grid_constant__ ProductLaunch launch) {
  const int radiance = blockIdx.x * kFoldThreads + threadIdx.x;
  FollowEarlierKernel();
  if (radiance >= launch.frame_count * launch.reticle_count) return;
  const int64_t pitch = launch.reticle_panels() * kPanel;
  const int64_t plane = pitch * launch.frame_panels() * kPanel;
  double* sums =
      launch.tile_sums + radiance / launch.reticle_count * pitch + radiance % launch.reticle_count;
  const int tiles = TileCount(launch.set.reticle);
  const int blocks = BlockCount(launch.set.reticle);
  double sum = 0;
  // One more round deals the blocks, if there are several.
#pragma unroll 1
  for (int block = 0; block < (blocks > 1 ? blocks + 1 : 1); ++block) {
    const bool last = block == blocks;
    double* const first = last ? sums : sums + block * kTilesPerBlock * plane;
    sum = Deal(first, last ? blocks : min(kTilesPerBlock, tiles - block * kTilesPerBlock),
               last ? kTilesPerBlock * plane : plane);
    if (blocks > 1) *first = sum;
  }
  launch.radiances[radiance] = isnan(sum) ? __longlong_as_double(kCanonicalNanBits) : sum;
}

// A number with random bits, and an exponent up to 15 above `least_exponent`.
__device__ double Arbitrary(uint64_t seed, int least_exponent) {
  for (int round = 0; round < 2; ++round) seed = (seed ^ seed >> 29) * 0x9E3779B97F4A7C15 + 1;
  return ldexp(static_cast<double>(static_cast<int64_t>(seed) >> 11),
               least_exponent - 52 + static_cast<int>(seed >> 5 & 15));
}

// NVIDIA does not document the order in which a tensor core adds. This compares it with chains of
// FMAs, at three scales, the last of which gives denormal sums.
__global__ void CountWrongChains(unsigned* wrong) {
  const int scale = static_cast<int>(blockIdx.x % 3) * -525;
  const auto frame = [&](int item, int step) {
    return Arbitrary(blockIdx.x << 16 | item << 8 | step, scale / 2);
  };
  const auto reticle = [&](int item, int step) { return frame(2 * kGroup + item, step); };
  const int item = threadIdx.x / kRunsPerRow;
  const int run = threadIdx.x % kRunsPerRow;
  double2 sums[2] = {};
#pragma unroll 1
  for (int step = run; step < kThreadPixels; step += kRunsPerRow) {
    AddRow(frame(item, step), frame(kGroup + item, step), reticle(item, step), sums[0], sums[1]);
  }
#pragma unroll 1
  for (int i = 0; i < 4; ++i) {
    double chain = 0;
#pragma unroll 1
    for (int step = 0; step < kThreadPixels; ++step) {
      chain = __fma_rn(reticle(2 * run + i % 2, step), frame(i / 2 * kGroup + item, step), chain);
    }
    if (chain != (i % 2 == 0 ? sums[i / 2].x : sums[i / 2].y)) atomicAdd(wrong, 1);
  }
}

}  // namespace

cudaError_t LoadProductKernels() {
  cudaFuncAttributes attributes{};
  cudaError_t error = cudaFuncGetAttributes(&attributes, FoldProduct);
  if (error == cudaSuccess) error = LoadProductRepairKernels();
  for (const PixelType type : kPixelTypes) {
    WithPixelType(type, [&]<typename T>(T /*pixel*/) {
      if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, PackTiles<T>);
      if (error != cudaSuccess) return;
      error = cudaFuncSetAttribute(MultiplyTiles<Packed<T>>,
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Waiting));
    });
  }
  return error;
}

cudaError_t LaunchChainCheck(unsigned* wrong, cudaStream_t stream) {
  constexpr int kWarps = 96;
  return LaunchWarps(CountWrongChains, kWarps, 1, stream, wrong);
}

cudaError_t LaunchProduct(const ProductLaunch& launch, cudaStream_t stream) {
  const int tiles = TileCount(launch.set.reticle);
  cudaError_t error = cudaSuccess;
  // The first kernel waits in the usual way, since a copy comes before it.
  bool starts_early = false;
  const auto queue = [&](auto* kernel, dim3 grid, dim3 block, size_t shared, auto... arguments) {
    if (error == cudaSuccess) {
      error =
          LaunchKernel(kernel, {grid, block, shared, starts_early}, stream, launch, arguments...);
    }
    starts_early = launch.starts_early;
  };
  WithPixelType(launch.type, [&]<typename T>(T /*pixel*/) {
    for (int first = 0; first < tiles; first += launch.tiles_at_once) {
      const int count = std::min(launch.tiles_at_once, tiles - first);
      queue(PackTiles<T>, dim3(kTileRows, launch.frame_panels() + launch.reticle_panels(), count),
            dim3(kAccumulators, kGroup), 0, first);
      queue(MultiplyTiles<Packed<T>>,
            dim3(launch.reticle_panels(), CeilDiv(launch.frame_panels(), kProductWarps), count),
            dim3(kAccumulators, kProductWarps), sizeof(Waiting), first);
    }
    if (kMayHide<T> && error == cudaSuccess) error = LaunchProductRepair(launch, stream);
  });
  queue(FoldProduct, CeilDiv(int64_t{launch.frame_count} * launch.reticle_count, kFoldThreads),
        kFoldThreads, 0);
  return error;
}

}  // namespace reticle::gpu
