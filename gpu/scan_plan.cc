// Sorts a batch's samples among the kernels: lone, bundled, stale, or at exact angles.
#include "gpu/scan_plan.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "core/numerics/summation.h"
#include "util/float_environment.h"

namespace reticle::gpu {
namespace {

// Longer bundles, of windows or of squares, save little more, and leave too few jobs to fill the
// device.
constexpr uint32_t kMaxBundleWindows = 16;

static_assert(TileCount({kMaxSide, kMaxSide}) <= ScanPlan::kMaxTileSums);

// How much of its scene a scan is reading at any moment, as its group goes from tile to tile.
int64_t BytesInUse(const Scan& scan) {
  const auto [highest, lowest] = std::ranges::minmax(scan.placements, {}, &Placement::top);
  const int64_t rows = std::min(lowest.top - highest.top + kTileRows, scan.scene.shape.height);
  return rows * scan.scene.shape.width * PixelBytes(scan.scene.type);
}

auto GroupKey(const Scan& scan) {
  const Shape reticle = scan.set.shape.reticle;
  return std::tuple(scan.scene.type, ViewOf(scan.set).plain(),
                    reinterpret_cast<uintptr_t>(scan.set.pixels), reticle.height, reticle.width);
}

// The shared memory that template_shared.cu's kernel needs at any angle, or 0 if it does not suit.
int32_t SharedFloats(const Resampling& resampling, int32_t most_bytes) {
  const Interpolation method = MethodOf(resampling);
  const Shape reticle = resampling.reticle;
  if (method != Interpolation::kBilinear && method != Interpolation::kBicubic) return 0;
  if (reticle.height < kMacroTileRows || reticle.width < kTileColumns) return 0;
  const double width = 1.0 * kTileColumns * resampling.source.width / reticle.width;
  const double height = 1.0 * kMacroTileRows * resampling.source.height / reticle.height;
  if (std::hypot(width, height) + Resampler::kFootprintMargin > kMostFootprintColumns) return 0;
  // The two sides of a box add up to the most at 45 degrees, where they are equal.
  const double side = (width + height) / std::numbers::sqrt2 + Resampler::kFootprintMargin + 1;
  const double floats = std::ceil(side * side);
  return floats * double{sizeof(float)} <= most_bytes ? static_cast<int32_t>(floats) : 0;
}

// Whether resampling once for several samples saves more than shared memory would.
bool SharesAngles(const Scan& scan) {
  size_t turnings = 0;
  for (size_t i = 0; i < scan.degrees.size(); i += CountAtFirstAngle(scan.degrees.subspan(i))) {
    ++turnings;
  }
  return 2 * turnings <= scan.degrees.size();
}

// Scans at exact angles that have equal keys share a launch.
auto AngleKey(const Scan& scan, const DeviceTraits& device) {
  const Shape reticle = scan.set.shape.reticle;
  return std::tuple(scan.scene.type, MethodOf(*scan.resampling), reticle.height, reticle.width,
                    SharesAngles(scan) ? 0 : SharedFloats(*scan.resampling, device.shared_bytes));
}

}  // namespace

SetView ViewOf(const DeviceSet& set) {
  return {set.reticle(0), set.values, set.zero_tiles, set.shape.reticle, set.encoding};
}

ScanPlan::ScanPlan(const DeviceTraits& device, double* tile_sums)
    : device_(device), tile_sums_(tile_sums) {
  const auto reserve = [](auto&... lists) { (lists.reserve(kMaxSamples), ...); };
  reserve(scans_, first_samples_, sums_, bundled_, kept_samples_, order_, uses_, windows_, bundles_,
          groups_, angle_samples_, angle_launches_);
  stale_tiles_.reserve(kMaxStaleTiles);
  launches_.reserve(4 * std::size(kPixelTypes));
}

void ScanPlan::Clear() {
  const auto clear = [](auto&... lists) { (lists.clear(), ...); };
  clear(scans_, first_samples_, sums_, kept_samples_, stale_tiles_, windows_, bundles_, groups_,
        launches_, angle_samples_, angle_launches_);
  tiles_ = 0;
  stale_ = {};
}

int64_t ScanPlan::Add(const Scan& scan) {
  const int64_t samples = std::ssize(sums_);
  const uint32_t tiles = TileCount(scan.set.shape.reticle);
  const int64_t taken = std::min<int64_t>(
      {std::ssize(scan.placements), kMaxSamples - samples, (kMaxTileSums - tiles_) / tiles});
  if (taken == 0) return 0;
  scans_.push_back(scan.Slice(0, taken));
  first_samples_.push_back(samples);
  for (int64_t i = 0; i < taken; ++i, tiles_ += tiles) {
    const double* kept = scan.kept.empty() ? nullptr : scan.kept[i].sums;
    sums_.push_back({kept != nullptr ? kept : tile_sums_ + tiles_, tiles,
                     scan.writes_to_gpu ? scan.radiances.data() + i : nullptr});
  }
  return taken;
}

void ScanPlan::Stage(TableWriter& writer) {
  if (const Scan& first = scans_[0]; scans_.size() == 1 && first.resampling == nullptr &&
                                     first.kept.empty() && ViewOf(first.set).plain() &&
                                     !StartsWithSquare(first.placements) &&
                                     first.placements.size() <= LoneLaunch::kMaxPlacements) {
    return PlanLone();
  }
  StageKept(writer);
  StageBundles(writer);
  StageAngles(writer);
  const bool follows_a_scan =
      !launches_.empty() || !angle_launches_.empty() || stale_.tile_count > 0;
  fold_ = {writer.AddTable<TileSums>(sums_), 0, static_cast<uint32_t>(sums_.size()),
           device_.fold_starts_early && follows_a_scan, nullptr};
}

Window ScanPlan::WindowOf(uint32_t scan, size_t sample) const {
  const DeviceScene& scene = scans_[scan].scene;
  const Placement& at = scans_[scan].placements[sample];
  return {scene.pixels, scene.shape, at.top, at.left,
          const_cast<double*>(sums_[first_samples_[scan] + sample].sums)};
}

void ScanPlan::StageKept(TableWriter& writer) {
  bundled_.assign(sums_.size(), Bundled::kAsOneWindow);
  for (uint32_t index = 0; index < scans_.size(); ++index) {
    const Scan& scan = scans_[index];
    for (size_t i = 0; i < scan.kept.size(); ++i) {
      const auto& stale = scan.kept[i].only_tiles;
      if (!stale || std::ssize(stale_tiles_) + std::ssize(*stale) > kMaxStaleTiles) continue;
      bundled_[first_samples_[index] + i] = Bundled::kNot;
      if (stale->empty()) continue;
      for (const uint32_t tile : *stale) {
        stale_tiles_.push_back({static_cast<uint32_t>(kept_samples_.size()), tile});
      }
      kept_samples_.push_back(
          {WindowOf(index, i), ViewOf(scan.set), scan.placements[i].reticle, scan.scene.type});
    }
  }
  stale_ = {writer.AddTable<KeptSample>(kept_samples_), writer.AddTable<StaleTile>(stale_tiles_),
            static_cast<uint32_t>(stale_tiles_.size())};
}

void ScanPlan::PlanLone() {
  const Scan& scan = scans_[0];
  lone_.type = scan.scene.type;
  lone_.scene = scan.scene.pixels;
  lone_.scene_shape = scan.scene.shape;
  lone_.set = static_cast<const float*>(scan.set.pixels);
  lone_.reticle = scan.set.shape.reticle;
  lone_.samples = 0;
  for (const Placement& at : scan.placements) {
    lone_.placements[lone_.samples++] = {at.reticle, at.top, at.left};
  }
  fold_ = {nullptr, static_cast<uint32_t>(TileCount(lone_.reticle)), lone_.samples,
           device_.fold_starts_early, scan.writes_to_gpu ? scan.radiances.data() : nullptr};
}

void ScanPlan::StageBundles(TableWriter& writer) {
  order_.clear();
  for (uint32_t i = 0; i < scans_.size(); ++i) {
    if (scans_[i].resampling == nullptr) order_.push_back(i);
  }
  std::ranges::sort(order_, {}, [&](uint32_t i) { return std::pair(GroupKey(scans_[i]), i); });
  const bool has_squares = MarkSquares();
  AddGroups(Bundled::kAsOneWindow);
  if (has_squares) AddGroups(Bundled::kAsSquare);

  const BundleGroup* groups = writer.AddTable<BundleGroup>(groups_);
  const Bundle* bundles = writer.AddTable<Bundle>(bundles_);
  const Window* windows = writer.AddTable<Window>(windows_);
  for (ScanLaunch& launch : launches_) {
    launch.groups = groups;
    launch.bundles = bundles;
    launch.windows = windows;
    groups += launch.group_count;
  }
}

bool ScanPlan::MarkSquares() {
  bool found = false;
  for (const uint32_t scan : order_) {
    const std::span<const Placement> placements = scans_[scan].placements;
    for (size_t i = 0; i < placements.size(); ++i) {
      if (!StartsWithSquare(placements.subspan(i))) continue;
      const std::span square(&bundled_[first_samples_[scan] + i], kMostNeighbours);
      if (std::ranges::count(square, Bundled::kAsOneWindow) < kMostNeighbours) continue;
      std::ranges::fill(square, Bundled::kNot);
      square[0] = Bundled::kAsSquare;
      found = true;
    }
  }
  return found;
}

void ScanPlan::AddGroups(Bundled kind) {
  // Scans that share a set share a group, as long as the scene rows that they are reading stay in
  // the cache: past that, fetching the reticles again costs less than fetching the scenes again.
  for (size_t first = 0, end = 0; first < order_.size(); first = end) {
    const Scan& leader = scans_[order_[first]];
    int64_t in_use = BytesInUse(leader);
    for (end = first + 1; end < order_.size(); ++end) {
      const Scan& scan = scans_[order_[end]];
      in_use += BytesInUse(scan);
      if (GroupKey(scan) != GroupKey(leader) || in_use > device_.cache_bytes * 2 / 3) break;
    }
    AddGroup(std::span(order_).subspan(first, end - first), kind);
  }
}

void ScanPlan::AddGroup(std::span<const uint32_t> scans, Bundled kind) {
  // Each use is a reticle, a scan and a sample in one number, so sorting puts them in bundles.
  static_assert(kMaxSamples <= 1 << 16);
  uses_.clear();
  for (const uint32_t scan : scans) {
    for (uint32_t i = 0; const Placement& placement : scans_[scan].placements) {
      if (bundled_[first_samples_[scan] + i] == kind) {
        uses_.push_back(static_cast<uint64_t>(placement.reticle) << 32 | scan << 16 | i);
      }
      ++i;
    }
  }
  if (uses_.empty()) return;
  std::ranges::sort(uses_);

  const Scan& leader = scans_[scans.front()];
  const Shape shape = leader.set.shape.reticle;
  const bool squares = kind == Bundled::kAsSquare;
  const uint32_t each = squares ? kMostNeighbours : 1;
  const size_t first_bundle = bundles_.size();
  for (const uint64_t use : uses_) {
    const auto reticle = static_cast<int32_t>(use >> 32);
    if (bundles_.size() == first_bundle || bundles_.back().reticle != reticle ||
        bundles_.back().windows == each * kMaxBundleWindows) {
      bundles_.push_back({reticle, static_cast<uint32_t>(windows_.size()), 0});
    }
    bundles_.back().windows += each;
    for (uint32_t i = 0; i < each; ++i)
      windows_.push_back(WindowOf(use >> 16 & 0xFFFF, (use & 0xFFFF) + i));
  }

  const SetView set = ViewOf(leader.set);
  if (launches_.empty() || launches_.back().type != leader.scene.type ||
      launches_.back().plain != set.plain() || launches_.back().squares != squares) {
    launches_.push_back({.type = leader.scene.type, .plain = set.plain(), .squares = squares});
  }
  ScanLaunch& launch = launches_.back();
  const BundleGroup& group = groups_.emplace_back(BundleGroup{
      set, static_cast<uint32_t>(TilesAcross(shape)), static_cast<uint32_t>(first_bundle),
      static_cast<uint32_t>(bundles_.size() - first_bundle), launch.jobs});
  if (launch.group_count++ == 0) launch.first_group = group;
  launch.jobs += group.bundles * TileCount(shape);
}

void ScanPlan::StageAngles(TableWriter& writer) {
  order_.clear();
  for (uint32_t i = 0; i < scans_.size(); ++i) {
    if (scans_[i].resampling != nullptr) order_.push_back(i);
  }
  if (order_.empty()) return;
  std::ranges::sort(order_, {},
                    [&](uint32_t i) { return std::pair(AngleKey(scans_[i], device_), i); });
  const StandardFloatEnvironment environment;
  for (size_t i = 0; i < order_.size(); ++i) {
    const auto key = AngleKey(scans_[order_[i]], device_);
    if (i == 0 || key != AngleKey(scans_[order_[i - 1]], device_)) {
      const auto [type, method, height, width, shared_floats] = key;
      angle_launches_.push_back({type, method, {height, width}, shared_floats, nullptr, 0});
    }
    AddAngles(order_[i]);
  }

  const AngleSample* samples = writer.AddTable<AngleSample>(angle_samples_);
  for (AngleLaunch& launch : angle_launches_) {
    launch.samples = samples;
    samples += launch.sample_count;
  }
}

void ScanPlan::AddAngles(uint32_t index) {
  static_assert(kMaxSamples < 1 << 16, "A grid has a row for each sample.");
  const Scan& scan = scans_[index];
  static_assert(kMostNeighbours <= AngleSample::kMostWindows);
  AngleLaunch& launch = angle_launches_.back();
  for (size_t i = 0; i < scan.placements.size(); ++launch.sample_count) {
    const auto count = static_cast<uint32_t>(
        launch.shared_floats > 0 ? 1 : CountAtFirstAngle(scan.degrees.subspan(i)));
    angle_samples_.push_back({{}, Resampler(*scan.resampling, scan.degrees[i]), count});
    for (Window& window : std::span(angle_samples_.back().windows, count)) {
      window = WindowOf(index, i++);
    }
  }
}

}  // namespace reticle::gpu
