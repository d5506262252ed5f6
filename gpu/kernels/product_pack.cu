// Packs a product's frames and reticles in the order in which the tensor cores will read them. An
// accumulator reads every 32nd pixel, which no cache serves well. Packing also deals with types,
// encodings and edges, so the kernel that multiplies knows of none of them.

#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

// The accumulators have their passes in bit-reversed order: 0, 16, 8, 24, 4 and so on. The fold
// then only ever adds the newest two sums.
__device__ int AccumulatorOf(int pass) { return static_cast<int>(__brev(pass) >> 27); }

// The whole block packs one row of a tile. `row_of(item)` gives that row of a frame or a reticle,
// as an array of Code, or null. `place_of(item, column)` gives a pixel's place in it, or a negative
// number. Where there is no pixel the code is 0. `decode` turns a code into this thread's pixel.
// The row is transposed in shared memory, so that the reads and the writes are both coalesced.
template <typename Code, typename T, typename RowOfItem, typename PlaceOf, typename Decode>
__device__ void PackRow(PackedTile<T>& tile, int row, void* shared, const RowOfItem& row_of,
                        const PlaceOf& place_of, const Decode& decode) {
  auto& transposed = *static_cast<GroupPixels<T>(*)[kAccumulators][kAccumulators + 1]>(shared);
  const Code* rows[kGroups];
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    rows[group] = reinterpret_cast<const Code*>(row_of(group * kGroup + threadIdx.y));
  }
  Code codes[kRunsPerRow][kGroups];
#pragma unroll
  for (int i = 0; i < kGroups * kRunsPerRow; ++i) {
    const int place = place_of(i / kRunsPerRow * kGroup + threadIdx.y,
                               i % kRunsPerRow * kAccumulators + threadIdx.x);
    const Code* from = rows[i / kRunsPerRow];
    codes[i % kRunsPerRow][i / kRunsPerRow] =
        from != nullptr && place >= 0 ? __ldcs(from + place) : Code{0};
  }
  GroupPixels<T> runs[kRunsPerRow];
#pragma unroll
  for (int i = 0; i < kGroups * kRunsPerRow; ++i) {
    runs[i % kRunsPerRow].of_group[i / kRunsPerRow] =
        decode(codes[i % kRunsPerRow][i / kRunsPerRow]);
  }
#pragma unroll
  for (int run = 0; run < kRunsPerRow; ++run) {
    transposed[threadIdx.x][threadIdx.y * kRunsPerRow + run] = runs[run];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kAccumulators / kGroup; ++i) {
    const int pass = i * kGroup + threadIdx.y;
    tile.at[pass][row][threadIdx.x] = transposed[AccumulatorOf(pass)][threadIdx.x];
  }
}

// Packs one row of a tile of a panel of frames, whose pixels are of T.
template <typename Packed, typename T>
__device__ void PackFrames(const ProductLaunch& launch, Tile tile, int tile_index, void* shared) {
  const int row = blockIdx.x;
  const int panel = blockIdx.y;
  const Shape scene = launch.scene_shape;
  const auto frame_of = [&](int item) {
    return min(panel * kPanel + item, launch.frame_count - 1);
  };
  const auto row_of = [&](int item) {
    const int scene_row = launch.CornerOn(frame_of(item)).down + tile.top + row;
    const bool visible = row < tile.rows && scene_row >= 0 && scene_row < scene.height &&
                         panel * kPanel + item < launch.frame_count;
    const auto* pixels = reinterpret_cast<const T*>(launch.frames[frame_of(item)]);
    return visible ? pixels + int64_t{scene_row} * scene.width : nullptr;
  };
  const auto place_of = [&](int item, int column) {
    const int scene_column = launch.CornerOn(frame_of(item)).right + tile.left + column;
    return column < tile.columns && scene_column < scene.width ? scene_column : -1;
  };
  // A tensor core multiplies even by 0, so what is not finite is left to LaunchProductRepair.
  bool has_nonfinite = false;
  using Code = std::conditional_t<std::is_same_v<T, Float16>, uint16_t, T>;
  const auto if_finite = [&](Code code) -> Packed {
    const auto pixel = ValueOf(std::bit_cast<T>(code));
    if constexpr (kMayHide<T>) {
      has_nonfinite |= !isfinite(pixel);
      if (!isfinite(pixel)) return 0;
    }
    return pixel;
  };
  PackRow<Code>(*FrameTile<Packed>(launch, blockIdx.z, panel), row, shared, row_of, place_of,
                if_finite);
  if constexpr (kMayHide<T>) {
    has_nonfinite = __syncthreads_or(has_nonfinite) != 0;
    if (threadIdx.x + threadIdx.y == 0)
      NonfiniteRows(launch, tile_index, panel)[row] = has_nonfinite;
  }
}

