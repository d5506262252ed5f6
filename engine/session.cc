#include "engine/session.h"

#include <random>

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

Work WorkOf(const Job& job) {
  const Shape reticle = job.set.shape.reticle;
  Work work{job.frames(), reticle.pixels()};
  if (job.radiances.empty()) return work;
  const auto tiles = static_cast<double>(TileCount(reticle) * std::ssize(job.radiances));
  work.kept_share = static_cast<double>(job.kept_tiles) / tiles;
  // A tile that is both kept and 0 is saved only once. The two are taken to be independent.
  work.zero_share = static_cast<double>(job.zero_tiles) / tiles * (1 - work.kept_share);
  return work;
}

}  // namespace

Session::Session(Resources& resources, Threads threads, uint64_t id, Caller caller,
                 Budget::Reservation place, std::function<void()> on_gone)
    : resources_(resources),
      threads_(threads),
      caller_(std::move(caller)),
      started_(resources.options().now()),
      expiry_(Expiry(started_, resources.options().max_session_age)),
      on_gone_(std::move(on_gone)),
      queue_(Scheduler::NewQueue([this](Job job, bool ran) { OnJobDone(std::move(job), ran); })),
      place_(std::move(place)),
      info_{.id = id, .peer = caller_.peer} {}

void Session::Start(Stream& stream) {
  const MutexLock lock(mutex_);
  workspace_.emplace(resources_, caller_.tenant, Workspace::Source::kNetwork,
                     [weak = weak_from_this()] {
                       if (const auto self = weak.lock()) self->OnWoken();
                     });
  stream_ = &stream;
  Advance();
}

void Session::OnRequest(Request request, int64_t message_bytes) {
  const MutexLock lock(mutex_);
  if (phase_ != Phase::kServing) return;
  if (auto* frame = std::get_if<Frame>(&request)) {
    intake_ = Intake::kIdle;
    Accept(std::move(*frame), message_bytes);
  } else {
    intake_ = Intake::kQueued;
    request_ = std::move(request);
  }
  Advance();
}

void Session::OnBadRequest(const absl::Status& status) { End(status); }

void Session::OnEndOfRequests() { End(absl::OkStatus()); }

void Session::OnWritten(bool ok) {
  const MutexLock lock(mutex_);
  if (ok) resources_.observer().ReplySent(resources_.options().now() - pending_.front().ready);
  pending_bytes_ -= pending_.front().bytes;
  pending_.pop_front();
  if (pending_.empty()) out_of_memory_ = false;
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
  if (info_.scene.pixels() > 0 || resources_.options().now() - started_ < kTimeToOpen) return;
  EndLocked(absl::DeadlineExceededError("the stream was not opened in time"));
  Advance();
}

std::optional<SessionInfo> Session::Info() const {
  const MutexLock lock(mutex_);
  if (phase_ == Phase::kEnded || info_.scene.pixels() == 0) return std::nullopt;
  SessionInfo info = info_;
  info.age = resources_.options().now() - started_;
  return info;
}

void Session::Accept(Frame frame, int64_t message_bytes) {
  const bool sampled = frame.samples.has_value();
  absl::StatusOr<Job> job = workspace_->Prepare(std::move(frame));
  if (!job.ok()) return EndLocked(job.status());

  PendingReply& pending = pending_.emplace_back();
  pending.bytes = message_bytes + std::ssize(job->edits.rects) * int64_t{sizeof(Rect)} +
                  std::ssize(job->placements) * int64_t{sizeof(Placement)} +
                  static_cast<int64_t>(job->radiances.size_bytes());
  pending_bytes_ += pending.bytes;
  if (pending_bytes_ > workspace_->allowance()) {
    pending.reservation = resources_.host_memory().TryReserve(caller_.tenant, pending.bytes);
    out_of_memory_ = out_of_memory_ || pending.reservation == nullptr;
  }
  ++computing_;
  threads_.scheduler.Submit(queue_, *std::move(job));

  // Only after a frame with samples, so that a session makes progress on every node that it
  // visits, and an idle one is left in peace.
  if (sampled && expiry_ && resources_.options().now() > *expiry_) {
    EndLocked(absl::AbortedError("the session has reached its maximum age; open it again"));
  }
}

