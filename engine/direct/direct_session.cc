#include "engine/direct/direct_session.h"

#include "absl/cleanup/cleanup.h"
#include "core/numerics/missing.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

// A slice of a frame is this many times BackendInfo::batch_work, which is some milliseconds.
constexpr int64_t kBatchesPerSlice = 8;
// A stack's slices are longer, because each widens its reticles again.
constexpr int64_t kBatchesPerStackSlice = 32;
// Samples that share a read of the scene do so in groups, which a slice should not cut.
constexpr int64_t kSliceMultiple = 4;
constexpr std::chrono::milliseconds kWaitBetweenChecks{20};

// A full node would send a session elsewhere. Here there is nowhere else, so the caller is told
// what it would be told of a full pool: that it may try again later.
absl::Status AsFinal(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? absl::UnavailableError(status.message()) : status;
}

SliceSizes SliceSizesFor(const BackendInfo& backend) {
  return {backend.batch_work * kBatchesPerSlice, backend.batch_work * kBatchesPerStackSlice,
          kSliceMultiple};
}

}  // namespace

struct DirectSession::Wakeup {
  void Signal() {
    const MutexLock lock(mutex);
    signalled = true;
    changed.notify_one();
  }

  // False if it was not signalled in time.
  bool WaitFor(Duration time) {
    const Time deadline = std::chrono::steady_clock::now() + time;
    MutexLock lock(mutex);
    while (!signalled && lock.WaitUntil(changed, deadline)) {
    }
    return std::exchange(signalled, false);
  }

  Mutex mutex;
  std::condition_variable changed;
  bool signalled ABSL_GUARDED_BY(mutex) = false;
};

DirectSession::DirectSession(std::shared_ptr<DirectEngine> engine, Budget::Reservation slot,
                             CheckInterrupt check_interrupt)
    : engine_(std::move(engine)),
      resources_(engine_->resources_),
      slot_(std::move(slot)),
      check_interrupt_(std::move(check_interrupt)),
      started_(resources_.options().now()),
      wakeup_(std::make_shared<Wakeup>()),
      slice_sizes_(SliceSizesFor(resources_.backend().info())) {}

DirectSession::~DirectSession() { engine_->Forget(id_); }

absl::StatusOr<std::unique_ptr<DirectSession>> DirectSession::Open(
    std::shared_ptr<DirectEngine> engine, const OpenRequest& request,
    CheckInterrupt check_interrupt) {
  Resources& resources = engine->resources_;
  absl::StatusOr<Budget::Reservation> slot = resources.Admit("");
  if (!slot.ok()) return AsFinal(slot.status());
  std::unique_ptr<DirectSession> session(
      new DirectSession(std::move(engine), *std::move(slot), std::move(check_interrupt)));
  RETICLE_ASSIGN_OR_RETURN(session->opened_, resources.CheckOpen(request));
  const bool copies_scene =
      !resources.backend().info().shares_host_memory || SkipsNans(request.missing, request.type);
  absl::StatusOr<std::unique_ptr<Workspace>> workspace = Workspace::Create(
      resources, "", request, copies_scene, [wakeup = session->wakeup_] { wakeup->Signal(); });
  RETICLE_RETURN_IF_ERROR(AsFinal(workspace.status()));
  session->workspace_ = *std::move(workspace);
  session->UpdateInfo();
  // The first lane is made now, so that no frame waits for it or finds the device too full for it.
  RETICLE_RETURN_IF_ERROR(AsFinal(session->engine_->BorrowLane().status()));
  session->id_ = session->engine_->Remember([self = session.get()] { return self->Info(); });
  return session;
}

absl::StatusOr<Attachment> DirectSession::Attach(const AttachRequest& request) {
  workspace_->sets().AbandonAttach();
  return AwaitAttachment(workspace_->Attach(request));
}

absl::StatusOr<Attachment> DirectSession::Upload(const ByteRope& pixels) {
  return AwaitAttachment(workspace_->sets().AddPixels(pixels));
}

void DirectSession::Release(uint32_t set_id) {
  workspace_->sets().AbandonAttach();
  workspace_->Release(set_id);
  UpdateInfo();
}

absl::StatusOr<Attachment> DirectSession::AwaitAttachment(absl::StatusOr<Outcome> outcome) {
  absl::Cleanup unless_answered = [&] { workspace_->sets().AbandonAttach(); };
  while (outcome.ok() && outcome->again) {
    RETICLE_RETURN_IF_ERROR(check_interrupt_());
    if (wakeup_->WaitFor(kWaitBetweenChecks)) {
      outcome = workspace_->sets().Continue();
    } else {
      resources_.store().Tick();  // Stops waiting for an upload that has stalled.
    }
  }
  if (!outcome.ok()) return AsFinal(outcome.status());
  std::move(unless_answered).Cancel();
  UpdateInfo();
  auto attachment = std::get<Attachment>(outcome->reply.value_or(Attachment{.send_pixels = true}));
  attachment.status = AsFinal(attachment.status);
  return attachment;
}

bool DirectSession::TakesStacks(PixelType type, const GpuImages* on_gpu) const {
  const OpenRequest& opened = workspace_->opened();
  return resources_.backend().info().shares_host_memory ||
         opened.scene.pixels() * PixelBytes(type) <= kMaxStackFrameBytes ||
         (on_gpu != nullptr && CanBeScanned(*on_gpu, opened.missing));
}

absl::StatusOr<Answer> DirectSession::Process(const Frame& frame, Destination radiances) {
  const Time started = resources_.options().now();
  // If there is no room for a canvas, the job's answer says so.
  if (workspace_->NeedsCanvas(frame)) workspace_->ProvideCanvas().IgnoreError();
  absl::Cleanup unless_finished = [&] { workspace_->Invalidate(); };
  Job job = workspace_->Prepare(frame, slice_sizes_, radiances);
  RETICLE_RETURN_IF_ERROR(Run(job));
  std::move(unless_finished).Cancel();
  workspace_->Recycle(job);
  Answer& answer = job.answer();
  RETICLE_RETURN_IF_ERROR(AsFinal(answer.status));

  answer.timings = {.device = resources_.options().now() - started, .batch_frames = 1};
  const bool was_not_copied = !frame.has_scene() && resources_.backend().info().shares_host_memory;
  if (!was_not_copied && job.result_bytes() > 0) copied_bytes_ += job.pixel_bytes();
  kept_tiles_ += job.kept_tiles();
  const MutexLock lock(mutex_);
  info_.frames += job.frames();
  return std::move(answer);
}

absl::Status DirectSession::Run(Job& job) {
  while (true) {
    RETICLE_RETURN_IF_ERROR(resources_.CheckDevice());
    batch_.Clear();
    const bool last = job.Step(slice_sizes_.frame_work, batch_);
    {
      RETICLE_ASSIGN_OR_RETURN(const DirectEngine::BorrowedLane lane, engine_->BorrowLane());
      const absl::Status status = batch_.Run(*lane, resources_.backend());
      if (!status.ok()) resources_.FailDevice(status);
    }
    RETICLE_RETURN_IF_ERROR(resources_.CheckDevice());
    if (last) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(check_interrupt_());
  }
}

void DirectSession::UpdateInfo() {
  const MutexLock lock(mutex_);
  workspace_->Describe(info_);
}

SessionInfo DirectSession::Info() const {
  const MutexLock lock(mutex_);
  SessionInfo info = info_;
  info.peer = "this process";
  info.age = resources_.options().now() - started_;
  return info;
}

}  // namespace reticle::engine
