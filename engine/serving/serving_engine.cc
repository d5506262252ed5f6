#include "engine/serving/serving_engine.h"

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr int kWorkers = 4;
// Each piece of advice may move a session. At this pace the next finds that move in both nodes'
// loads, so sessions do not rush to one node together.
constexpr Duration kTimeBetweenAdvice = std::chrono::milliseconds(100);

absl::Status ShuttingDown() { return absl::AbortedError("the node is shutting down"); }

}  // namespace

absl::StatusOr<std::unique_ptr<ServingEngine>> ServingEngine::Create(Backend& backend,
                                                                     Options options,
                                                                     Observer& observer) {
  auto watchdog = std::make_unique<Watchdog>(backend, options.now);
  std::vector<std::unique_ptr<Lane>> lanes(options.lanes > 0 ? options.lanes
                                                             : backend.info().lanes);
  for (std::unique_ptr<Lane>& lane : lanes) {
    RETICLE_ASSIGN_OR_RETURN(lane, watchdog->NewLane());
  }
  return std::unique_ptr<ServingEngine>(
      new ServingEngine(std::move(watchdog), std::move(options), observer, std::move(lanes)));
}

ServingEngine::ServingEngine(std::unique_ptr<Watchdog> watchdog, Options options,
                             Observer& observer, std::vector<std::unique_ptr<Lane>> lanes)
    : lanes_(static_cast<int>(lanes.size())),
      watchdog_(std::move(watchdog)),
      resources_(*watchdog_, std::move(options), observer),
      scheduler_(resources_, std::move(lanes)),
      workers_(kWorkers) {}

ServingEngine::~ServingEngine() {
  MutexLock lock(mutex_);
  while (!sessions_.empty()) lock.Wait(session_gone_);
}

absl::StatusOr<std::shared_ptr<ServedSession>> ServingEngine::NewSession(const Caller& caller) {
  absl::StatusOr<std::shared_ptr<ServedSession>> session = Admit(caller);
  if (!session.ok()) resources_.observer().SessionEnded(caller, {}, session.status());
  return session;
}

absl::StatusOr<std::shared_ptr<ServedSession>> ServingEngine::Admit(const Caller& caller) {
  const MutexLock lock(mutex_);
  if (draining_) return ShuttingDown();
  RETICLE_ASSIGN_OR_RETURN(Budget::Reservation slot, resources_.Admit(caller.tenant));
  const uint64_t id = ++sessions_made_;
  const auto forget = [this, id] {
    const MutexLock relock(mutex_);
    sessions_.erase(id);
    session_gone_.notify_all();
  };
  return sessions_[id] =
             std::make_shared<ServedSession>(resources_, Threads{scheduler_, workers_, builder_},
                                             load_, gate_, id, caller, std::move(slot), forget);
}

void ServingEngine::Drain() {
  {
    const MutexLock lock(mutex_);
    draining_ = true;
  }
  for (const auto& session : Sessions()) session->End(ShuttingDown());
}

void ServingEngine::AbandonFrames() {
  for (const auto& session : Sessions()) session->EndAtOnce(ShuttingDown());
}

bool ServingEngine::AwaitNoSessions(Time deadline) {
  MutexLock lock(mutex_);
  while (!sessions_.empty() && lock.WaitUntil(session_gone_, deadline)) {
  }
  return sessions_.empty();
}

void ServingEngine::Tick() {
  const Options& options = resources_.options();
  const Time now = options.now();
  const Progress progress = watchdog_->progress();
  if (progress.oldest && now - progress.oldest->started > options.hang_timeout) {
    resources_.FailDevice(absl::DeadlineExceededError(
        absl::StrCat(progress.oldest->what, " has run for more than ",
                     std::chrono::duration<double>(options.hang_timeout).count(), " s")));
  }
  resources_.store().Tick();
  load_.Tick(scheduler_.lane_times());
  const std::vector<std::shared_ptr<ServedSession>> sessions = Sessions();
  for (const auto& session : sessions) session->Tick(now, progress);
  AdviseOne(now, sessions);
}

void ServingEngine::AdviseOne(Time now, std::span<const std::shared_ptr<ServedSession>> sessions) {
  for (size_t tried = 0; now >= next_advice_ && tried < sessions.size(); ++tried) {
    next_advised_ = (next_advised_ + 1) % sessions.size();
    if (sessions[next_advised_]->Advise(now)) next_advice_ = now + kTimeBetweenAdvice;
  }
}

ServingEngine::Stats ServingEngine::stats() const {
  const ServerInfo info = resources_.Info("");
  return {.sessions = info.session_count,
          .queued_frames = scheduler_.depth() + gate_.waiting(),
          .lanes = lanes_,
          .store = resources_.store().stats(),
          .device_memory = info.device_memory,
          .host_memory = info.host_memory,
          .load = load_.Load("")};
}

ServerInfo ServingEngine::Info(const std::string& tenant, bool with_sessions) const {
  ServerInfo info = resources_.Info(tenant);
  info.load = load_.Load(tenant);
  if (!with_sessions) return info;
  for (const auto& session : Sessions()) {
    if (session->caller().tenant != tenant) continue;
    if (std::optional<SessionInfo> open = session->Info()) info.sessions.push_back(*open);
  }
  return info;
}

std::vector<std::shared_ptr<ServedSession>> ServingEngine::Sessions() const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<ServedSession>> sessions;
  for (const auto& [id, session] : sessions_) sessions.push_back(session);
  return sessions;
}

}  // namespace reticle::engine
