#include "engine/serving/load_meter.h"

#include <algorithm>
#include <cmath>

namespace reticle::engine {
namespace {

constexpr double kTicksOfActivity = 20;
// An idle session still counts a little, so that sessions spread over nodes that are all idle.
constexpr double kIdleShare = 0.01;
constexpr double kLeastBusyShare = 0.25;

// Lanes also wait for their helpers and share cores with them, so on a host of its own a node's
// lanes are on a processor for this share of a batch, or more.
constexpr double kUsualProcessorShare = 0.6;
constexpr double kSecondsRemembered = 1;
// One long stop, as under a debugger, says little about the node's speed afterwards.
constexpr double kMostSecondsInATick = 0.25;
// An idle node learns nothing of its host, and regains its full speed over a minute or so.
constexpr double kSecondsForgivenInATick = 0.0005;

int64_t Millionths(double share) { return std::llround(share * 1e6); }

}  // namespace

void LoadMeter::Activity::Tick(bool had_work) {
  if (share_ > 0) Set(share_ + ((had_work ? 1 : kIdleShare) - share_) / kTicksOfActivity);
}

bool LoadMeter::Activity::is_busy() const { return share_ >= kLeastBusyShare; }

void LoadMeter::Activity::Set(double share) {
  meter_.busy_millionths_ += Millionths(share) - Millionths(share_);
  share_ = share;
}

NodeLoad LoadMeter::Load(const std::string& tenant) const {
  NodeLoad load = resources_.Load(tenant);
  load.busy_sessions = static_cast<double>(busy_millionths_) / 1e6;
  load.speed *= share_of_speed_;
  return load;
}

void LoadMeter::Tick(LaneTimes times) {
  // A GPU's lanes wait for their device, so their processor time says nothing of its speed.
  if (!resources_.backend().info().shares_host_memory) return;
  const auto seconds = [](Duration time) {
    return std::min(std::chrono::duration<double>(time).count(), kMostSecondsInATick) +
           kSecondsForgivenInATick;
  };
  const double in_batches = seconds(times.in_batches - last_.in_batches);
  const double kept = std::exp(-in_batches / kSecondsRemembered);
  seconds_in_batches_ = seconds_in_batches_ * kept + in_batches;
  seconds_on_processor_ =
      seconds_on_processor_ * kept + seconds(times.on_processor - last_.on_processor);
  last_ = times;
  share_of_speed_ =
      std::min(1.0, seconds_on_processor_ / seconds_in_batches_ / kUsualProcessorShare);
}

}  // namespace reticle::engine
