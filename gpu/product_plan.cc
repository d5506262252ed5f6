// Weighs a product's kernels, sizes its parts, and writes each part's tables.
#include "gpu/product_plan.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpu/scan_plan.h"

namespace reticle::gpu {
namespace {

static_assert(ProductLaunch{.type = PixelType::kFloat64,
                            .frame_count = kLargestPart.frames,
                            .reticle_count = kLargestPart.samples}
                  .PackedTileBytes() <= ProductScratch::kTileBytes);

// The samples in a part are a multiple of this, and its frames of kPanel.
int64_t SampleStep(ProductKernel kernel) {
  return kernel == ProductKernel::kFewReticles ? kFewSamples : kPanel;
}

// How many pairs of a frame and a sample fit the scratch memory.
int64_t MostPairs(Shape reticle, ProductKernel kernel) {
  return kernel == ProductKernel::kIntegers ? kLargestPart.frames * kLargestPart.samples
                                            : ProductScratch::kTileSums / TileCount(reticle);
}

bool CanCompute(ProductKernel kernel, const Scan& scan, const DeviceTraits& device) {
  if (scan.resampling != nullptr || device.only_kernel.value_or(kernel) != kernel) return false;
  if (kernel == ProductKernel::kIntegers) return scan.IsExact();
  if (kernel == ProductKernel::kFloat64 && !device.has_float64_cores) return false;
  return MostPairs(scan.set.shape.reticle, kernel) >= kPanel * SampleStep(kernel);
}

// With slow float64, a scan takes as long as its multiplications. The kernel for few reticles then
// saves none of that time, and all that the integer kernels do counts for less.
ProductCosts CostsOf(ProductKernel kernel, const Scan& scan, const DeviceTraits& device) {
  if (kernel == ProductKernel::kFloat64) return kFloat64Costs;
  const bool is_slow = device.has_slow_float64();
  ProductCosts costs{.start = 50e6, .sample_start = kFloat64Costs.sample_start};
  if (kernel == ProductKernel::kFewReticles) {
    costs.per_reticle = 6;
    costs.per_pair = is_slow ? 1 : 0.3;
    costs.reticle_block = kFewSamples;
    costs.frame_block = kFewSamples;
    return costs;
  }
  const int bytes = PixelBytes(scan.scene.type);
  const double scale = is_slow ? 0.125 : 1;
  costs.per_reticle = (scan.set.encoding == Encoding::kBits ? 1.5 : 4) * scale;
  costs.per_frame = (1 + bytes) * scale;
  costs.per_pair = 0.005 * bytes * scale;
  costs.reticle_block = kIntegerColumns;
  costs.frame_block = kIntegerRows / bytes;
  return costs;
}

// Whether the samples are reticles in a row, from the first of a panel.
bool AreWholePanels(std::span<const Placement> placements) {
  const auto is_a_jump = [](Placement one, Placement next) {
    return next.reticle != one.reticle + 1;
  };
  return placements[0].reticle % kPanel == 0 &&
         std::ranges::adjacent_find(placements, is_a_jump) == placements.end();
}

}  // namespace

std::optional<ProductKernel> ChooseKernel(const Scan& scan, int64_t frames,
                                          const DeviceTraits& device) {
  using enum ProductKernel;
  const SetShape used{scan.set.shape.reticle, static_cast<int32_t>(scan.placements.size())};
  std::optional<ProductKernel> best;
  double least_time = INFINITY;
  for (const ProductKernel kernel : {kFewReticles, kFloat64, kIntegers}) {
    if (!CanCompute(kernel, scan, device)) continue;
    const ProductCosts costs = CostsOf(kernel, scan, device);
    const double time = costs.Time(frames, used);
    if (time < least_time &&
        (device.only_kernel || costs.Pays(frames, used, frames * used.count))) {
      best = kernel;
      least_time = time;
    }
  }
  return best;
}

PartSize ChoosePartSize(const Product& product, ProductKernel kernel) {
  const int64_t step = SampleStep(kernel);
  int64_t pairs = MostPairs(product.scan.set.shape.reticle, kernel);
  if (!product.scan.writes_to_gpu) pairs = std::min(pairs, kMostPartRadiances);
  // From here on, frames count in panels and samples in steps.
  pairs /= kPanel * step;
  const int64_t frames = CeilDiv(std::min(std::ssize(product.frames), kLargestPart.frames), kPanel);
  const int64_t samples =
      CeilDiv(std::min(std::ssize(product.scan.placements), kLargestPart.samples), step);
  // Each part reads its frames and its reticles afresh, which costs least if it is square.
  const auto side = static_cast<int64_t>(std::sqrt(pairs));
  const int64_t rows = std::min(frames, std::max(side, pairs / samples));
  return {rows * kPanel, std::min(samples, pairs / rows) * step};
}

ProductLaunch StagePart(const Product& part, ProductKernel kernel, std::byte* scratch,
                        const DeviceTraits& device, TableWriter& writer) {
  const Scan& scan = part.scan;
  std::vector<int32_t> reticles(scan.placements.size());
  std::ranges::transform(scan.placements, reticles.begin(), &Placement::reticle);
  ProductLaunch launch{
      .kernel = kernel,
      .type = scan.scene.type,
      .scene_shape = scan.scene.shape,
      .top = scan.placements[0].top,
      .left = scan.placements[0].left,
      .frames = writer.AddList(part.frames),
      .shifts = part.shifts.empty() ? nullptr : writer.AddTable(part.shifts),
      .frame_count = static_cast<int32_t>(part.frames.size()),
      .set = ViewOf(scan.set),
      .reticles = writer.AddList<int32_t>(reticles),
      .reticle_count = static_cast<int32_t>(reticles.size()),
      .radiances = scan.radiances.data(),
      .pitch = part.pitch,
      .packed = scratch,
      .set_panels = static_cast<int32_t>(CeilDiv(scan.set.shape.count, kPanel)),
      .nonfinite_rows = reinterpret_cast<uint8_t*>(scratch + ProductScratch::kTileBytes),
      .tile_sums = reinterpret_cast<double*>(scratch + ProductScratch::kPackedBytes),
      .starts_early = device.fold_starts_early};
  if (scan.set.packed != nullptr && AreWholePanels(scan.placements))
    launch.packed_set = scan.set.packed + reticles[0] / kPanel * ProductLaunch::kPanelTileBytes;
  launch.tiles_at_once =
      static_cast<int32_t>(ProductScratch::kTileBytes / launch.PackedTileBytes());
  return launch;
}

int64_t PackedSetBytes(const StackScan& stack, const DeviceTraits& device) {
  const Scan& scan = stack.scan;
  const Scan run = scan.Slice(0, CountAtFirstOffset(scan.placements));
  if (ChooseKernel(run, stack.frames, device) != ProductKernel::kFloat64 ||
      !AreWholePanels(run.placements)) {
    return 0;
  }
  return CeilDiv(scan.set.shape.count, kPanel) * TileCount(scan.set.shape.reticle) *
         ProductLaunch::kPanelTileBytes;
}

ProductLaunch PlanPacking(const DeviceSet& set, std::byte* copy) {
  return {.kernel = ProductKernel::kFloat64,
          .type = PixelType::kFloat32,
          .set = ViewOf(set),
          .reticles = {nullptr, 0, 1},
          .reticle_count = set.shape.count,
          .packed = copy,
          .tiles_at_once = TileCount(set.shape.reticle)};
}

}  // namespace reticle::gpu
