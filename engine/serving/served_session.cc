#include "engine/serving/served_session.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr Duration kTimeToOpen = std::chrono::seconds(30);
constexpr Duration kLeastTimeBetweenAdvice = std::chrono::milliseconds(500);
// About what the session and the scheduler keep for each frame, however small it is.
constexpr int64_t kFrameRecordBytes = 1024;
// A job of up to this size never waits for memory.
constexpr int64_t kSmallJobBytes = 64 << 10;
// Each byte of an upload puts off its deadline by this much, which is a pace of 64 KiB/s.
constexpr Duration kTimePerUploadedByte = Duration(std::chrono::seconds(1)) / (64 << 10);

// Spread out, so that sessions which began together do not all move together.
std::optional<Time> Expiry(Time started, Duration max_age) {
  if (max_age == Duration::zero()) return std::nullopt;
  std::random_device entropy;
  const double share = std::uniform_real_distribution(0.75, 1.0)(entropy);
  return started + std::chrono::duration_cast<Duration>(max_age * share);
}

}  // namespace

ServedSession::ServedSession(Resources& resources, Threads threads, LoadMeter& load,
                             MemoryGate& gate, uint64_t id, Caller caller, Budget::Reservation slot,
                             std::function<void()> on_gone)
    : resources_(resources),
      threads_(threads),
      load_(load),
      gate_(gate),
      caller_(std::move(caller)),
      started_(resources.options().now()),
      on_gone_(std::move(on_gone)),
      queue_(Scheduler::NewQueue([this](Job job, bool ran) { OnJobDone(std::move(job), ran); })),
      slot_(std::move(slot)),
      info_{.id = id, .peer = caller_.peer},
      read_ahead_(resources.host_memory(), resources.options().limits),
      activity_(load),
      last_advised_(started_),
      expiry_(Expiry(started_, resources.options().max_session_age)) {}

void ServedSession::Start(ClientConnection& connection) {
  const MutexLock lock(mutex_);
  connection_ = &connection;
  Advance();
}

void ServedSession::OnRequest(Request request, int64_t message_bytes) {
  const MutexLock lock(mutex_);
  if (phase_ != Phase::kServing) return;
  const Time now = resources_.options().now();
  had_request_ = true;
  // Chunks get no replies, so the client has been waiting since before the first of them.
  if (!Owes() && !upload_deadline_) quiet_since_ = now;
  request_arrived_ = now;
  request_bytes_ = message_bytes;
  Frame* frame = workspace_ ? std::get_if<Frame>(&request) : nullptr;
  if (frame != nullptr) TakeTicketIfLarge(*frame);
  if (frame != nullptr && !WaitsAtGate() && !workspace_->NeedsCanvas(*frame)) {
    intake_ = Intake::kIdle;
    Accept(std::move(*frame));
  } else {
    // Taken here, since an Open may itself have to wait for a worker.
    const auto* open = std::get_if<OpenRequest>(&request);
    if (open != nullptr) {
      heartbeat_interval_ = open->heartbeat;
      takes_advice_ = open->takes_advice;
    }
    if (frame != nullptr) request_bytes_ = DetachFromMessage(*frame, message_bytes);
    intake_ = Intake::kQueued;
    request_ = std::move(request);
    CountOtherMemory();
  }
  Advance();
}

void ServedSession::OnBadRequest(const absl::Status& status) { End(status); }

void ServedSession::OnEndOfRequests() { End(absl::OkStatus()); }

void ServedSession::OnWritten(bool ok) {
  const MutexLock lock(mutex_);
  quiet_since_ = resources_.options().now();
  if (std::exchange(output_, Output::kNothing) == Output::kReply) {
    if (ok) resources_.observer().ReplySent(quiet_since_ - pending_.front().ready);
    const ReadAhead::Charge charge = pending_.front().charge;
    pending_.pop_front();
    read_ahead_.Written(charge);
  }
  if (!ok) Abandon(absl::CancelledError("the client went away"));
  Advance();
}

void ServedSession::OnCancelled() { EndAtOnce(absl::CancelledError("the client went away")); }

void ServedSession::EndAtOnce(const absl::Status& status) {
  const MutexLock lock(mutex_);
  Abandon(status);
  Advance();
}

void ServedSession::End(const absl::Status& status) {
  const MutexLock lock(mutex_);
  EndLocked(status);
  Advance();
}

