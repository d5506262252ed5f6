// The adjoint's kernels that use FMAs. A block has some pixels of a bin. Its warps take a chain
// each, and then the chains' sums are added in order.
#include "gpu/kernels/adjoint.cuh"

namespace reticle::gpu {
namespace {

// These constants are tuning, and change no result.
constexpr int kWeighThreads = 256;
constexpr int kChainWarps = 16;
constexpr int kOwnPixels = 4;
constexpr int kBlockPixels = kOwnPixels * kAccumulators;
constexpr int kSharedRows = 4;  // With more than one row, so many share each read of a reticle.
constexpr int kSparseWarps = 4;

__global__ void __launch_bounds__(kWeighThreads)
    WeighTerms(const __grid_constant__ WeighLaunch launch) {
  const uint32_t place = blockIdx.x * kWeighThreads + threadIdx.x;
  const ImageRegions& images = launch.images;
  const auto pixels = static_cast<uint32_t>(images.region.pixels());
  if (launch.clears && place / pixels < images.count)
    images.first[place / pixels * images.pitch + place % pixels] = 0;

  const uint32_t term = place / launch.weights.pitch;
  const uint32_t row = place % launch.weights.pitch;
  if (term >= launch.terms) return;
  const TermShare from =
      launch.shares != nullptr ? launch.shares[term] : TermShare{1, static_cast<int32_t>(term)};
  const StridedMatrix& samples = launch.samples;
  const std::byte* weight =
      samples.corner + row * samples.row_stride + from.sample * samples.column_stride;
  launch.weights.first[place] =
      row < images.count ? __dmul_rn(LoadAnyPixel(weight, samples.type), from.share) : 0;
}

template <Encoding kEncoding>
struct StoredTerms {
  static constexpr int kInFlight = 8;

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
  cudaError_t error = Preload(WeighTerms, AddSparseChains);
  for (const bool is_one_row : {false, true}) {
    if (error != cudaSuccess) break;
    error = Preload(DenseKernelFor<TurnedTerms>(is_one_row),
                    StoredKernelFor(Encoding::kFloats, is_one_row),
                    StoredKernelFor(Encoding::kBytes, is_one_row),
                    StoredKernelFor(Encoding::kBits, is_one_row));
  }
  return error;
}

cudaError_t LaunchWeighing(const WeighLaunch& launch, cudaStream_t stream) {
  const int64_t threads =
      std::max(int64_t{launch.terms} * launch.weights.pitch,
               launch.clears ? launch.images.count * launch.images.region.pixels() : 1);
  return LaunchKernel(WeighTerms, {dim3(CeilDiv(threads, kWeighThreads)), dim3(kWeighThreads)},
                      stream, launch);
}

cudaError_t LaunchAdjoint(const AdjointLaunch& launch, cudaStream_t stream) {
  static_assert(kWarpRows % kSharedRows == 0);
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
