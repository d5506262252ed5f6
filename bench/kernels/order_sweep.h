// Orders of summation that Reticle does not use, for measuring what the choice costs.
#ifndef RETICLE_BENCH_KERNELS_ORDER_SWEEP_H_
#define RETICLE_BENCH_KERNELS_ORDER_SWEEP_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <span>

namespace reticle::bench {

// A warp sums 32 * per_thread consecutive pixels, and a thread takes `adjacent` of them at a time:
// 1 is a stride of 32, and `per_thread` a stride of 1.
struct Order {
  int per_thread;
  int adjacent;
  // Queues the sums of `samples` consecutive reticles, whose size is a multiple of a warp's share.
  cudaError_t (*launch)(const float* reticles, const float* scene, int64_t pixels, int samples,
                        double* scratch, double* radiances, cudaStream_t stream);
};

std::span<const Order> Orders();

}  // namespace reticle::bench

#endif  // RETICLE_BENCH_KERNELS_ORDER_SWEEP_H_
