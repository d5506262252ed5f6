#ifndef RETICLE_CLIENT_REMOTE_HTTP2_PROBES_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_PROBES_H_

#include <chrono>
#include <cstdint>
#include <deque>

#include "client/remote/waiting.h"

namespace reticle::client {

// Decides where probes go among the bytes of requests.
//
// A proxy may take megabytes at once and pass them on slowly, and gRPC tells a node nothing of a
// message until all of it has come. The client would hear nothing meanwhile. A probe is an empty
// SETTINGS frame, which HTTP/2 obliges the other end to acknowledge when it gets that far. A PING
// would not do, since gRPC drops clients that send many.
//
// Probes begin close together, and move apart as the link proves quick, to where they cost nothing.
class Probes {
 public:
  // Several should be acknowledged within each `timeout`.
  explicit Probes(std::chrono::nanoseconds timeout);

  // How many more bytes may go before the next probe. It is at least 1.
  int64_t room() const;

  // Counts the next bytes of a message, of which `in_message` have now gone. Returns whether a
  // probe must follow them.
  bool Count(int64_t bytes, int64_t in_message);

  // The oldest probe has been acknowledged.
  void Acknowledge();
  // All that was sent is known to have arrived.
  void CatchUp() { since_probe_ = 0; }

 private:
  struct Probe {
    int64_t bytes = 0;  // Those just before it that were sent with no pause.
    Clock::time_point sent;
  };

  const std::chrono::duration<double> timeout_;
  const double widest_spacing_;
  int64_t spacing_;
  int64_t since_probe_ = 0;
  std::deque<Probe> unacknowledged_ = {{}};  // A connection begins with a SETTINGS frame.
  Clock::time_point last_acknowledged_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_PROBES_H_
