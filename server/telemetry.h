#ifndef RETICLE_SERVER_TELEMETRY_H_
#define RETICLE_SERVER_TELEMETRY_H_

#include <functional>
#include <utility>

#include "engine/observer.h"

namespace reticle::server {

// Logs what an operator would look for, and passes every event on to be counted.
class Telemetry final : public engine::Observer {
 public:
  // `on_failure` is called when the device fails.
  Telemetry(engine::Observer& metrics, std::function<void()> on_failure)
      : metrics_(metrics), on_failure_(std::move(on_failure)) {}

  void SessionOpened(const engine::Caller& caller, const SessionInfo& session) override;
  void SessionEnded(const engine::Caller& caller, const SessionInfo& session,
                    const absl::Status& status) override;
  void SetAttached(const absl::Status& status, bool cached) override;
  void FrameAnswered(const Answer& answer, const engine::WorkDone& work) override;
  void DeviceFailed(const absl::Status& cause) override;

  void SetEvicted() override { metrics_.SetEvicted(); }
  void BatchRan(int frames, engine::Duration taken) override { metrics_.BatchRan(frames, taken); }
  void ReplySent(engine::Duration taken) override { metrics_.ReplySent(taken); }
  void BytesReceived(int64_t bytes) override { metrics_.BytesReceived(bytes); }
  void BytesSent(int64_t bytes) override { metrics_.BytesSent(bytes); }

 private:
  engine::Observer& metrics_;
  const std::function<void()> on_failure_;
};

}  // namespace reticle::server

#endif  // RETICLE_SERVER_TELEMETRY_H_
