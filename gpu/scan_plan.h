// Turns scans into the kernels' tables and arguments. A plan calls no CUDA, can be reused, and
// allocates only when it is made.
#ifndef RETICLE_GPU_SCAN_PLAN_H_
#define RETICLE_GPU_SCAN_PLAN_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/backend.h"
#include "gpu/kernels/tables.h"
#include "gpu/table_writer.h"

namespace reticle::gpu {

SetView ViewOf(const DeviceSet& set);

class ScanPlan {
 public:
  static constexpr int64_t kMaxSamples = 8192;
  // This is enough for one sample of the largest reticle that a server can allow.
  static constexpr int64_t kMaxTileSums = 1 << 22;
  // Past this many, a sample with kept sums has all its tiles summed again.
  static constexpr int64_t kMaxStaleTiles = 1 << 16;
  // The most that Stage gives the writer.
  static constexpr int64_t kMaxTableBytes =
      kMaxSamples * (std::max({sizeof(Window) + sizeof(Bundle) + sizeof(BundleGroup),
                               sizeof(AngleSample), sizeof(KeptSample)}) +
                     sizeof(TileSums)) +
      kMaxStaleTiles * sizeof(StaleTile) + 8 * TableWriter::kAlignment;

  // `tile_sums` is kMaxTileSums doubles on the device, for the samples that keep none.
  ScanPlan(const DeviceTraits& device, double* tile_sums);

  // Takes as many of the scan's leading samples as there is room for, and says how many. An empty
  // plan takes at least one.
  int64_t Add(const Scan& scan);

  bool empty() const { return scans_.empty(); }

  // The scans that were added, cut to the samples taken. Radiances come out in this order, with a
  // gap for each that stays on the device.
  std::span<const Scan> scans() const { return scans_; }

  // Builds the tables and gives them to `writer`.
  void Stage(TableWriter& writer);

  // What to launch, once staged: the lone scan if there is one, all the others, and then the fold.
  const LoneLaunch* lone() const { return fold_.table == nullptr ? &lone_ : nullptr; }
  std::span<const ScanLaunch> launches() const { return launches_; }
  std::span<const AngleLaunch> angle_launches() const { return angle_launches_; }
  const StaleLaunch& stale() const { return stale_; }  // This may list no tiles.
  const FoldLaunch& fold() const { return fold_; }
  double* tile_sums() const { return tile_sums_; }

  void Clear();

 private:
  // How a sample joins a bundle, if it does.
  enum class Bundled : uint8_t {
    kNot,  // Only the sample's stale tiles are summed, or it is one of the last three of a square.
    kAsOneWindow,
    kAsSquare,
  };

  Window WindowOf(uint32_t scan, size_t sample) const;
  void PlanLone();
  // Lists the stale tiles of the samples with kept sums, and sets bundled_.
  void StageKept(TableWriter& writer);
  void StageBundles(TableWriter& writer);
  // Marks each square's samples in bundled_, and returns whether there are any.
  bool MarkSquares();
  void AddGroups(Bundled kind);
  void AddGroup(std::span<const uint32_t> scans, Bundled kind);
  void StageAngles(TableWriter& writer);
  void AddAngles(uint32_t index);

  const DeviceTraits device_;
  double* const tile_sums_;

  std::vector<Scan> scans_;
  std::vector<uint32_t> first_samples_;  // For each scan.
  std::vector<TileSums> sums_;           // For each sample.
  std::vector<Bundled> bundled_;         // For each sample.
  int64_t tiles_ = 0;                    // Of all the samples.

  std::vector<uint32_t> order_;
  std::vector<uint64_t> uses_;
  std::vector<Window> windows_;
  std::vector<Bundle> bundles_;
  std::vector<BundleGroup> groups_;
  std::vector<ScanLaunch> launches_;
  std::vector<AngleSample> angle_samples_;
  std::vector<AngleLaunch> angle_launches_;
  std::vector<KeptSample> kept_samples_;
  std::vector<StaleTile> stale_tiles_;
  StaleLaunch stale_{};
  LoneLaunch lone_{};
  FoldLaunch fold_{};
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_SCAN_PLAN_H_
