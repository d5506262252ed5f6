// The adjoint of many rows of weights under a dense set, on the float64 tensor cores. Those add in
// the order of a chain of FMAs, so a chain is a matrix product of depth kChainTerms.
//
// A warp has 32 pixels in 32 images, and takes a bin's chains in turn. Its thread 4g + r reads uses
// r and r + 4 of each step, for pixels g, g + 8, g + 16 and g + 24, and for rows 4g to 4g + 3.
#include "gpu/kernels/adjoint.cuh"
#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

// The depth of one MmaRows.
constexpr int kStepUses = 2 * kRunsPerRow;
constexpr int kWarpPixels = kGroups * kGroup;
static_assert(kWarpRows == kGroups * kGroup);

// These constants are tuning, and change no result. A block's warps share their weights in the L1
// cache.
constexpr int kPixelWarps = 4;
constexpr int kStepsAhead = 2;

// What one thread gives to a step, for each of its two uses.
struct StepOperands {
  float pixels[2][kGroups];
  double2 weights[2][kGroups / 2];
};

template <Encoding kEncoding>
__global__ void __launch_bounds__(kPixelWarps* kAccumulators, 2)
    MultiplyChains(const __grid_constant__ AdjointLaunch launch, uint32_t blocks_per_bin) {
  // The blocks that read the same pixels run together.
  const auto row_blocks = static_cast<uint32_t>(launch.weights.pitch / kWarpRows);
  const int first_row = static_cast<int>(blockIdx.x % row_blocks) * kWarpRows;
  const uint32_t block = blockIdx.x / row_blocks;
  const Bin bin = launch.bins[block / blocks_per_bin];
  const uint32_t first_pixel = (block % blocks_per_bin * kPixelWarps + threadIdx.y) * kWarpPixels;
  if (first_pixel >= bin.rect.pixels()) return;
  const int group = static_cast<int>(threadIdx.x) / kRunsPerRow;
  const int run = static_cast<int>(threadIdx.x) % kRunsPerRow;
  ScenePixel own[kGroups];
#pragma unroll
  for (int i = 0; i < kGroups; ++i)
    own[i] = ScenePixel::In(bin.rect, first_pixel + i * kGroup + group);
  const double* const own_weights = launch.weights.first + first_row + group * kGroups;

  for (uint32_t chain = 0; chain < bin.chains; ++chain) {
    const uint32_t first = launch.starts[bin.first_chain + chain];
    const uint32_t end = launch.starts[bin.first_chain + chain + 1];
    // Past the end of the chain, its last use is read again with no weight.
    const auto fetch = [&](uint32_t step_start, StepOperands& operands) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint32_t place = step_start + half * kRunsPerRow + run;
        const TermUse use = LoadUse(launch.uses + min(place, end - 1));
#pragma unroll
        for (int i = 0; i < kGroups; ++i)
          operands.pixels[half][i] = PixelOver<kEncoding>(launch.set, use, own[i]);
        const auto* weights =
            reinterpret_cast<const double2*>(own_weights + use.term * launch.weights.pitch);
#pragma unroll
        for (int i = 0; i < kGroups / 2; ++i)
          operands.weights[half][i] = place < end ? __ldg(weights + i) : double2{};
      }
    };
    StepOperands ahead[kStepsAhead];
#pragma unroll
    for (int step = 0; step < kStepsAhead; ++step) fetch(first + step * kStepUses, ahead[step]);

    double2 sums[kGroups][kGroups] = {};  // By pixel, and by the row within a thread's four.
#pragma unroll 1
    for (uint32_t next = first; next < end; next += kStepsAhead * kStepUses) {
#pragma unroll
      for (int step = 0; step < kStepsAhead; ++step) {
        const StepOperands now = ahead[step];
        fetch(next + (kStepsAhead + step) * kStepUses, ahead[step]);
        const auto pixels = [&](int i) { return TwoRows{now.pixels[0][i], now.pixels[1][i]}; };
#pragma unroll
        for (int row = 0; row < kGroups; ++row) {
          const double2 upper = now.weights[0][row / 2];
          const double2 lower = now.weights[1][row / 2];
          const TwoRows weights =
              row % 2 == 0 ? TwoRows{upper.x, lower.x} : TwoRows{upper.y, lower.y};
#pragma unroll
          for (int i = 0; i < kGroups; i += 2)
            MmaRows(pixels(i), pixels(i + 1), weights, sums[i][row], sums[i + 1][row]);
        }
      }
    }

    // A thread has the sums of its pixels, under the weights that groups 2r and 2r + 1 gave.
#pragma unroll
    for (int i = 0; i < kGroups; ++i) {
      double before[2 * kGroups];
      const auto for_each_image = [&](const auto& visit) {
#pragma unroll
        for (int row = 0; row < 2 * kGroups; ++row) {
          const int image = first_row + 2 * run * kGroups + row;
          if (own[i].exists() && image < launch.images.count)
            visit(row, *own[i].Of(launch.images, image));
        }
      };
      for_each_image([&](int row, double pixel) { before[row] = pixel; });
      for_each_image([&](int row, double& pixel) {
        const double2 pair = sums[i][row % kGroups];
        pixel = AddChain(before[row], row < kGroups ? pair.x : pair.y);
      });
    }
  }
}

auto MultiplyKernelFor(Encoding encoding) {
  return WithEncoding(encoding, [](auto known) { return &MultiplyChains<decltype(known)::value>; });
}

}  // namespace

cudaError_t LoadAdjointProductKernels() {
  return Preload(MultiplyKernelFor(Encoding::kFloats), MultiplyKernelFor(Encoding::kBytes),
                 MultiplyKernelFor(Encoding::kBits));
}

cudaError_t LaunchAdjointProduct(const AdjointLaunch& launch, cudaStream_t stream) {
  const auto blocks_per_bin =
      static_cast<uint32_t>(CeilDiv(launch.most_bin_pixels, kPixelWarps * kWarpPixels));
  const dim3 grid(launch.bin_count * blocks_per_bin * (launch.weights.pitch / kWarpRows));
  return LaunchKernel(MultiplyKernelFor(launch.set.encoding),
                      {grid, dim3(kAccumulators, kPixelWarps)}, stream, launch, blocks_per_bin);
}

}  // namespace reticle::gpu
