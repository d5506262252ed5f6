#ifndef RETICLE_GPU_KERNELS_PRODUCT_KERNEL_H_
#define RETICLE_GPU_KERNELS_PRODUCT_KERNEL_H_

namespace reticle::gpu {

// The ways in which a GPU computes a product. All give the same bits.
enum class ProductKernel {
  kFewReticles,  // Reads each frame where it lies, once for every eight reticles.
  kFloat64,      // Packs both operands for the float64 tensor cores.
  kIntegers,     // Packs both for the int8 tensor cores, if the sums are exact.
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_PRODUCT_KERNEL_H_
