#include "engine/engine.h"

#include <unistd.h>

#include <climits>

#include "absl/strings/str_cat.h"
#include "core/summation.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr int kWorkers = 4;

std::string HostName() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

absl::Status ShuttingDown() { return absl::AbortedError("the node is shutting down"); }

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(Backend& backend, Options options,
                                                       Observer& observer) {
  std::vector<std::unique_ptr<Lane>> lanes(options.lanes > 0 ? options.lanes
                                                             : backend.info().lanes);
  for (std::unique_ptr<Lane>& lane : lanes) {
    RETICLE_ASSIGN_OR_RETURN(lane, backend.NewLane());
  }
  return std::unique_ptr<Engine>(
      new Engine(backend, std::move(options), observer, std::move(lanes)));
}

Engine::Engine(Backend& backend, Options options, Observer& observer,
               std::vector<std::unique_ptr<Lane>> lanes)
    : options_(std::move(options)),
      node_{HostName(), RETICLE_VERSION, backend.info().name, backend.info().device,
            options_.limits},
      lanes_(static_cast<int>(lanes.size())),
      seats_({.name = "places for sessions",
              .in_bytes = false,
              .capacity = options_.limits.sessions,
              .flag = "--max-sessions",
              .tenant_capacity = options_.tenant_sessions,
              .tenant_flag = "--max-tenant-sessions"}),
      host_memory_(
          {.name = "host memory", .capacity = options_.host_bytes, .flag = "--host-memory"}),
      store_(backend, options_, observer),
      scheduler_(backend.info(), std::move(lanes), options_, observer),
      workers_(kWorkers),
      services_{options_, observer, backend, host_memory_, store_, scheduler_, workers_, builder_} {
}

Engine::~Engine() {
  MutexLock lock(mutex_);
  while (!sessions_.empty()) lock.Wait(session_gone_);
}

absl::StatusOr<std::shared_ptr<Session>> Engine::NewSession(const Caller& caller) {
  absl::StatusOr<std::shared_ptr<Session>> session = Admit(caller);
  if (!session.ok()) services_.observer.SessionEnded(caller, {}, session.status());
  return session;
}

absl::StatusOr<std::shared_ptr<Session>> Engine::Admit(const Caller& caller) {
  if (const absl::Status failure = scheduler_.failure(); !failure.ok()) {
    return absl::UnavailableError(absl::StrCat("the device has failed: ", failure.message()));
  }
  const MutexLock lock(mutex_);
  if (draining_) return ShuttingDown();
  RETICLE_ASSIGN_OR_RETURN(Budget::Reservation seat,
                           seats_.Reserve(caller.tenant, 1, "the session"));
  const uint64_t id = ++sessions_made_;
  return sessions_[id] =
             std::make_shared<Session>(services_, id, caller, std::move(seat), [this, id] {
               const MutexLock relock(mutex_);
               sessions_.erase(id);
               session_gone_.notify_all();
             });
}

void Engine::Drain() {
  {
    const MutexLock lock(mutex_);
    draining_ = true;
  }
  for (const auto& session : Sessions()) session->End(ShuttingDown());
}

bool Engine::AwaitNoSessions(Time deadline) {
  MutexLock lock(mutex_);
  while (!sessions_.empty() && lock.WaitUntil(session_gone_, deadline)) {
  }
  return sessions_.empty();
}

void Engine::Tick() {
  scheduler_.Tick();
  store_.Tick();
  for (const auto& session : Sessions()) session->Tick();
}

Engine::Stats Engine::stats() const {
  return {.sessions = seats_.used(),
          .queued_frames = scheduler_.depth(),
          .lanes = lanes_,
          .store = store_.stats(),
          .device_memory = {store_.budget().used(), store_.budget().capacity()},
          .host_memory = {host_memory_.used(), host_memory_.capacity()}};
}

ServerInfo Engine::Info(const std::string& tenant) const {
  const Stats now = stats();
  ServerInfo info{.node = node_,
                  .numerics_versions = {kNumericsVersion},
                  .session_count = static_cast<int32_t>(now.sessions),
                  .device_memory = now.device_memory,
                  .host_memory = now.host_memory,
                  .tenant = tenant};
  for (const auto& session : Sessions()) {
    if (session->caller().tenant != tenant) continue;
    if (std::optional<SessionInfo> open = session->Info()) info.sessions.push_back(*open);
  }
  return info;
}

std::vector<std::shared_ptr<Session>> Engine::Sessions() const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<Session>> sessions;
  for (const auto& [id, session] : sessions_) sessions.push_back(session);
  return sessions;
}

}  // namespace reticle::engine
