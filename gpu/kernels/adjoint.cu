// The adjoint's kernels for terms at any offsets. A block has some pixels of a bin. Its warps take
// a chain each, and then the chains' sums are added in order.
#include "gpu/kernels/adjoint.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kWeighThreads = 256;
constexpr int kChainWarps = 16;
constexpr int kOwnPixels = 4;
constexpr int kBlockPixels = kOwnPixels * kAccumulators;
constexpr int kSparseWarps = 4;

__global__ void __launch_bounds__(kWeighThreads) ClearImages(const ImageRegions images) {
  const uint32_t pixel = blockIdx.x * kWeighThreads + threadIdx.x;
  if (pixel < images.region.pixels()) images.first[blockIdx.y * images.pitch + pixel] = 0;
}

__global__ void __launch_bounds__(kWeighThreads)
    WeighTerms(const SampleWeights from, int rows, const TermWeights to) {
  const auto place = static_cast<int>(blockIdx.x * kWeighThreads + threadIdx.x);
  if (place / to.pitch >= from.terms) return;
  to.first[place] =
      place % to.pitch < rows ? WeightOf(from, place % to.pitch, place / to.pitch) : 0;
}

__device__ inline TermUse LoadUse(const TermUse* use) {
  const int4 words = __ldg(reinterpret_cast<const int4*>(use));
  return {words.x, words.y, static_cast<uint32_t>(words.z), words.w};
}

// The pixel of a stored reticle that lies over the scene's, or 0 if none does.
template <Encoding kEncoding>
__device__ float PixelOver(const SetView& set, const TermUse& use, ScenePixel at) {
  const uint32_t y = at.row - use.top;
  const uint32_t x = at.column - use.left;
  const bool inside = y < set.reticle.height && x < set.reticle.width;
  const auto pitch = static_cast<uint32_t>(RowBytes(kEncoding, set.reticle.width));
  const std::byte* reticle = set.pixels + use.source * (uint64_t{pitch} * set.reticle.height);
  const std::byte* row = reticle + uint64_t{y} * pitch;
  if constexpr (kEncoding == Encoding::kFloats) {
    return inside ? __ldg(reinterpret_cast<const float*>(row) + x) : 0;
  } else if constexpr (kEncoding == Encoding::kBytes) {
    return inside ? __ldg(set.values + __ldg(reinterpret_cast<const uint8_t*>(row) + x)) : 0;
  } else {
    const uint32_t word = inside ? __ldg(reinterpret_cast<const uint32_t*>(row) + x / 32) : 0;
    const float clear = __ldg(set.values);
    const float marked = __ldg(set.values + 1);
    return !inside ? 0 : (word >> x % 32 & 1) != 0 ? marked : clear;
  }
}

template <Encoding kEncoding>
struct StoredTerms {
  static constexpr int kInFlight = 4;

  __device__ static float Pixel(const AdjointLaunch& launch, const TermUse& use, ScenePixel at) {
    return PixelOver<kEncoding>(launch.set, use, at);
  }
};

// It is not inlined, so that one kernel serves every method.
__device__ __noinline__ float TurnPixel(const Resampler* resampler, Interpolation method, int row,
                                        int column) {
  float pixel[1];
  WithMethod(method, [&](auto known) {
    resampler->template Pixels<decltype(known)::value>(row, column, pixel);
  });
  return pixel[0];
}

struct TurnedTerms {
  static constexpr int kInFlight = 1;

  __device__ static float Pixel(const AdjointLaunch& launch, const TermUse& use, ScenePixel at) {
    const Rect pixel{at.row - use.top, at.column - use.left, 1, 1};
    if (!Contains(launch.set.reticle, pixel)) return 0;
    return TurnPixel(launch.resamplers + use.term, launch.method, pixel.top, pixel.left);
  }
};

