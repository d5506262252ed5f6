#include "client/remote/placement/costs.h"

#include <algorithm>
#include <functional>

#include "client/remote/placement/load_survey.h"
#include "core/planning/offsets.h"
#include "util/host.h"

namespace reticle::client {
namespace {

// Multiplications a second on one core.
constexpr double kProductRate = 1.2e10;
constexpr double kScanRate = 3e9;
constexpr double kAngleRate = 3e8;
// Bytes a second.
constexpr double kMemoryRate = 1e10;
constexpr double kConnectionRate = 3e9;
constexpr double kUploadRate = 5e8;  // A set is also hashed and compacted.
// A window is granted again only after some of it has been read, so it is never all in use.
constexpr double kShareOfWindowInUse = 0.6;

bool AreAllEqual(const std::vector<double>& offsets) {
  return std::ranges::adjacent_find(offsets, std::not_equal_to()) == offsets.end();
}

Seconds WindowTime(int64_t bytes, Link::Path path) {
  if (path.window_bytes == 0) return {};
  return path.round_trip * bytes / (kShareOfWindowInUse * static_cast<double>(path.window_bytes));
}

}  // namespace

FrameCost FrameCost::Of(const SampleList& samples, const SessionSet& set, SceneLayout scene,
                        bool in_stack) {
  const int64_t count = std::max<int64_t>(samples.count(), 0);
  const bool is_product = in_stack && AreAllEqual(samples.dx) && AreAllEqual(samples.dy);
  const double rate = !samples.degrees().empty() ? kAngleRate
                      : is_product               ? kProductRate
                                                 : kScanRate;
  // A pixel of a sparse set takes about as long as so many of a dense one.
  constexpr double kSparsePixelWork = 4;
  const SetShape shape = set.request.sampled_shape();
  const std::optional<int64_t> nonzero = set.request.nonzero_pixels;
  const double pixels = nonzero ? kSparsePixelWork * static_cast<double>(*nonzero + 1) / shape.count
                                : static_cast<double>(shape.reticle.pixels());
  const double work =
      static_cast<double>(count) * (HasWholeOffsets(samples) ? 1 : kMostNeighbours) * pixels;
  return {Seconds(work / rate), std::max(scene.bytes(), count * int64_t{sizeof(double)})};
}

Seconds FrameCost::TimeWithNoWindowOn(const OpenLink& link) const {
  const double rate = link.endpoint.is_local() ? kMemoryRate : kConnectionRate;
  return std::max(on_one_core / PresentShare(link.opened.load),
                  Seconds(static_cast<double>(bytes) / rate));
}

Seconds FrameCost::TimeOn(const OpenLink& link) const {
  return std::max(TimeWithNoWindowOn(link), WindowTime(bytes, link.link->path()));
}

LocalCores::LocalCores(const Opened& local) : speed_(local.load.speed) {
  static const int cores = HostCores();
  if (local.node.backend == "cpu" && speed_ >= cores) host_ = local.node.name;
}

Seconds UploadTime(int64_t bytes, Link::Path path) {
  return std::max(Seconds(static_cast<double>(bytes) / kUploadRate), WindowTime(bytes, path));
}

}  // namespace reticle::client
