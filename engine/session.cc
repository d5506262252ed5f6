#include "engine/session.h"

#include <random>

#include "absl/strings/str_cat.h"

namespace reticle::engine {
namespace {

constexpr Duration kTimeToOpen = std::chrono::seconds(30);

// Spread out, so that sessions which began together do not all move together.
std::optional<Time> Expiry(Time started, Duration max_age) {
  if (max_age == Duration::zero()) return std::nullopt;
  std::random_device entropy;
  const double share = std::uniform_real_distribution(0.75, 1.0)(entropy);
  return started + std::chrono::duration_cast<Duration>(max_age * share);
}

}  // namespace

Session::Session(const Services& services, uint64_t id, Caller caller, Budget::Reservation seat,
                 std::function<void()> on_gone)
    : services_(services),
      caller_(std::move(caller)),
      started_(services.options.now()),
      expiry_(Expiry(started_, services.options.max_session_age)),
      on_gone_(std::move(on_gone)),
      queue_(Scheduler::NewQueue([this](Job job, bool ran) { OnJobDone(std::move(job), ran); })),
      seat_(std::move(seat)),
      info_{.id = id, .peer = caller_.peer} {}

void Session::Start(Stream& stream) {
  const MutexLock lock(mutex_);
  workspace_.emplace(services_, caller_.tenant, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->OnWoken();
  });
  stream_ = &stream;
  Advance();
}

void Session::OnRequest(ControlRequest request) {
  const MutexLock lock(mutex_);
  reading_ = false;
  if (!ending_) control_ = std::move(request);
  Advance();
}

void Session::OnFrame(FrameRequest frame) {
  const MutexLock lock(mutex_);
  reading_ = false;
  if (!ending_) Accept(std::move(frame));
  Advance();
}

void Session::OnBadRequest(const absl::Status& status) { End(status); }

void Session::OnEndOfRequests() { End(absl::OkStatus()); }

void Session::OnWritten(bool ok) {
  const MutexLock lock(mutex_);
  writing_ = false;
  if (ok) services_.observer.ReplySent(services_.options.now() - owed_.front().ready);
  owed_bytes_ -= owed_.front().bytes;
  owed_.pop_front();
  if (owed_.empty()) overdrawn_ = false;
  if (!ok) Abandon(absl::CancelledError("the client went away"));
  Advance();
}

void Session::OnCancelled() {
  const MutexLock lock(mutex_);
  Abandon(absl::CancelledError("the client went away"));
  Advance();
}

void Session::End(const absl::Status& status) {
  const MutexLock lock(mutex_);
  EndLocked(status);
  Advance();
}

void Session::Tick() {
  const MutexLock lock(mutex_);
  if (info_.scene.pixels() > 0 || services_.options.now() - started_ < kTimeToOpen) return;
  EndLocked(absl::DeadlineExceededError("the stream was not opened in time"));
  Advance();
}

std::optional<SessionInfo> Session::Info() const {
  const MutexLock lock(mutex_);
  if (finished_ || info_.scene.pixels() == 0) return std::nullopt;
  SessionInfo info = info_;
  info.age = services_.options.now() - started_;
  return info;
}

void Session::Accept(FrameRequest frame) {
  const int64_t message_bytes = frame.message_bytes;
  const bool sampled = frame.samples.has_value();
  absl::StatusOr<Job> job = workspace_->Prepare(std::move(frame));
  if (!job.ok()) return EndLocked(job.status());

  Owed& owed = owed_.emplace_back();
  owed.bytes = message_bytes + std::ssize(job->rects) * int64_t{sizeof(Rect)} +
               std::ssize(job->placements) * int64_t{sizeof(Placement) + sizeof(double)};
  owed_bytes_ += owed.bytes;
  if (owed_bytes_ > workspace_->allowance()) {
    owed.reservation = services_.host_memory.TryReserve(caller_.tenant, owed.bytes);
    overdrawn_ = overdrawn_ || owed.reservation == nullptr;
  }
  ++computing_;
  services_.scheduler.Submit(queue_, *std::move(job));

  // Only after a frame with samples, so that a session makes progress on every node that it
  // visits, and an idle one is left in peace.
  if (sampled && expiry_ && services_.options.now() > *expiry_) {
    EndLocked(absl::AbortedError("the session has reached its maximum age; open it again"));
  }
}