void Session::OnJobDone(Job job, bool ran) {
  const Work work = WorkOf(job);
  // Gives the pixels' memory back before the client can send more.
  job.edits = {};
  job.stack.reset();
  if (ran) resources_.observer().FrameAnswered(job.answer, work);
  const MutexLock lock(mutex_);
  PendingReply& pending = pending_[pending_.size() - computing_--];
  if (ran) {
    info_.frames += work.frames;
    pending.state = PendingReply::State::kReady;
    pending.reply = std::move(job.answer);
    pending.ready = resources_.options().now();
  } else if (phase_ < Phase::kAbandoned) {
    // This overrides any gentler ending, each of which promises that all frames were answered.
    end_status_ = resources_.CheckDevice();
    Abandon(end_status_);
  }
  Advance();
}

void Session::RunRequest() {
  absl::StatusOr<Workspace::Outcome> outcome = workspace_->Handle(*request_);
  const MutexLock lock(mutex_);
  workspace_->Describe(info_);
  if (!outcome.ok()) {
    EndLocked(outcome.status());
  } else if (outcome->reply) {
    if (std::holds_alternative<Opened>(*outcome->reply)) {
      resources_.observer().SessionOpened(caller_, info_);
    }
    pending_.push_back({.state = PendingReply::State::kReady,
                        .reply = *std::move(outcome->reply),
                        .ready = resources_.options().now()});
  }
  if (outcome.ok() && outcome->again) {
    intake_ = intake_ == Intake::kRunningAndWoken ? Intake::kQueued : Intake::kParked;
  } else {
    intake_ = Intake::kIdle;
    request_.reset();
  }
  Advance();
}

void Session::OnWoken() {
  const MutexLock lock(mutex_);
  if (intake_ == Intake::kRunning) intake_ = Intake::kRunningAndWoken;
  if (intake_ == Intake::kParked) intake_ = Intake::kQueued;
  Advance();
}

void Session::TearDown() {
  workspace_.reset();
  request_.reset();
  {
    const MutexLock lock(mutex_);
    pending_.clear();
    place_.reset();
    info_.age = resources_.options().now() - started_;
    resources_.observer().SessionEnded(caller_, info_, end_status_);
  }
  on_gone_();
}

void Session::EndLocked(const absl::Status& status) {
  if (phase_ != Phase::kServing) return;
  phase_ = Phase::kEnding;
  end_status_ = status;
}

void Session::Abandon(const absl::Status& status) {
  if (phase_ == Phase::kEnded) return;
  // An earlier error is kept. An earlier OK is replaced, because a stream that breaks looks at
  // first like one that its client has closed.
  end_status_.Update(status);
  phase_ = Phase::kAbandoned;
  threads_.scheduler.Cancel(*queue_);
}

bool Session::HasRoom() const {
  return std::ssize(pending_) < limits().frames_in_flight &&
         pending_bytes_ < limits().bytes_in_flight && !out_of_memory_;
}

void Session::Advance() {
  if (stream_ != nullptr) AdvanceReplies();
  AdvanceRequests();
}

void Session::AdvanceReplies() {
  using State = PendingReply::State;
  PendingReply* oldest = pending_.empty() ? nullptr : &pending_.front();
  if (oldest != nullptr && oldest->state == State::kWriting) return;
  if (phase_ == Phase::kAbandoned || (phase_ == Phase::kEnding && oldest == nullptr)) {
    phase_ = Phase::kEnded;
    std::exchange(stream_, nullptr)->End(end_status_);
  } else if (oldest != nullptr && oldest->state == State::kReady) {
    oldest->state = State::kWriting;
    stream_->Write(oldest->reply);
  }
}

void Session::AdvanceRequests() {
  using enum Intake;
  if (intake_ == kRunning || intake_ == kRunningAndWoken || intake_ == kTearingDown) return;
  // Both kinds of work wait for the scheduler to hand back every job, since they may free memory
  // that jobs use.
  if (phase_ == Phase::kEnded && computing_ == 0) {
    intake_ = kTearingDown;
    threads_.workers.Post([self = shared_from_this()] { self->TearDown(); });
  } else if (stream_ == nullptr || phase_ != Phase::kServing) {
    return;
  } else if (intake_ == kQueued && computing_ == 0) {
    intake_ = kRunning;
    WorkerPool& pool = workspace_->building() ? threads_.builder : threads_.workers;
    pool.Post([self = shared_from_this()] { self->RunRequest(); });
  } else if (intake_ == kIdle && HasRoom()) {
    intake_ = kReading;
    stream_->Read();
  }
}

}  // namespace reticle::engine
