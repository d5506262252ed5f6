// The adjoint's kernels for terms that share an offset, which make a matrix product. Each thread
// reads the same quad, which is four pixels of a row, from one reticle after another.
#include <cuda_pipeline_primitives.h>

#include "core/numerics/adjoint.h"
#include "gpu/kernels/adjoint.cuh"
#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

constexpr int kQuad = 4;
constexpr int kBlockQuads = kAccumulators;

// Quads begin at multiples of 4 in a reticle's row, and so may reach past the part at each side.
__host__ __device__ int QuadsAcross(Rect part) {
  return (part.left + part.width + kQuad - 1) / kQuad - part.left / kQuad;
}

// Starts a copy from global memory to shared.
template <typename T>
__device__ void CopyLater(const T* from, T* to) {
  __pipeline_memcpy_async(to, from, sizeof(T));
}

template <Encoding kEncoding>
class Quad {
 public:
  // A quad as it is loaded. Decoding waits for the load, and so is put off until it is needed.
  using Stored = std::conditional_t<kEncoding == Encoding::kFloats, float4, uint32_t>;

  // A quad past the end of the part reads its last row, and writes nothing.
  __device__ Quad(const AdjointProduct& launch, int place) : launch_(launch) {
    const Rect part = launch.part;
    const int width = launch.set.reticle.width;
    row_ = part.top + place / QuadsAcross(part);
    column_ = (part.left / kQuad + place % QuadsAcross(part)) * kQuad;
    const int64_t pitch = RowBytes(kEncoding, width);
    reticle_bytes_ = pitch * launch.set.reticle.height;
    first_ = launch.set.pixels + min(row_, part.top + part.height - 1) * pitch +
             (kEncoding == Encoding::kBits ? column_ / 32 * 4 : RowBytes(kEncoding, column_));
    last_ = min(kQuad, width - column_) - 1;
    if constexpr (kEncoding == Encoding::kBits) {
      clear_ = launch.set.values[0];
      marked_ = launch.set.values[1];
    }
  }

  // With kAligned, every row of the set begins at a multiple of a quad's size.
  template <bool kAligned>
  __device__ Stored Load(int32_t reticle) const {
    const std::byte* at = first_ + reticle * reticle_bytes_;
    if constexpr (kAligned || kEncoding == Encoding::kBits) {
      return __ldg(reinterpret_cast<const Stored*>(at));
    } else if constexpr (kEncoding == Encoding::kFloats) {
      const auto pixel = [&](int i) {
        return __ldg(reinterpret_cast<const float*>(at) + min(i, last_));
      };
      return {pixel(0), pixel(1), pixel(2), pixel(3)};
    } else {
      const auto code = [&](int i) -> uint32_t {
        return __ldg(reinterpret_cast<const uint8_t*>(at) + min(i, last_)) << 8 * i;
      };
      return code(0) | code(1) | code(2) | code(3);
    }
  }

  // The same into shared memory, where it can be read once the pipeline has been waited for.
  template <bool kAligned>
  __device__ void Copy(int32_t reticle, Stored& to) const {
    const std::byte* at = first_ + reticle * reticle_bytes_;
    if constexpr (kAligned || kEncoding == Encoding::kBits) {
      CopyLater(reinterpret_cast<const Stored*>(at), &to);
    } else if constexpr (kEncoding == Encoding::kFloats) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i)
        CopyLater(reinterpret_cast<const float*>(at) + min(i, last_), &to.x + i);
    } else {
      to = Load<kAligned>(reticle);
    }
  }

  __device__ double Decode(Stored stored, int i) const {
    if constexpr (kEncoding == Encoding::kFloats) {
      return i == 0 ? stored.x : i == 1 ? stored.y : i == 2 ? stored.z : stored.w;
    } else if constexpr (kEncoding == Encoding::kBytes) {
      return __ldg(launch_.set.values + (stored >> 8 * i & 0xFF));
    } else {
      return (stored >> column_ % 32 >> i & 1) != 0 ? marked_ : clear_;
    }
  }

  // Where pixel i lies in an image, or null if it is outside the part or there is no such image.
  __device__ double* PixelIn(int image, int i) const {
    const Rect part = launch_.part;
    const bool exists = image < launch_.images.count && row_ < part.top + part.height &&
                        static_cast<uint32_t>(column_ + i - part.left) < part.width;
    const ScenePixel pixel{launch_.top + row_, launch_.left + column_ + i};
    return exists ? pixel.Of(launch_.images, image) : nullptr;
  }

  __device__ double Before(const double* pixel) const {
    return launch_.adds && pixel != nullptr ? *pixel : 0;
  }

 private:
  const AdjointProduct& launch_;
  int row_;  // In the reticle.
  int column_;
  int last_;  // The last of its pixels that the reticle has.
  const std::byte* first_;
  int64_t reticle_bytes_;
  double clear_;
  double marked_;
};