void Session::OnJobDone(Job job, bool ran) {
  job.pixels = {};
  if (ran) services_.observer.FrameAnswered(job.answer, job.set.shape.reticle.pixels());
  const MutexLock lock(mutex_);
  Owed& owed = owed_[owed_.size() - computing_--];
  if (ran) {
    ++info_.frames;
    owed.reply = std::move(job.answer);
    owed.ready = services_.options.now();
  } else if (!abandoned_) {
    // This overrides any gentler ending, each of which promises that all frames were answered.
    ending_.reset();
    Abandon(absl::UnavailableError(
        absl::StrCat("the device has failed: ", services_.scheduler.failure().message())));
  }
  Advance();
}

void Session::RunControl() {
  absl::StatusOr<Workspace::Outcome> outcome = workspace_->Handle(*control_);
  const MutexLock lock(mutex_);
  working_ = false;
  workspace_->Describe(info_);
  if (!outcome.ok()) {
    EndLocked(outcome.status());
  } else if (outcome->reply) {
    if (std::holds_alternative<Opened>(*outcome->reply)) {
      services_.observer.SessionOpened(caller_, info_);
    }
    owed_.push_back({.reply = std::move(outcome->reply), .ready = services_.options.now()});
  }
  if (!outcome.ok() || !outcome->again) {
    control_.reset();
    parked_ = false;
  }
  Advance();
}

void Session::OnWoken() {
  const MutexLock lock(mutex_);
  parked_ = false;
  Advance();
}

void Session::TearDown() {
  workspace_.reset();
  control_.reset();
  {
    const MutexLock lock(mutex_);
    owed_.clear();
    seat_.reset();
    info_.age = services_.options.now() - started_;
    services_.observer.SessionEnded(caller_, info_, *ending_);
  }
  on_gone_();
}

void Session::EndLocked(const absl::Status& status) {
  if (!ending_) ending_ = status;
}

void Session::Abandon(const absl::Status& status) {
  if (finished_) return;
  // A stream that breaks looks at first like one that its client has closed.
  if (ending_ && ending_->ok()) ending_.reset();
  EndLocked(status);
  abandoned_ = true;
  services_.scheduler.Cancel(*queue_);
}

bool Session::HasRoom() const {
  const Limits& limits = services_.options.limits;
  return std::ssize(owed_) < limits.frames_in_flight && owed_bytes_ < limits.bytes_in_flight &&
         !overdrawn_;
}

void Session::Advance() {
  if (stream_ != nullptr && !writing_ && !abandoned_ && !owed_.empty() && owed_.front().reply) {
    writing_ = true;
    stream_->Write(*owed_.front().reply);
  }
  if (stream_ != nullptr && ending_ && !writing_ && (abandoned_ || owed_.empty())) {
    finished_ = true;
    std::exchange(stream_, nullptr)->End(*ending_);
  }
  if (working_) return;

  // Both kinds of work wait for the scheduler to hand back every job, since they free memory that
  // jobs use. TearDown leaves working_ set for good.
  if (finished_ && computing_ == 0) {
    working_ = true;
    services_.workers.Post([self = shared_from_this()] { self->TearDown(); });
  } else if (stream_ == nullptr || ending_) {
    return;
  } else if (control_ && !parked_ && computing_ == 0) {
    // Parked in advance, because the wake may come before the worker is back.
    working_ = parked_ = true;
    WorkerPool& pool = workspace_->building() ? services_.builder : services_.workers;
    pool.Post([self = shared_from_this()] { self->RunControl(); });
  } else if (!control_ && !reading_ && HasRoom()) {
    reading_ = true;
    stream_->Read();
  }
}

}  // namespace reticle::engine
