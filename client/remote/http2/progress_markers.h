// Places markers among the bytes of requests, whose acknowledgements show how far those have got.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_PROGRESS_MARKERS_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_PROGRESS_MARKERS_H_

#include <chrono>
#include <cstdint>
#include <deque>

#include "client/remote/waiting.h"

namespace reticle::client {

// A proxy may take megabytes at once and pass them on slowly, and gRPC tells a node nothing of a
// message until all of it has come. The client would hear nothing meanwhile. A marker is an empty
// SETTINGS frame, which HTTP/2 obliges the other end to acknowledge when it gets that far. A PING
// would not do, since gRPC drops clients that send many.
//
// Markers begin close together, and move apart as the link proves quick, to where they cost
// nothing.
class ProgressMarkers {
 public:
  // Several markers should be acknowledged within each `timeout`.
  explicit ProgressMarkers(std::chrono::nanoseconds timeout);

  // The result is at least 1.
  int64_t bytes_until_next() const;

  // Counts the next bytes of a message, of which `in_message` have now gone. Returns whether a
  // marker must follow them.
  bool Count(int64_t bytes, int64_t in_message);

  // Records that the oldest marker has been acknowledged.
  void Acknowledge();
  // Records that everything sent is known to have arrived.
  void CatchUp() { since_marker_ = 0; }

 private:
  struct Marker {
    int64_t bytes = 0;  // How many bytes were sent, with no pause, just before the marker.
    Clock::time_point sent;
  };

  const std::chrono::duration<double> timeout_;
  const double widest_spacing_;
  int64_t spacing_;
  int64_t since_marker_ = 0;
  std::deque<Marker> unacknowledged_ = {{}};  // A connection begins with a SETTINGS frame.
  Clock::time_point last_acknowledged_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_PROGRESS_MARKERS_H_
