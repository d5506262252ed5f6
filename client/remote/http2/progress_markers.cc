#include "client/remote/http2/progress_markers.h"

#include <algorithm>

namespace reticle::client {
namespace {

constexpr int64_t kClosestSpacing = 16 << 10;
// A quick link that suddenly slows to this pace still passes a marker within the timeout. If it
// gets slower still, the session may move once, and then begins with close markers again.
constexpr double kSlowBytesPerSecond = 200'000;
constexpr double kMarkersPerTimeout = 32;
// A shaped link may pass a burst at full speed, so the spacing grows only in steps.
constexpr double kMostGrowth = 4;

}  // namespace

ProgressMarkers::ProgressMarkers(std::chrono::nanoseconds timeout)
    : timeout_(timeout),
      widest_spacing_(std::max<double>(kClosestSpacing, kSlowBytesPerSecond * timeout_.count())),
      spacing_(kClosestSpacing) {}

int64_t ProgressMarkers::bytes_until_next() const {
  return std::max<int64_t>(1, spacing_ - since_marker_);
}

bool ProgressMarkers::Count(int64_t bytes, int64_t in_message) {
  since_marker_ += bytes;
  if (since_marker_ < spacing_) return false;
  unacknowledged_.push_back({std::min(since_marker_, in_message), Clock::now()});
  since_marker_ = 0;
  return true;
}

void ProgressMarkers::Acknowledge() {
  if (unacknowledged_.empty()) return;
  const Marker marker = unacknowledged_.front();
  unacknowledged_.pop_front();
  const Clock::time_point now = Clock::now();
  const auto taken = now - std::max(marker.sent, last_acknowledged_) + Clock::duration(1);
  last_acknowledged_ = now;
  if (marker.bytes < kClosestSpacing) return;  // Too few bytes to time the link by.
  const double growth = std::min(timeout_ / kMarkersPerTimeout / taken, kMostGrowth);
  const auto fitting = static_cast<int64_t>(std::clamp<double>(
      static_cast<double>(marker.bytes) * growth, kClosestSpacing, widest_spacing_));
  spacing_ = growth < 1 ? std::min(spacing_, fitting) : std::max(spacing_, fitting);
}

}  // namespace reticle::client