template <typename Terms, int kRows>
__global__ void __launch_bounds__(kChainWarps* kAccumulators, 1)
    AddDenseChains(const __grid_constant__ AdjointLaunch launch, uint32_t blocks_per_bin) {
  __shared__ double chains[kChainWarps][kBlockPixels];
  const Bin bin = launch.bins[blockIdx.x / blocks_per_bin];
  const uint32_t first_pixel = blockIdx.x % blocks_per_bin * kBlockPixels;
  if (first_pixel >= bin.rect.pixels()) return;
  const int first_row = static_cast<int>(blockIdx.y) * kRows;
  ScenePixel own[kOwnPixels];
#pragma unroll
  for (int i = 0; i < kOwnPixels; ++i)
    own[i] = ScenePixel::In(bin.rect, first_pixel + i * kAccumulators + threadIdx.x);
  // The block's first threads each add the chains' sums to one of its pixels.
  const uint32_t thread = threadIdx.y * kAccumulators + threadIdx.x;
  const ScenePixel added = ScenePixel::In(bin.rect, first_pixel + thread);

  for (uint32_t round = 0; round < bin.chains; round += kChainWarps) {
    const uint32_t count = min(bin.chains - round, kChainWarps);
    const uint32_t* start = launch.starts + bin.first_chain + round + threadIdx.y;
    const uint32_t end = threadIdx.y < count ? start[1] : 0;
    double sums[kRows][kOwnPixels] = {};
    for (uint32_t next = threadIdx.y < count ? start[0] : 0; next < end; next += Terms::kInFlight) {
      // All the loads are made before the first is waited for. Past the end of the chain, its last
      // use is read again, and not added.
      float pixels[Terms::kInFlight][kOwnPixels];
      int terms[Terms::kInFlight];
#pragma unroll
      for (int k = 0; k < Terms::kInFlight; ++k) {
        const TermUse use = LoadUse(launch.uses + min(next + k, end - 1));
        terms[k] = use.term;
#pragma unroll
        for (int i = 0; i < kOwnPixels; ++i) pixels[k][i] = Terms::Pixel(launch, use, own[i]);
      }
#pragma unroll
      for (int k = 0; k < Terms::kInFlight; ++k) {
        const double* weights = launch.weights.first + terms[k] * launch.weights.pitch + first_row;
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
          const double weight = next + k < end ? __ldg(weights + row) : 0;
#pragma unroll
          for (int i = 0; i < kOwnPixels; ++i)
            sums[row][i] = __fma_rn(pixels[k][i], weight, sums[row][i]);
        }
      }
    }
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int i = 0; i < kOwnPixels; ++i)
        chains[threadIdx.y][i * kAccumulators + threadIdx.x] = sums[row][i];
      __syncthreads();
      if (thread < kBlockPixels && added.exists() && first_row + row < launch.images.count) {
        double* const pixel = added.Of(launch.images, first_row + row);
        double sum = *pixel;
#pragma unroll 1
        for (uint32_t chain = 0; chain < count; ++chain) sum = AddChain(sum, chains[chain][thread]);
        *pixel = sum;
      }
      __syncthreads();
    }
  }
}

// Adds some uses to a warp's sums over a bin. No two entries of one use are at the same pixel, so
// the threads share those.
__device__ void AddEntries(const AdjointLaunch& launch, Rect bin, uint32_t first, uint32_t end,
                           double* sums) {
  for (; first < end; first += kAccumulators) {
    // Each thread fetches what one use needs, so that they do not wait for memory in turn.
    const TermUse own = LoadUse(launch.uses + min(first + threadIdx.x, end - 1));
    const SparseTile own_tile = launch.tiles[own.source];
    const double own_weight = launch.weights.first[own.term * launch.weights.pitch + blockIdx.y];
    PrefetchLine(reinterpret_cast<const std::byte*>(launch.entries + own_tile.first_entry));
    for (uint32_t k = 0; k < min(end - first, kAccumulators); ++k) {
      const int top = __shfl_sync(kWholeWarp, own.top, k) - bin.top;
      const int left = __shfl_sync(kWholeWarp, own.left, k) - bin.left;
      const double weight = __shfl_sync(kWholeWarp, own_weight, k);
      const SparseEntry* entries =
          launch.entries + __shfl_sync(kWholeWarp, own_tile.first_entry, k);
      const uint32_t count = __shfl_sync(kWholeWarp, uint32_t{own_tile.entries}, k);
      for (uint32_t i = threadIdx.x; i < count; i += kAccumulators) {
        const SparseEntry entry = entries[i];
        const uint32_t y = top + entry.pixel / kTileColumns;
        const uint32_t x = left + entry.pixel % kTileColumns;
        if (y >= kTileRows || x >= kTileColumns) continue;
        double& sum = sums[y * kTileColumns + x];
        sum = __fma_rn(entry.value, weight, sum);
      }
      __syncwarp();
    }
  }
}

