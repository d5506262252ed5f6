#include "client/remote/http2/probes.h"

#include <algorithm>

namespace reticle::client {
namespace {

constexpr int64_t kClosestSpacing = 16 << 10;
// A quick link that suddenly slows to this pace still passes a probe within the timeout. If it gets
// slower still, the session may move once, and then begins with close probes again.
constexpr double kSlowBytesPerSecond = 200'000;
constexpr double kProbesPerTimeout = 32;
// A shaped link may pass a burst at full speed, so the spacing grows only in steps.
constexpr double kMostGrowth = 4;

}  // namespace

Probes::Probes(std::chrono::nanoseconds timeout)
    : timeout_(timeout),
      widest_spacing_(std::max<double>(kClosestSpacing, kSlowBytesPerSecond * timeout_.count())),
      spacing_(kClosestSpacing) {}

int64_t Probes::room() const { return std::max<int64_t>(1, spacing_ - since_probe_); }

bool Probes::Count(int64_t bytes, int64_t in_message) {
  since_probe_ += bytes;
  if (since_probe_ < spacing_) return false;
  unacknowledged_.push_back({std::min(since_probe_, in_message), Clock::now()});
  since_probe_ = 0;
  return true;
}

void Probes::Acknowledge() {
  if (unacknowledged_.empty()) return;
  const Probe probe = unacknowledged_.front();
  unacknowledged_.pop_front();
  const Clock::time_point now = Clock::now();
  const auto taken = now - std::max(probe.sent, last_acknowledged_) + Clock::duration(1);
  last_acknowledged_ = now;
  if (probe.bytes < kClosestSpacing) return;  // So few say nothing of the link's pace.
  const double growth = std::min(timeout_ / kProbesPerTimeout / taken, kMostGrowth);
  const auto fitting = static_cast<int64_t>(std::clamp<double>(
      static_cast<double>(probe.bytes) * growth, kClosestSpacing, widest_spacing_));
  spacing_ = growth < 1 ? std::min(spacing_, fitting) : std::max(spacing_, fitting);
}

}  // namespace reticle::client
