#ifndef RETICLE_ENGINE_OBSERVER_H_
#define RETICLE_ENGINE_OBSERVER_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "core/model/messages.h"
#include "engine/options.h"

namespace reticle::engine {

// Whose session it is.
struct Caller {
  std::string tenant;
  std::string peer;
};

// The arithmetic that one answer stands for.
struct WorkDone {
  int64_t frames = 1;
  int64_t samples = 0;
  int64_t sums = 0;  // More than the samples, if some lie between pixels.
  int64_t reticle_pixels = 0;
  int64_t layers = 0;
  // The shares of the sums that each shortcut saved.
  double kept_share = 0;
  double zero_share = 0;
};

// Hears what the engine does, on any thread and often under a lock: it must be quick, and must not
// call the engine.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void SessionOpened(const Caller& /*caller*/, const SessionInfo& /*session*/) {}
  // This is also called for a session that was refused or never opened, whose scene has no pixels.
  virtual void SessionEnded(const Caller& /*caller*/, const SessionInfo& /*session*/,
                            const absl::Status& /*status*/) {}

  // `cached` says that the node had the set.
  virtual void SetAttached(const absl::Status& /*status*/, bool /*cached*/) {}
  virtual void SetEvicted() {}

  virtual void FrameAnswered(const Answer& /*answer*/, const WorkDone& /*work*/) {}
  virtual void BatchRan(int /*frames*/, Duration /*taken*/) {}
  // From when a reply was ready until the transport had taken it.
  virtual void ReplySent(Duration /*taken*/) {}
  virtual void BytesReceived(int64_t /*bytes*/) {}
  virtual void BytesSent(int64_t /*bytes*/) {}

  // The device gave an error or hung, and the engine answers no more frames. Heard at most once.
  virtual void DeviceFailed(const absl::Status& /*cause*/) {}
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_OBSERVER_H_