// These constants are tuning, and change no result.
constexpr int kRowWarps = 16;
constexpr int kQuadsInFlight = 16;

// One row of weights. A block's warps take a chain each, and then their sums are added in order.
template <Encoding kEncoding, bool kAligned>
__global__ void __launch_bounds__(kRowWarps* kAccumulators, 1)
    MultiplyRow(const __grid_constant__ AdjointProduct launch) {
  // A warp's part has its chain's weights, and then its sums.
  __shared__ double chains[kRowWarps][kChainTerms];
  double* const own = chains[threadIdx.y];
  const Quad<kEncoding> quad(launch, static_cast<int>(blockIdx.x * kBlockQuads + threadIdx.x));
  // Each of the first warps adds up one pixel of every quad.
  double* const pixel =
      threadIdx.y < kQuad ? quad.PixelIn(0, static_cast<int>(threadIdx.y)) : nullptr;
  double total = quad.Before(pixel);

  const int terms = launch.weights.terms;
  for (int round = 0; round < terms; round += kRowWarps * kChainTerms) {
    const int first = round + static_cast<int>(threadIdx.y) * kChainTerms;
    const int count = min(terms - first, kChainTerms);
#pragma unroll 1
    for (int k = static_cast<int>(threadIdx.x); k < kChainTerms; k += kAccumulators)
      own[k] = k < count ? WeightOf(launch.weights, 0, first + k) : 0;
    __syncwarp();
    double sums[kQuad] = {};
    for (int next = 0; next < count; next += kQuadsInFlight) {
      // Past the last term, that is read again with no weight.
      typename Quad<kEncoding>::Stored stored[kQuadsInFlight];
#pragma unroll
      for (int k = 0; k < kQuadsInFlight; ++k)
        stored[k] = quad.template Load<kAligned>(launch.reticles[min(first + next + k, terms - 1)]);
#pragma unroll
      for (int k = 0; k < kQuadsInFlight; ++k) {
#pragma unroll
        for (int i = 0; i < kQuad; ++i)
          sums[i] = __fma_rn(quad.Decode(stored[k], i), own[next + k], sums[i]);
      }
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kQuad; ++i) own[i * kBlockQuads + threadIdx.x] = sums[i];
    __syncthreads();
#pragma unroll 1
    for (int chain = 0; pixel != nullptr && chain < kRowWarps; ++chain)
      total = AddChain(total, chains[chain][threadIdx.y * kBlockQuads + threadIdx.x]);
    __syncthreads();
  }
  if (pixel != nullptr) *pixel = total;
}

// The tensor cores add in the order of a chain of FMAs. A warp has 8 quads in kWarpRows images, and
// a step is the 8 terms of one MmaRows. Thread 4g + r gives terms r and r + 4 of each step, for
// quad g and for row g of each group of rows.
constexpr int kStepTerms = 2 * kRunsPerRow;
constexpr int kQuadWarps = kBlockQuads / kGroup;
constexpr int kWarpRows = kGroups * kGroup;

// These constants are tuning, and change no result. A block copies its operands to shared memory a
// stage at a time, some stages ahead.
constexpr int kStageSteps = 4;
constexpr int kStages = 3;
constexpr int kStageTerms = kStageSteps * kStepTerms;
constexpr int kBlockRowWarps = kProductRowStep / kWarpRows;
constexpr int kBlockWarps = kBlockRowWarps * kQuadWarps;
static_assert(kStageTerms == kProductTermStep && kChainTerms % kStageTerms == 0);

struct StageWeights {
  TwoRows at[kStageSteps][kBlockRowWarps][kGroups][kAccumulators];
};

template <Encoding kEncoding>
struct Stage {
  using Stored = typename Quad<kEncoding>::Stored;

  StageWeights weights;
  // The padding puts the four terms that a warp reads together in different banks.
  Stored quads[kStageTerms][kBlockQuads + 32 / sizeof(Stored)];
};

__host__ __device__ int StagesOf(const AdjointProduct& launch) {
  return (launch.weights.terms + kStageTerms - 1) / kStageTerms;
}

