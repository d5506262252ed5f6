// Chooses a product's kernel, and cuts it into parts that fit its scratch memory. It calls no CUDA.
#ifndef RETICLE_GPU_PRODUCT_PLAN_H_
#define RETICLE_GPU_PRODUCT_PLAN_H_

#include <cstdint>
#include <optional>

#include "core/planning/products.h"
#include "gpu/kernels/tables.h"
#include "gpu/table_writer.h"

namespace reticle::gpu {

// How the float64 kernels divide the scratch memory: packed tiles, then
// ProductLaunch::nonfinite_rows, and then tile sums.
struct ProductScratch {
  static constexpr int64_t kTileSums = 16 << 20;
  static constexpr int64_t kPackedBytes = kProductScratchBytes - kTileSums * sizeof(double);
  static constexpr int64_t kTileBytes = kPackedBytes - kTileSums / kPanel / kPanel * kTileRows;
};

// The most radiances in a part whose results go to the host.
inline constexpr int64_t kMostPartRadiances = 1 << 20;

// The most frames and samples in a part.
struct PartSize {
  int64_t frames = 0;
  int64_t samples = 0;
};
inline constexpr PartSize kLargestPart{8192, 8192};
inline constexpr int64_t kMaxProductTableBytes =
    kLargestPart.frames * (sizeof(std::byte*) + sizeof(Shift)) +
    kLargestPart.samples * sizeof(int32_t);

// These were measured on an H100, where a bundled sample takes 0.46 ps a pixel, and 40 ns to plan.
inline constexpr ProductCosts kFloat64Costs{.per_reticle = 6,
                                            .per_frame = 6,
                                            .per_pair = 0.12,
                                            .reticle_block = kPanel,
                                            .frame_block = kPanel,
                                            .start = 120e6,
                                            .sample_start = 90e3};

// The quickest kernel for so many frames under the scan's samples, which are at one offset. Returns
// nullopt if scans are quicker, or if no kernel can take the reticles.
std::optional<ProductKernel> ChooseKernel(const Scan& scan, int64_t frames,
                                          const DeviceTraits& device);

// The kernel must have been chosen for these reticles.
PartSize ChoosePartSize(const Product& product, ProductKernel kernel);

// Gives any tables of a part, which is no larger than ChoosePartSize allows, to `writer`. The
// launch writes the part's own radiances.
ProductLaunch StagePart(const Product& part, ProductKernel kernel, std::byte* scratch,
                        const DeviceTraits& device, TableWriter& writer);

// As Backend::PackedBytes.
int64_t PackedSetBytes(const StackScan& stack, const DeviceTraits& device);

// A launch for LaunchProductPack, of all the set's tiles.
ProductLaunch PlanPacking(const DeviceSet& set, std::byte* copy);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_PRODUCT_PLAN_H_