void ServedSession::Tick(Time now, const Progress& progress) {
  const MutexLock lock(mutex_);
  activity_.Tick(std::exchange(had_request_, false) || Owes());
  if (HeartbeatIsDue(now, progress)) {
    output_ = Output::kHeartbeat;
    connection_->Write(Heartbeat{});
  }
  if (HoldsRequest()) return;  // Any delay is then the node's.
  if (info_.scene.pixels() == 0 && now - started_ >= kTimeToOpen) {
    EndLocked(absl::DeadlineExceededError("the stream was not opened in time"));
    Advance();
  } else if (upload_deadline_ && now > *upload_deadline_) {
    EndLocked(absl::DeadlineExceededError(
        absl::StrCat("an upload has fallen ",
                     std::chrono::duration<double>(resources_.options().upload_timeout).count(),
                     " s behind a pace of 64 KiB/s (reticled --upload-timeout)")));
    Advance();
  }
}

bool ServedSession::Advise(Time now) {
  const MutexLock lock(mutex_);
  if (!takes_advice_ || advice_is_due_ || !activity_.is_busy() ||
      now - last_advised_ < kLeastTimeBetweenAdvice) {
    return false;
  }
  last_advised_ = now;
  return advice_is_due_ = true;
}

std::optional<Advice> ServedSession::TakeAdvice(Time now) {
  const bool has_expired = takes_advice_ && expiry_ && now > *expiry_;
  if (!std::exchange(advice_is_due_, false) && !has_expired) return std::nullopt;
  // If no node takes the session, it stays for another term.
  if (has_expired) expiry_ = Expiry(now, resources_.options().max_session_age);
  return Advice{load_.Load(caller_.tenant), has_expired};
}

void ServedSession::EndIfExpired() {
  if (takes_advice_ || !expiry_ || resources_.options().now() <= *expiry_) return;
  // On a crowded node, a newcomer could take the place before the session came back.
  if (resources_.Load(caller_.tenant).free_places < resources_.session_count()) return;
  EndLocked(absl::AbortedError("the session has reached its maximum age; open it again"));
}

bool ServedSession::HoldsRequest() const {
  using enum Intake;
  return intake_ == kQueued || intake_ == kRunning || intake_ == kRunningAndWoken ||
         intake_ == kParked;
}

bool ServedSession::Owes() const { return computing_ > 0 || HoldsRequest(); }

bool ServedSession::HeartbeatIsDue(Time now, const Progress& progress) const {
  if (heartbeat_interval_ == Duration::zero() || !Owes() || phase_ >= Phase::kAbandoned ||
      output_ != Output::kNothing || now - quiet_since_ < heartbeat_interval_) {
    return false;
  }
  // A heartbeat vouches for the device. Every call that it had begun when the client last heard
  // must have ended, and while frames wait, some call must have.
  return (!progress.oldest || progress.oldest->started > quiet_since_) &&
         (computing_ == 0 || progress.last_ended > quiet_since_);
}

void ServedSession::UpdateUploadDeadline(Time now) {
  if (!workspace_ || !workspace_->sets().needs_pixels()) return upload_deadline_.reset();
  const Time latest = now + resources_.options().upload_timeout;
  const auto* chunk = std::get_if<ChunkRequest>(&*request_);
  const Duration earned = kTimePerUploadedByte * (chunk != nullptr ? chunk->pixels.size() : 0);
  // The time that the node held the request is not counted against the client.
  upload_deadline_ =
      std::min(latest, upload_deadline_.value_or(latest) + earned + (now - request_arrived_));
}

std::optional<SessionInfo> ServedSession::Info() const {
  const MutexLock lock(mutex_);
  if (phase_ == Phase::kEnded || info_.scene.pixels() == 0) return std::nullopt;
  SessionInfo info = info_;
  info.age = resources_.options().now() - started_;
  return info;
}

void ServedSession::TakeTicketIfLarge(const Frame& frame) {
  const int64_t bytes = workspace_->EstimateJobBytes(frame);
  if (bytes <= kSmallJobBytes || read_ahead_.HasRoomFor(request_bytes_ + bytes)) return;
  // The gate calls this under another session's lock, so a worker takes this session's.
  const auto wake = [&workers = threads_.workers, weak = weak_from_this()] {
    workers.Post([weak] {
      if (const auto self = weak.lock()) self->OnWoken();
    });
  };
  ticket_ = std::make_unique<MemoryGate::Ticket>(gate_, bytes, wake);
}

void ServedSession::CountOtherMemory() {
  if (!workspace_) return read_ahead_.SetOtherBytes(0);
  const Frame* frame = request_ ? std::get_if<Frame>(&*request_) : nullptr;
  read_ahead_.SetOtherBytes(kConnectionBytes + workspace_->host_bytes() +
                            (request_ ? request_bytes_ : 0) +
                            (frame != nullptr ? ListBytes(*frame) : 0));
}

