#include "client/remote/placement/local_trials.h"

#include <algorithm>
#include <utility>

namespace reticle::client {
namespace {

// The first frames on a member bring the whole scene, and find no kept sums.
constexpr int kWarmingFrames = 2;
constexpr size_t kFramesCompared = 9;
// No node answers sooner than this, so quicker frames need no trial.
constexpr Seconds kShortestRoundTrip{100e-6};
// The time in frames between trials, as a multiple of what a trial costs.
constexpr double kTimeBeforeFirstTrial = 20;
constexpr double kTimeBetweenTrials = 50;
constexpr Seconds kLeastTimeBetweenTrials{1};
// With equal times, the session goes back to this process, and spares the nodes.
constexpr double kFavourToLocal = 1.05;

}  // namespace

void LocalTrials::Record(bool was_local, Seconds taken) {
  if (was_local != is_local_) {  // A failure or a stack has moved the session.
    Moved({});
    rival_.reset();
  }
  (rival_ ? trial_cost_ : spent_) += taken;
  if (++frames_here_ <= kWarmingFrames) return;
  frames_here_ = kWarmingFrames;
  if (times_.size() == kFramesCompared) times_.erase(times_.begin());
  times_.push_back(taken);
  if (rival_ && !has_lost_) Judge();
}

void LocalTrials::Judge() {
  const Seconds rival = rival_.value_or(Seconds());
  const bool is_hopeless = times_.size() >= 2 && std::ranges::min(times_) > 2 * rival;
  if (times_.size() < kFramesCompared && !is_hopeless) return;
  has_lost_ = is_local_ ? Median() > rival * kFavourToLocal : Median() * kFavourToLocal > rival;
  if (!has_lost_) EndTrial();
}

bool LocalTrials::WantsOtherSide(absl::FunctionRef<Seconds()> guess_cost) const {
  if (rival_) return has_lost_;
  if (times_.size() < 3 || (is_local_ && std::ranges::min(times_) < kShortestRoundTrip))
    return false;
  return spent_ >= (due_ ? *due_ : kTimeBeforeFirstTrial * guess_cost());
}

void LocalTrials::Moved(Seconds taken) {
  trial_cost_ += taken;
  if (rival_) {
    EndTrial();
  } else if (!times_.empty()) {
    rival_ = Median();
  }
  is_local_ = !is_local_;
  frames_here_ = 0;
  times_.clear();
}

void LocalTrials::Stayed(Seconds taken) {
  trial_cost_ += taken;
  EndTrial();
}

void LocalTrials::EndTrial() {
  due_ = std::max(kLeastTimeBetweenTrials, kTimeBetweenTrials * std::exchange(trial_cost_, {}));
  spent_ = {};
  rival_.reset();
  has_lost_ = false;
}

Seconds LocalTrials::Median() const {
  std::vector<Seconds> sorted = times_;
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2];
}

}  // namespace reticle::client