// Those of the block's rows.
__device__ StageWeights* PackedWeights(const AdjointProduct& launch) {
  return reinterpret_cast<StageWeights*>(launch.packed) + blockIdx.y * StagesOf(launch);
}

// A block packs one step.
__global__ void __launch_bounds__(kBlockRowWarps * kGroups * kAccumulators)
    PackWeights(const __grid_constant__ AdjointProduct launch) {
  const auto row = static_cast<int>(blockIdx.y * kProductRowStep + threadIdx.z * kWarpRows +
                                    threadIdx.y * kGroup + threadIdx.x / kRunsPerRow);
  const auto first = static_cast<int>(blockIdx.x * kStepTerms + threadIdx.x % kRunsPerRow);
  const auto weight = [&](int term) {
    return row < launch.images.count && term < launch.weights.terms
               ? WeightOf(launch.weights, row, term)
               : 0;
  };
  StageWeights& stage = PackedWeights(launch)[blockIdx.x / kStageSteps];
  stage.at[blockIdx.x % kStageSteps][threadIdx.z][threadIdx.y][threadIdx.x] = {
      weight(first), weight(first + kRunsPerRow)};
}

// The whole block starts to copy one step of a stage, with a term for each warp. Past the last term
// or stage, that is read again, and is not added.
template <bool kAligned, Encoding kEncoding>
__device__ void CopyStep(const AdjointProduct& launch, const Quad<kEncoding>& quad, int number,
                         int step, Stage<kEncoding>& to) {
  static_assert(kBlockWarps == kStepTerms && kQuadWarps == kGroups);
  const int place = step * kStepTerms + static_cast<int>(threadIdx.z * kQuadWarps + threadIdx.y);
  quad.template Copy<kAligned>(
      launch.reticles[min(number * kStageTerms + place, launch.weights.terms - 1)],
      to.quads[place][threadIdx.x]);
  const StageWeights& weights = PackedWeights(launch)[min(number, StagesOf(launch) - 1)];
  CopyLater(&weights.at[step][threadIdx.z][threadIdx.y][threadIdx.x],
            &to.weights.at[step][threadIdx.z][threadIdx.y][threadIdx.x]);
}

template <Encoding kEncoding, bool kAligned>
__global__ void __launch_bounds__(kBlockWarps* kAccumulators, 1)
    MultiplyRows(const __grid_constant__ AdjointProduct launch) {
  extern __shared__ double2 shared[];
  auto* const stages = reinterpret_cast<Stage<kEncoding>*>(shared);
  const auto first_quad = static_cast<int>(blockIdx.x * kBlockQuads);
  const Quad<kEncoding> copied(launch, first_quad + static_cast<int>(threadIdx.x));
#pragma unroll 1
  for (int number = 0; number < kStages - 1; ++number) {
#pragma unroll 1
    for (int step = 0; step < kStageSteps; ++step)
      CopyStep<kAligned>(launch, copied, number, step, stages[number]);
    __pipeline_commit();
  }

  const auto first_row = static_cast<int>(blockIdx.y * kProductRowStep + threadIdx.z * kWarpRows);
  const auto run = static_cast<int>(threadIdx.x % kRunsPerRow);
  const auto place = static_cast<int>(threadIdx.y * kGroup + threadIdx.x / kRunsPerRow);
  const Quad<kEncoding> quad(launch, first_quad + place);
  // A thread has the sums of its quad in rows 2r and 2r + 1 of each group.
  using Sums = double2[kQuad][kGroups];
  Sums totals = {};
  const auto for_each_total = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < kQuad * kGroups; ++i) {
      const int row = first_row + i / kQuad * kGroup + 2 * run;
      visit(totals[i % kQuad][i / kQuad].x, quad.PixelIn(row, i % kQuad));
      visit(totals[i % kQuad][i / kQuad].y, quad.PixelIn(row + 1, i % kQuad));
    }
  };
  if (launch.adds)
    for_each_total([&](double& total, double* pixel) { total = quad.Before(pixel); });

  for (int number = 0; number < StagesOf(launch);) {
    Sums sums = {};
    const int end = min(number + kChainTerms / kStageTerms, StagesOf(launch));
#pragma unroll 1
    for (; number < end; ++number) {
      __pipeline_wait_prior(kStages - 2);
      __syncthreads();  // This stage has come, and every warp has left the one before.
      const Stage<kEncoding>& stage = stages[number % kStages];
      const int later = number + kStages - 1;
      // The copies are spread among the multiplications, which hide their instructions.
#pragma unroll
      for (int step = 0; step < kStageSteps; ++step) {
        const auto upper = stage.quads[step * kStepTerms + run][place];
        const auto lower = stage.quads[step * kStepTerms + kRunsPerRow + run][place];
        TwoRows pixels[kQuad];
#pragma unroll
        for (int i = 0; i < kQuad; ++i) pixels[i] = {quad.Decode(upper, i), quad.Decode(lower, i)};
#pragma unroll
        for (int group = 0; group < kGroups; ++group) {
          const TwoRows weights = stage.weights.at[step][threadIdx.z][group][threadIdx.x];
          MmaRows(pixels[0], pixels[1], weights, sums[0][group], sums[1][group]);
          MmaRows(pixels[2], pixels[3], weights, sums[2][group], sums[3][group]);
        }
        CopyStep<kAligned>(launch, copied, later, step, stages[later % kStages]);
      }
      __pipeline_commit();
    }
#pragma unroll
    for (int i = 0; i < kQuad * kGroups; ++i) {
      double2& total = totals[i % kQuad][i / kQuad];
      const double2 sum = sums[i % kQuad][i / kQuad];
      total = {__dadd_rn(total.x, sum.x), __dadd_rn(total.y, sum.y)};
    }
  }
  __pipeline_wait_prior(0);
  // A NaN stays one through any later chain, so this is AddChain's result.
  for_each_total([](double total, double* pixel) {
    if (pixel != nullptr) *pixel = WithCanonicalNan(total);
  });
}