void ServedSession::Accept(Frame frame) {
  const OpenRequest& opened = workspace_->opened();
  const bool sampled = frame.has_result();
  Edits& edits = std::get<Edits>(frame.scene);
  if (edits.rects.empty() && edits.pixels.size() > 0) {
    edits.rects.push_back({0, 0, opened.scene.height, opened.scene.width});
  }
  if (const absl::Status bad = CheckEdits(edits, opened.scene, opened.type, limits()); !bad.ok()) {
    return EndLocked({bad.code(), absl::StrCat("frame ", frame.id, ": ", bad.message())});
  }
  if (absl::Status bad = CheckFitsMessages(frame, opened, limits()); !bad.ok()) {
    frame.operation = RefusedOperation{std::move(bad)};
  }
  Job job = workspace_->Prepare(std::move(frame), threads_.scheduler.slice_sizes());

  const ReadAhead::Charge charge{.inputs = kFrameRecordBytes + request_bytes_ + job.table_bytes(),
                                 .reply = job.result_bytes()};
  pending_.push_back({.charge = charge, .has_result = sampled, .ticket = std::move(ticket_)});
  read_ahead_.Arrived(charge);
  ++computing_;
  threads_.scheduler.Submit(queue_, std::move(job), request_arrived_);

  // Only after a frame with samples, so that a session makes progress on every node that it
  // visits, and an idle one is left in peace.
  if (sampled) EndIfExpired();
}

void ServedSession::OnJobDone(Job job, bool ran) {
  const WorkDone work = job.work_done();
  job.DropInputs();  // Gives the pixels' memory back before the client can send more.
  if (ran) resources_.observer().FrameAnswered(job.answer(), work);
  const MutexLock lock(mutex_);
  PendingReply& pending = pending_[pending_.size() - computing_--];
  read_ahead_.Computed(pending.charge);
  pending.ticket.reset();
  workspace_->Recycle(job);  // No worker has the workspace while a job is out.
  if (ran) {
    info_.frames += work.frames;
    pending.ready = resources_.options().now();
    if (pending.has_result) job.answer().advice = TakeAdvice(pending.ready);
    pending.reply = std::move(job.answer());
  } else if (phase_ < Phase::kAbandoned) {
    // This overrides any gentler ending, each of which promises that all frames were answered.
    end_status_ = resources_.CheckDevice();
    Abandon(end_status_);
  }
  Advance();
}

void ServedSession::AcceptHeld(Frame& frame) {
  const absl::Status status =
      workspace_->NeedsCanvas(frame) ? workspace_->ProvideCanvas() : absl::OkStatus();
  const MutexLock lock(mutex_);
  UpdateUploadDeadline(resources_.options().now());
  // A node that is full sends the session elsewhere. One that never could have room fails the
  // frame.
  if (!status.ok() && !absl::IsOutOfRange(status)) EndLocked(status);
  intake_ = Intake::kIdle;
  if (phase_ == Phase::kServing) Accept(std::move(frame));
  request_.reset();
  CountOtherMemory();
  Advance();
}

absl::StatusOr<Outcome> ServedSession::Open(const OpenRequest& request) {
  if (workspace_) return absl::FailedPreconditionError("the session is already open");
  RETICLE_ASSIGN_OR_RETURN(Opened opened, resources_.CheckOpen(request));
  RETICLE_ASSIGN_OR_RETURN(Allowance allowance,
                           ReserveAllowance(resources_, caller_.tenant, request));
  const auto wake = [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->OnWoken();
  };
  RETICLE_ASSIGN_OR_RETURN(workspace_, Workspace::Create(resources_, caller_.tenant, request,
                                                         /*copies_scene=*/true, wake));
  opened.part_bytes = allowance.part_bytes;
  allowance_ = std::move(allowance);
  opened.load = load_.Load(caller_.tenant);
  return Outcome{std::move(opened)};
}

absl::StatusOr<Outcome> ServedSession::Handle(const Request& request) {
  if (const auto* open = std::get_if<OpenRequest>(&request)) return Open(*open);
  if (!workspace_) {
    return absl::FailedPreconditionError("the first request of a stream must be an Open");
  }
  SessionSets& sets = workspace_->sets();
  if (sets.needs_to_continue()) return sets.Continue();
  if (const auto* attach = std::get_if<AttachRequest>(&request)) return workspace_->Attach(*attach);
  if (const auto* chunk = std::get_if<ChunkRequest>(&request)) return sets.AddPixels(chunk->pixels);
  const uint32_t set_id = std::get<ReleaseRequest>(request).set_id;
  workspace_->Release(set_id);
  return Outcome{Released{set_id}};
}

