#include "client/remote/placement/recent_failures.h"

#include <algorithm>

#include "client/remote/failures.h"
#include "util/fork_guard.h"

namespace reticle::client {
namespace {

// Finding that a node is still silent costs a wait, and finding any other failure costs little.
constexpr std::chrono::seconds kTimeAvoidedIfSilent{5};
constexpr std::chrono::seconds kTimeAvoided{1};

}  // namespace

void RecentFailures::Add(const std::string& address, const absl::Status& cause,
                         Clock::time_point now) {
  const ForkGuard guard;  // No child may inherit the lock while it is held.
  const MutexLock lock(mutex_);
  std::erase_if(until_, [&](const auto& entry) { return entry.second <= now; });
  until_[address] = now + (IsSilence(cause) ? kTimeAvoidedIfSilent : kTimeAvoided);
}

Clock::time_point RecentFailures::AvoidedUntil(const std::string& address,
                                               Clock::time_point now) const {
  const ForkGuard guard;
  const MutexLock lock(mutex_);
  const auto found = until_.find(address);
  return found == until_.end() ? now : std::max(now, found->second);
}

}  // namespace reticle::client
