#include "client/remote/dealing/recruiter.h"

#include <algorithm>
#include <utility>

namespace reticle::client {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTimeBetweenLookups{2000};
// A node that is down may soon be back. One that was of no use is less likely to have changed, and
// each attempt costs it a session.
constexpr milliseconds kFirstPauseAfterFailure{250};
constexpr milliseconds kLongestPauseAfterFailure{2000};
constexpr milliseconds kFirstPauseIfOfNoUse{750};
constexpr milliseconds kLongestPauseIfOfNoUse{30000};

}  // namespace

const std::vector<Endpoint>& Recruiter::Endpoints(Clock::time_point now) {
  if (!lookup_.valid() && now >= next_lookup_) lookup_ = network_.EndpointsLater();
  if (lookup_.valid() && lookup_.wait_for(milliseconds(0)) == std::future_status::ready) {
    next_lookup_ = now + kTimeBetweenLookups;
    if (EndpointList found = lookup_.get(); found.ok()) endpoints_ = *std::move(found);
    router_.Shuffle(endpoints_);
  }
  return endpoints_;
}

bool Recruiter::IsDue(const std::string& address, Clock::time_point now) const {
  const auto found = attempts_.find(address);
  return found == attempts_.end() || now >= found->second.next;
}

bool Recruiter::Lost(const std::string& address, bool had_served, bool failed,
                     Clock::time_point now) {
  Attempts& attempts = attempts_[address];
  if (now >= attempts.next) {  // Several connections to one node end together.
    attempts.pause =
        std::clamp<Clock::duration>(had_served && failed ? Clock::duration() : 2 * attempts.pause,
                                    failed ? kFirstPauseAfterFailure : kFirstPauseIfOfNoUse,
                                    failed ? kLongestPauseAfterFailure : kLongestPauseIfOfNoUse);
    attempts.next = now + attempts.pause;
  }
  return failed && (!std::exchange(attempts.has_failed, true) || had_served);
}

}  // namespace reticle::client