// A block has a bin of one image, and each of its threads a column of that.
__global__ void __launch_bounds__(kSparseWarps* kAccumulators)
    AddSparseChains(const __grid_constant__ AdjointLaunch launch) {
  static_assert(kSparseWarps * kAccumulators == kTileColumns);
  __shared__ double chains[kSparseWarps][kTilePixels];
  const Bin bin = launch.bins[blockIdx.x];
  const int column = static_cast<int>(threadIdx.y * kAccumulators + threadIdx.x);
  for (uint32_t round = 0; round < bin.chains; round += kSparseWarps) {
    const uint32_t count = min(bin.chains - round, kSparseWarps);
    if (threadIdx.y < count) {
      for (uint32_t i = threadIdx.x; i < kTilePixels; i += kAccumulators)
        chains[threadIdx.y][i] = 0;
      __syncwarp();
      const uint32_t* start = launch.starts + bin.first_chain + round + threadIdx.y;
      AddEntries(launch, bin.rect, start[0], start[1], chains[threadIdx.y]);
    }
    __syncthreads();
    for (int row = 0; row < bin.rect.height && column < bin.rect.width; ++row) {
      double* const pixel =
          ScenePixel{bin.rect.top + row, bin.rect.left + column}.Of(launch.images, blockIdx.y);
      double sum = *pixel;
      for (uint32_t chain = 0; chain < count; ++chain)
        sum = AddChain(sum, chains[chain][row * kTileColumns + column]);
      *pixel = sum;
    }
    __syncthreads();
  }
}

template <typename Terms>
auto DenseKernelFor(bool is_one_row) {
  return is_one_row ? AddDenseChains<Terms, 1> : AddDenseChains<Terms, kSharedRows>;
}

auto StoredKernelFor(Encoding encoding, bool is_one_row) {
  return WithEncoding(encoding, [&](auto known) {
    return DenseKernelFor<StoredTerms<decltype(known)::value>>(is_one_row);
  });
}

}  // namespace

cudaError_t LoadAdjointKernels() {
  cudaError_t error = Preload(ClearImages, WeighTerms, AddSparseChains);
  for (const bool is_one_row : {false, true}) {
    if (error != cudaSuccess) break;
    error = Preload(DenseKernelFor<TurnedTerms>(is_one_row),
                    StoredKernelFor(Encoding::kFloats, is_one_row),
                    StoredKernelFor(Encoding::kBytes, is_one_row),
                    StoredKernelFor(Encoding::kBits, is_one_row));
  }
  return error;
}

cudaError_t LaunchClear(const ImageRegions& images, cudaStream_t stream) {
  const dim3 grid(CeilDiv(images.region.pixels(), kWeighThreads), images.count);
  return LaunchKernel(ClearImages, {grid, dim3(kWeighThreads)}, stream, images);
}

cudaError_t LaunchWeighing(const SampleWeights& from, int32_t rows, const TermWeights& to,
                           cudaStream_t stream) {
  const dim3 grid(CeilDiv(int64_t{from.terms} * to.pitch, kWeighThreads));
  return LaunchKernel(WeighTerms, {grid, dim3(kWeighThreads)}, stream, from, rows, to);
}

cudaError_t LaunchAdjoint(const AdjointLaunch& launch, cudaStream_t stream) {
  const int rows = launch.images.count;
  if (launch.entries != nullptr) {
    return LaunchKernel(AddSparseChains,
                        {dim3(launch.bin_count, rows), dim3(kAccumulators, kSparseWarps)}, stream,
                        launch);
  }
  const auto blocks_per_bin = static_cast<uint32_t>(CeilDiv(launch.most_bin_pixels, kBlockPixels));
  return LaunchKernel(launch.resamplers != nullptr
                          ? DenseKernelFor<TurnedTerms>(rows == 1)
                          : StoredKernelFor(launch.set.encoding, rows == 1),
                      {dim3(launch.bin_count * blocks_per_bin, CeilDiv(rows, kSharedRows)),
                       dim3(kAccumulators, kChainWarps)},
                      stream, launch, blocks_per_bin);
}

}  // namespace reticle::gpu
