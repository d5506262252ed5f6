#ifndef RETICLE_CLIENT_REMOTE_DEALING_RECRUITER_H_
#define RETICLE_CLIENT_REMOTE_DEALING_RECRUITER_H_

#include <future>
#include <map>
#include <string>
#include <vector>

#include "client/remote/placement/router.h"

namespace reticle::client {

// Keeps the list of a pool's addresses up to date through a stack, and spaces out the attempts to
// take on each. It never waits.
class Recruiter {
 public:
  // Both must outlive it.
  Recruiter(const Network& network, Router& router) : network_(network), router_(router) {}

  // The pool's members as last looked up, in a random order. It is empty until the first lookup has
  // ended.
  const std::vector<Endpoint>& Endpoints(Clock::time_point now);
  bool is_looking_up() const { return lookup_.valid(); }

  bool IsDue(const std::string& address, Clock::time_point now) const;
  // A member at the address is gone. Returns whether that is news: it had served, or it is the
  // first there to fail.
  bool Lost(const std::string& address, bool had_served, bool failed, Clock::time_point now);

 private:
  struct Attempts {
    Clock::time_point next;
    Clock::duration pause{};
    bool has_failed = false;
  };

  const Network& network_;
  Router& router_;
  std::vector<Endpoint> endpoints_;
  std::future<EndpointList> lookup_;
  Clock::time_point next_lookup_;
  std::map<std::string, Attempts> attempts_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_DEALING_RECRUITER_H_
