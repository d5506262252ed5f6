#include "server/telemetry.h"

#include <spdlog/spdlog.h>

#include "util/text.h"

namespace reticle::server {

void Telemetry::SessionOpened(const engine::Caller& caller, const SessionInfo& session) {
  metrics_.SessionOpened(caller, session);
  spdlog::info("session {} opened: tenant {}, label {}, peer {}, scene {} {}", session.id,
               Quoted(caller.tenant), Quoted(session.label), Quoted(caller.peer),
               ToString(session.scene), ToString(session.type));
}

void Telemetry::SessionEnded(const engine::Caller& caller, const SessionInfo& session,
                             const absl::Status& status) {
  metrics_.SessionEnded(caller, session, status);
  const bool usual = status.ok() || absl::IsCancelled(status) || absl::IsAborted(status);
  const auto level = usual ? spdlog::level::info : spdlog::level::warn;
  if (session.scene.pixels() == 0) {
    spdlog::log(level, "no session for tenant {}, peer {}: {}", Quoted(caller.tenant),
                Quoted(caller.peer), status.ToString());
    return;
  }
  spdlog::log(level, "session {} ended after {} frames in {:.1f} s: {}", session.id, session.frames,
              session.age.count(), status.ToString());
}

void Telemetry::SetAttached(const absl::Status& status, bool cached) {
  metrics_.SetAttached(status, cached);
  if (!status.ok()) spdlog::warn("a set was refused: {}", status.ToString());
}

void Telemetry::FrameAnswered(const Answer& answer, const engine::WorkDone& work) {
  metrics_.FrameAnswered(answer, work);
  if (!answer.status.ok())
    spdlog::debug("frame {} failed: {}", answer.id, answer.status.ToString());
}

void Telemetry::DeviceFailed(const absl::Status& cause) {
  spdlog::critical("the device has failed, so this process ends: {}", std::string(cause.message()));
  on_failure_();
}

}  // namespace reticle::server
