// Checks that the tensor cores add in the order of a chain of FMAs, which NVIDIA does not document.

#include "gpu/kernels/product.cuh"

namespace reticle::gpu {
namespace {

// A number with random bits, and an exponent up to 15 above `least_exponent`.
__device__ double Arbitrary(uint64_t seed, int least_exponent) {
  for (int round = 0; round < 2; ++round) seed = (seed ^ seed >> 29) * 0x9E3779B97F4A7C15 + 1;
  return ldexp(static_cast<double>(static_cast<int64_t>(seed) >> 11),
               least_exponent - 52 + static_cast<int>(seed >> 5 & 15));
}

// Compares the tensor cores' sums with FMAs' at three scales, the last of which gives denormals.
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
  for (int step = run; step < kThreadPixels; step += 2 * kRunsPerRow) {
    const auto of = [&](const auto& operand, int number) {
      return TwoRows{operand(number, step), operand(number, step + kRunsPerRow)};
    };
    MmaRows(of(frame, item), of(frame, kGroup + item), of(reticle, item), sums[0], sums[1]);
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

cudaError_t LaunchChainCheck(unsigned* wrong, cudaStream_t stream) {
  constexpr int kCheckWarps = 96;
  return LaunchWarps(CountWrongChains, kCheckWarps, 1, stream, wrong);
}

}  // namespace reticle::gpu
