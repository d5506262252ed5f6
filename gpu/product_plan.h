// Cuts a product into parts whose tile sums and radiances fit its scratch memory. It calls no CUDA.
#ifndef RETICLE_GPU_PRODUCT_PLAN_H_
#define RETICLE_GPU_PRODUCT_PLAN_H_

#include <cstdint>
#include <optional>

#include "core/planning/products.h"
#include "gpu/kernels/tables.h"
#include "gpu/table_writer.h"

namespace reticle::gpu {

// The memory that the parts of a product use, one after another.
struct ProductScratch {
  static constexpr int64_t kPackedBytes = 100 << 20;
  static constexpr int64_t kTileSums = 16 << 20;
  // The packed tiles leave room at their end for ProductLaunch::nonfinite_rows.
  static constexpr int64_t kTileBytes = kPackedBytes - kTileSums / kPanel / kPanel * kTileRows;
  static constexpr int64_t kRadiances = 1 << 20;

  std::byte* packed = nullptr;
  double* tile_sums = nullptr;
  double* radiances = nullptr;
};

// The most frames and samples in a part.
struct PartSize {
  int64_t frames = 0;
  int64_t samples = 0;
};
inline constexpr PartSize kLargestPart{4096, 8192};
inline constexpr int64_t kMaxProductTableBytes =
    kLargestPart.frames * sizeof(std::byte*) + kLargestPart.samples * sizeof(int32_t);

// Returns nullopt if the reticles have so many tiles that not even one pair of panels fits.
std::optional<PartSize> ChoosePartSize(const Product& product);

// Gives the tables of a part, which is no larger than ChoosePartSize allows, to `writer`.
ProductLaunch StagePart(const Product& part, const ProductScratch& scratch,
                        const DeviceTraits& device, TableWriter& writer);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_PRODUCT_PLAN_H_
