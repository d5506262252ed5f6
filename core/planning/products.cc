// Groups a batch's scans by set, offset and kind of scene, and weighs each group as a product.
#include "core/planning/products.h"

#include <algorithm>
#include <tuple>

#include "core/numerics/summation.h"

namespace reticle {
namespace {

// A scan with kept sums, zero tiles or a sparse set has a shortcut of its own, which the costs do
// not allow for.
bool MayJoinProduct(const Scan& scan) {
  return scan.resampling == nullptr && scan.kept.empty() && scan.set.zero_tiles == nullptr &&
         !scan.set.sparse && !scan.writes_to_gpu && !scan.placements.empty() &&
         CountAtFirstOffset(scan.placements) == scan.placements.size();
}

auto ProductKey(const Scan* scan) {
  const SetShape set = scan->set.shape;
  return std::tuple(reinterpret_cast<uintptr_t>(scan->set.pixels), set.reticle.height,
                    set.reticle.width, set.count, scan->placements[0].top, scan->placements[0].left,
                    scan->scene.type, scan->scene.shape.height, scan->scene.shape.width);
}

}  // namespace

size_t CountAtFirstOffset(std::span<const Placement> placements) {
  const auto elsewhere = [&](const Placement& at) {
    return at.top != placements[0].top || at.left != placements[0].left;
  };
  return std::ranges::find_if(placements, elsewhere) - placements.begin();
}

Product StackProducts::Of(const StackScan& stack, int64_t first,
                          std::span<const std::byte* const> frames, double* view_sums) {
  Product all{stack.scan, frames, stack.blends() ? std::ssize(stack.scan.placements) : stack.pitch};
  all.scan.radiances = {stack.blends() ? view_sums : stack.RadiancesOf(first),
                        stack.scan.radiances.size()};
  if (stack.views.empty()) return all;
  const std::span<const FrameViews> views = stack.views.subspan(first, frames.size());
  frames_.resize(views.back().end() - views.front().first);
  shifts_.resize(frames_.size());
  for (size_t frame = 0, row = 0; frame < frames.size(); ++frame) {
    const auto [top, left, height, width] = views[frame].shifts;
    for (int32_t down = top; down < top + height; ++down) {
      for (int32_t right = left; right < left + width; ++right, ++row) {
        frames_[row] = frames[frame];
        shifts_[row] = {down, right};
      }
    }
  }
  all.frames = frames_;
  all.shifts = shifts_;
  return all;
}

Scan StackProducts::ScanOf(const Product& product, int64_t frame) {
  Scan scan = product.ScanOf(frame);
  if (product.shifts.empty()) return scan;
  const Shape reticle = scan.set.shape.reticle;
  const Shift shift = product.shifts[frame];
  shifted_.clear();
  for (const Placement& at : scan.placements) {
    shifted_.push_back({at.reticle,
                        std::clamp(at.top + shift.down, -reticle.height, scan.scene.shape.height),
                        std::clamp(at.left + shift.right, -reticle.width, scan.scene.shape.width)});
  }
  scan.placements = shifted_;
  return scan;
}

double ProductCosts::Time(int64_t frames, SetShape reticles) const {
  const auto rows = static_cast<double>(RoundUp(frames, frame_block));
  const auto columns = static_cast<double>(RoundUp(reticles.count, reticle_block));
  const double pixels = 1.0 * TileCount(reticles.reticle) * kTilePixels;
  return per_frame * rows + per_reticle * columns + per_pair * rows * columns + start / pixels;
}

bool ProductCosts::Pays(int64_t frames, SetShape reticles, int64_t samples) const {
  const double pixels = 1.0 * TileCount(reticles.reticle) * kTilePixels;
  return Time(frames, reticles) < static_cast<double>(samples) * (1 + sample_start / pixels);
}

void ProductFinder::Divide(std::span<const Scan> scans) {
  arrays_.clear();
  products_.clear();
  others_.clear();
  candidates_.clear();
  for (const Scan& scan : scans) {
    scans.size() > 1 && MayJoinProduct(scan) ? candidates_.push_back(&scan)
                                             : others_.push_back(scan);
  }
  std::ranges::sort(candidates_, {},
                    [](const Scan* scan) { return std::pair(ProductKey(scan), scan); });
  for (auto first = candidates_.begin(); first != candidates_.end();) {
    const auto end =
        std::ranges::upper_bound(first, candidates_.end(), ProductKey(*first), {}, ProductKey);
    Consider({std::exchange(first, end), end});
  }
}

void ProductFinder::Consider(std::span<const Scan* const> scans) {
  const Scan& leader = *scans.front();
  int64_t samples = 0;
  distinct_.clear();
  for (const Scan* scan : scans) {
    samples += std::ssize(scan->placements);
    for (const Placement& at : scan->placements) {
      if (at.reticle >= std::ssize(column_of_reticle_))
        column_of_reticle_.resize(at.reticle + 1, -1);
      if (column_of_reticle_[at.reticle] >= 0) continue;
      column_of_reticle_[at.reticle] = static_cast<int32_t>(distinct_.size());
      distinct_.push_back(at);
    }
  }

  const SetShape used{leader.set.shape.reticle, static_cast<int32_t>(distinct_.size())};
  if (scans.size() > 1 && costs_.Pays(std::ssize(scans), used, samples)) {
    ProductArrays& arrays = arrays_.emplace_back(
        ProductArrays{.scans = {scans.begin(), scans.end()},
                      .placements = distinct_,
                      .radiances = std::vector<double>(scans.size() * used.count)});
    for (const Scan* scan : scans) {
      arrays.frames.push_back(scan->scene.pixels);
      for (const Placement& at : scan->placements) {
        arrays.columns.push_back(column_of_reticle_[at.reticle]);
      }
    }
    products_.push_back({{leader.scene, leader.set, arrays.placements,
                          std::span(arrays.radiances).first(used.count)},
                         arrays.frames,
                         used.count});
  } else {
    for (const Scan* scan : scans) others_.push_back(*scan);
  }
  for (const Placement& at : distinct_) column_of_reticle_[at.reticle] = -1;
}

void ProductFinder::Deliver() const {
  for (const ProductArrays& arrays : arrays_) {
    const double* row = arrays.radiances.data();
    auto column = arrays.columns.begin();
    for (const Scan* scan : arrays.scans) {
      for (double& radiance : scan->radiances) radiance = row[*column++];
      row += arrays.placements.size();
    }
  }
}

}  // namespace reticle