void ServedSession::RunRequest() {
  if (auto* frame = std::get_if<Frame>(&*request_); frame && workspace_) {
    return AcceptHeld(*frame);
  }
  absl::StatusOr<Outcome> outcome = Handle(*request_);
  const MutexLock lock(mutex_);
  const Time now = resources_.options().now();
  if (workspace_) workspace_->Describe(info_);
  UpdateUploadDeadline(now);
  if (!outcome.ok()) {
    EndLocked(outcome.status());
  } else if (outcome->reply) {
    if (std::holds_alternative<Opened>(*outcome->reply)) {
      read_ahead_.set_allowance(allowance_.bytes);
      resources_.observer().SessionOpened(caller_, info_);
    }
    pending_.push_back({.reply = std::move(outcome->reply), .ready = now});
    read_ahead_.Arrived({});
  }
  if (outcome.ok() && outcome->again) {
    intake_ = intake_ == Intake::kRunningAndWoken ? Intake::kQueued : Intake::kParked;
  } else {
    intake_ = Intake::kIdle;
    request_.reset();
  }
  CountOtherMemory();
  Advance();
}

void ServedSession::OnWoken() {
  const MutexLock lock(mutex_);
  if (intake_ == Intake::kRunning) intake_ = Intake::kRunningAndWoken;
  if (intake_ == Intake::kParked) intake_ = Intake::kQueued;
  Advance();
}

void ServedSession::TearDown() {
  workspace_.reset();
  allowance_ = {};
  request_.reset();
  {
    const MutexLock lock(mutex_);
    for (; !pending_.empty(); pending_.pop_front()) read_ahead_.Written(pending_.front().charge);
    CountOtherMemory();
    slot_.reset();
    info_.age = resources_.options().now() - started_;
    resources_.observer().SessionEnded(caller_, info_, end_status_);
  }
  on_gone_();
}

void ServedSession::EndLocked(const absl::Status& status) {
  if (phase_ != Phase::kServing) return;
  phase_ = Phase::kEnding;
  end_status_ = status;
}

void ServedSession::Abandon(const absl::Status& status) {
  if (phase_ == Phase::kEnded) return;
  // An earlier error is kept. An earlier OK is replaced, because a stream that breaks looks at
  // first like one that its client has closed.
  end_status_.Update(status);
  phase_ = Phase::kAbandoned;
  threads_.scheduler.Cancel(*queue_);
}

void ServedSession::Advance() {
  if (connection_ != nullptr) AdvanceReplies();
  AdvanceRequests();
}

void ServedSession::AdvanceReplies() {
  if (output_ != Output::kNothing) return;
  PendingReply* oldest = pending_.empty() ? nullptr : &pending_.front();
  if (phase_ == Phase::kAbandoned || (phase_ == Phase::kEnding && oldest == nullptr)) {
    phase_ = Phase::kEnded;
    activity_.Stop();
    std::exchange(connection_, nullptr)->End(end_status_);
  } else if (oldest != nullptr && oldest->reply) {
    output_ = Output::kReply;
    // The connection makes its own copy, so the reply is not kept while a slow client reads that.
    connection_->Write(*std::exchange(oldest->reply, std::nullopt));
  }
}

void ServedSession::AdvanceRequests() {
  using enum Intake;
  // A frame that will not be taken must hold up no others, however long the session takes to end.
  if (phase_ != Phase::kServing) ticket_.reset();
  if (intake_ == kRunning || intake_ == kRunningAndWoken || intake_ == kTearingDown) return;
  // Both kinds of work wait for the scheduler to hand back every job, since they may free memory
  // that jobs use.
  if (phase_ == Phase::kEnded && computing_ == 0) {
    intake_ = kTearingDown;
    threads_.workers.Post([self = shared_from_this()] { self->TearDown(); });
  } else if (connection_ == nullptr || phase_ != Phase::kServing) {
    return;
  } else if (intake_ == kQueued && computing_ == 0 && !WaitsAtGate()) {
    intake_ = kRunning;
    const bool builds = workspace_ && workspace_->sets().building();
    WorkerPool& pool = builds ? threads_.builder : threads_.workers;
    pool.Post([self = shared_from_this()] { self->RunRequest(); });
  } else if (intake_ == kIdle && read_ahead_.TryRead(threads_.scheduler.backlog())) {
    intake_ = kReading;
    connection_->Read();
  }
}

}  // namespace reticle::engine