int SharedBytesFor(Encoding encoding) {
  return WithEncoding(
      encoding, [](auto known) { return kStages * int{sizeof(Stage<decltype(known)::value>)}; });
}

using ProductKernelPointer = void (*)(AdjointProduct);

ProductKernelPointer ProductKernelFor(Encoding encoding, bool is_aligned, bool is_one_row) {
  return WithEncoding(encoding, [&](auto known) -> ProductKernelPointer {
    constexpr Encoding kEncoding = decltype(known)::value;
    constexpr bool kAlways = kEncoding == Encoding::kBits;
    if (is_one_row)
      return is_aligned ? MultiplyRow<kEncoding, true> : MultiplyRow<kEncoding, kAlways>;
    return is_aligned ? MultiplyRows<kEncoding, true> : MultiplyRows<kEncoding, kAlways>;
  });
}

}  // namespace

cudaError_t LoadAdjointProductKernels(const DeviceTraits& traits) {
  cudaError_t error = Preload(PackWeights);
  for (const Encoding encoding : {Encoding::kFloats, Encoding::kBytes, Encoding::kBits}) {
    for (const bool is_aligned : {false, true}) {
      if (error == cudaSuccess) error = Preload(ProductKernelFor(encoding, is_aligned, true));
      if (error != cudaSuccess || !traits.has_float64_cores) continue;
      error = cudaFuncSetAttribute(ProductKernelFor(encoding, is_aligned, false),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   SharedBytesFor(encoding));
    }
  }
  return error;
}

cudaError_t LaunchAdjointProduct(const AdjointProduct& launch, cudaStream_t stream) {
  const SetView& set = launch.set;
  const bool is_aligned =
      set.reticle.width % kQuad == 0 &&
      reinterpret_cast<uintptr_t>(set.pixels) % RowBytes(set.encoding, kQuad) == 0;
  const int rows = launch.images.count;
  const ProductKernelPointer kernel = ProductKernelFor(set.encoding, is_aligned, rows == 1);
  const int64_t blocks =
      CeilDiv(int64_t{QuadsAcross(launch.part)} * launch.part.height, kBlockQuads);
  if (rows == 1)
    return LaunchKernel(kernel, {dim3(blocks), dim3(kAccumulators, kRowWarps)}, stream, launch);

  const int64_t row_blocks = CeilDiv(rows, kProductRowStep);
  const dim3 block(kAccumulators, kQuadWarps, kBlockRowWarps);
  const cudaError_t error = LaunchKernel(
      PackWeights, {dim3(StagesOf(launch) * kStageSteps, row_blocks), block}, stream, launch);
  if (error != cudaSuccess) return error;
  const auto shared_bytes = static_cast<size_t>(SharedBytesFor(set.encoding));
  return LaunchKernel(kernel, {dim3(blocks, row_blocks), block, shared_bytes}, stream, launch);
}

}  // namespace reticle::gpu