// The grid has a block for each row, panel and tile. Past an edge or a count, frames are packed as
// 0, and reticles as some finite value. Frames are packed as `Packed`, which holds them exactly.
template <typename Packed>
__global__ void __launch_bounds__(kGroup* kAccumulators)
    PackTiles(const __grid_constant__ ProductLaunch launch, int first_tile) {
  __shared__ GroupPixels<Packed> shared[kAccumulators][kAccumulators + 1];
  const SetView& set = launch.set;
  const Tile tile(set.reticle, TilesAcross(set.reticle), first_tile + blockIdx.z);
  const int row = blockIdx.x;
  WaitForEarlierKernel();
  if (static_cast<int>(blockIdx.y) < launch.frame_panels()) {
    return WithStoredType(launch.type, [&]<typename T>(T /*pixel*/) {
      constexpr bool kFitsFloat = sizeof(T) < sizeof(float) || std::is_same_v<T, float>;
      if constexpr (kFitsFloat == std::is_same_v<Packed, float>)
        PackFrames<Packed, T>(launch, tile, first_tile + blockIdx.z, shared);
    });
  }

  const int panel = blockIdx.y - launch.frame_panels();
  PackedTile<float>& packed = *ReticleTile(launch, blockIdx.z, panel);
  const auto row_of = [&](int item) {
    const int sample = panel * kPanel + item;
    const std::byte* codes =
        RowOf(set, launch.reticles[min(sample, launch.reticle_count - 1)], tile.top + row);
    return sample < launch.reticle_count && row < tile.rows ? codes : nullptr;
  };
  const auto place_of = [&](int /*item*/, int column) {
    return column < tile.columns ? tile.left + column : -1;
  };
  if (set.encoding == Encoding::kFloats) {
    PackRow<float>(packed, row, shared, row_of, place_of, [](float pixel) { return pixel; });
  } else if (set.encoding == Encoding::kBytes) {
    PackRow<uint8_t>(packed, row, shared, row_of, place_of,
                     [&](uint8_t code) { return __ldg(set.values + code); });
  } else {
    const float clear = __ldg(set.values);
    const float marked = __ldg(set.values + 1);
    PackRow<uint32_t>(
        packed, row, shared, row_of,
        [&](int item, int column) { return place_of(item, column) >> 5; },
        [&](uint32_t word) { return (word >> threadIdx.x & 1) != 0 ? marked : clear; });
  }
}

}  // namespace

cudaError_t LoadProductPackKernels() { return Preload(PackTiles<float>, PackTiles<double>); }

cudaError_t LaunchProductPack(const ProductLaunch& launch, int first_tile, int tiles,
                              cudaStream_t stream) {
  // A product's first kernel cannot start early, since a copy may come before it.
  const LaunchShape shape{
      dim3(kTileRows, launch.frame_panels() + launch.reticle_panels_to_pack(), tiles),
      dim3(kAccumulators, kGroup), 0, first_tile > 0 && launch.starts_early};
  return LaunchKernel(launch.packs_float64() ? PackTiles<double> : PackTiles<float>, shape, stream,
                      launch, first_tile);
}

}  // namespace reticle::gpu
