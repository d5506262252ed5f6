// Sizes the parts of a product, and writes each part's tables.
#include "gpu/product_plan.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpu/scan_plan.h"

namespace reticle::gpu {

static_assert(ProductLaunch{.type = PixelType::kFloat64,
                            .frame_count = kLargestPart.frames,
                            .reticle_count = kLargestPart.samples}
                  .PackedTileBytes() <= ProductScratch::kTileBytes);

std::optional<PartSize> ChoosePartSize(const Product& product) {
  const int64_t tiles = TileCount(product.scan.set.shape.reticle);
  const int64_t pairs_of_panels =
      std::min(ProductScratch::kRadiances, ProductScratch::kTileSums / tiles) / kPanel / kPanel;
  if (pairs_of_panels == 0) return std::nullopt;
  const int64_t frames = CeilDiv(std::min(std::ssize(product.frames), kLargestPart.frames), kPanel);
  const int64_t samples =
      CeilDiv(std::min(std::ssize(product.scan.placements), kLargestPart.samples), kPanel);
  // Each part packs its frames and its reticles afresh, which costs least if it is square.
  const auto side = static_cast<int64_t>(std::sqrt(pairs_of_panels));
  const int64_t rows = std::min(frames, std::max(side, pairs_of_panels / samples));
  return PartSize{rows * kPanel, std::min(samples, pairs_of_panels / rows) * kPanel};
}

ProductLaunch StagePart(const Product& part, const ProductScratch& scratch,
                        const DeviceTraits& device, TableWriter& writer) {
  const Scan& scan = part.scan;
  std::vector<int32_t> reticles(scan.placements.size());
  std::ranges::transform(scan.placements, reticles.begin(), &Placement::reticle);
  ProductLaunch launch{
      .type = scan.scene.type,
      .scene_shape = scan.scene.shape,
      .top = scan.placements[0].top,
      .left = scan.placements[0].left,
      .frames = writer.AddTable(part.frames),
      .frame_count = static_cast<int32_t>(part.frames.size()),
      .set = ViewOf(scan.set),
      .reticles = writer.AddTable<int32_t>(reticles),
      .reticle_count = static_cast<int32_t>(reticles.size()),
      .packed = scratch.packed,
      .nonfinite_rows = reinterpret_cast<uint8_t*>(scratch.packed) + ProductScratch::kTileBytes,
      .tile_sums = scratch.tile_sums,
      .radiances = scratch.radiances,
      .starts_early = device.fold_starts_early};
  launch.tiles_at_once =
      static_cast<int32_t>(ProductScratch::kTileBytes / launch.PackedTileBytes());
  return launch;
}

}  // namespace reticle::gpu
