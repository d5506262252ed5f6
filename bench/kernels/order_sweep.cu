#include <cuda_runtime.h>

#include "bench/kernels/order_sweep.h"

namespace reticle::bench {
namespace {

constexpr int kWarp = 32;
constexpr int kWarpsPerBlock = 4;

template <int kCount>
struct alignas(kCount == 1 ? 4 : 16) Floats {
  float values[kCount];
};

template <int kPerThread, int kAdjacent>
__global__ void SumShares(const float* __restrict__ reticles, const float* __restrict__ scene,
                          int64_t pixels, double* __restrict__ scratch) {
  const unsigned sample = blockIdx.x * kWarpsPerBlock + threadIdx.y;
  const int64_t first = int64_t{blockIdx.y} * kPerThread * kWarp;
  const auto* a = reinterpret_cast<const Floats<kAdjacent>*>(reticles + sample * pixels + first);
  const auto* b = reinterpret_cast<const Floats<kAdjacent>*>(scene + first);
  double sum = 0;
#pragma unroll
  for (int step = 0; step < kPerThread / kAdjacent; ++step) {
    const Floats<kAdjacent> x = a[step * kWarp + threadIdx.x];
    const Floats<kAdjacent> y = b[step * kWarp + threadIdx.x];
#pragma unroll
    for (int i = 0; i < kAdjacent; ++i) sum = __fma_rn(x.values[i], y.values[i], sum);
  }
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(0xFFFFFFFF, sum, distance);
  }
  if (threadIdx.x == 0) scratch[sample * gridDim.y + blockIdx.y] = sum;
}

__global__ void SumScratch(const double* __restrict__ scratch, unsigned shares,
                           double* __restrict__ radiances) {
  double sum = 0;
#pragma unroll 8
  for (unsigned i = threadIdx.x; i < shares; i += kWarp) sum += scratch[blockIdx.x * shares + i];
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(0xFFFFFFFF, sum, distance);
  }
  if (threadIdx.x == 0) radiances[blockIdx.x] = sum;
}

template <int kPerThread, int kAdjacent>
constexpr Order MakeOrder() {
  return {
      kPerThread, kAdjacent,
      [](const float* reticles, const float* scene, int64_t pixels, int samples, double* scratch,
         double* radiances, cudaStream_t stream) {
        const auto shares = static_cast<unsigned>(pixels / kPerThread / kWarp);
        SumShares<kPerThread, kAdjacent>
            <<<dim3(samples / kWarpsPerBlock, shares), dim3(kWarp, kWarpsPerBlock), 0, stream>>>(
                reticles, scene, pixels, scratch);
        SumScratch<<<samples, kWarp, 0, stream>>>(scratch, shares, radiances);
        return cudaGetLastError();
      }};
}

}  // namespace

std::span<const Order> Orders() {
  static const Order orders[] = {MakeOrder<4, 1>(),   MakeOrder<8, 1>(),   MakeOrder<16, 1>(),
                                 MakeOrder<32, 1>(),  MakeOrder<64, 1>(),  MakeOrder<128, 1>(),
                                 MakeOrder<8, 4>(),   MakeOrder<16, 4>(),  MakeOrder<32, 4>(),
                                 MakeOrder<64, 4>(),  MakeOrder<128, 4>(), MakeOrder<16, 16>(),
                                 MakeOrder<32, 32>(), MakeOrder<64, 64>()};
  return orders;
}

}  // namespace reticle::bench
