#include "engine/direct/direct_session.h"

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "core/model/scene_layout.h"
#include "engine/jobs/frame_slicer.h"
#include "engine/jobs/stack_slicer.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

// A slice of a frame is this many of the scheduler's batches: some milliseconds of work.
constexpr int64_t kBatchesPerSlice = 8;
// A stack's slices are longer, because each widens its reticles again.
constexpr int64_t kBatchesPerStackSlice = 32;
// Comparing a scene with the previous one is worth it if the samples read this many times as much.
constexpr int64_t kReadsPerComparison = 8;
// Samples that share a read of the scene do so in groups, which a slice should not cut.
constexpr int64_t kSliceMultiple = 4;
constexpr std::chrono::milliseconds kWaitBetweenChecks{20};

// A full node would send a session elsewhere. Here there is nowhere else, so the caller is told
// what it would be told of a full pool: that it may try again later.
absl::Status AsFinal(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? absl::UnavailableError(status.message()) : status;
}

absl::StatusOr<Attachment> AsAttachment(const absl::StatusOr<Reply>& reply) {
  RETICLE_RETURN_IF_ERROR(reply.status());
  Attachment attachment = std::get<Attachment>(*reply);
  attachment.status = AsFinal(attachment.status);
  return attachment;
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

DirectSession::DirectSession(std::shared_ptr<DirectEngine> engine, Budget::Reservation place,
                             CheckInterrupt check_interrupt)
    : engine_(std::move(engine)),
      resources_(engine_->resources_),
      place_(std::move(place)),
      check_interrupt_(std::move(check_interrupt)),
      started_(resources_.options().now()),
      wakeup_(std::make_shared<Wakeup>()),
      workspace_(resources_, "", Workspace::Source::kCaller,
                 [wakeup = wakeup_] { wakeup->Signal(); }) {}

DirectSession::~DirectSession() { engine_->Forget(id_); }

absl::StatusOr<std::unique_ptr<DirectSession>> DirectSession::Open(
    std::shared_ptr<DirectEngine> engine, const OpenRequest& request,
    CheckInterrupt check_interrupt) {
  absl::StatusOr<Budget::Reservation> place = engine->resources_.Admit("");
  if (!place.ok()) return AsFinal(place.status());
  std::unique_ptr<DirectSession> session(
      new DirectSession(std::move(engine), *std::move(place), std::move(check_interrupt)));
  RETICLE_ASSIGN_OR_RETURN(Reply reply, session->Handle(request));
  session->opened_ = std::get<Opened>(std::move(reply));
  session->watcher_.emplace(SceneLayout{request.scene, PixelBytes(request.type)},
                            session->resources_.host_memory());
  if (session->workspace_.holds_scene()) session->stale_.emplace(request.scene);
  // The first lane is made now, so that no frame waits for it or finds the device too full for it.
  RETICLE_RETURN_IF_ERROR(AsFinal(session->engine_->BorrowLane().status()));
  session->id_ = session->engine_->Remember([self = session.get()] { return self->Info(); });
  return session;
}

absl::StatusOr<Attachment> DirectSession::Attach(const AttachRequest& request) {
  workspace_.AbandonAttach();
  return AsAttachment(Handle(request));
}

absl::StatusOr<Attachment> DirectSession::Upload(ByteRope pixels) {
  return AsAttachment(Handle(ChunkRequest{std::move(pixels)}));
}

void DirectSession::Release(uint32_t set_id) {
  workspace_.AbandonAttach();
  Handle(ReleaseRequest{set_id}).IgnoreError();  // It cannot fail in an open session.
}

absl::StatusOr<Reply> DirectSession::Handle(const Request& request) {
  absl::StatusOr<Workspace::Outcome> outcome = workspace_.Handle(request);
  while (outcome.ok() && outcome->again) {
    RETICLE_RETURN_IF_ERROR(check_interrupt_());
    if (wakeup_->WaitFor(kWaitBetweenChecks)) {
      outcome = workspace_.Handle(request);
    } else {
      resources_.store().Tick();  // Stops waiting for an upload that has stalled.
    }
  }
  if (!outcome.ok()) return AsFinal(outcome.status());
  const MutexLock lock(mutex_);
  workspace_.Describe(info_);
  // Only a chunk that is not the last has no reply.
  return outcome->reply.value_or(Attachment{.send_pixels = true});
}

absl::StatusOr<Answer> DirectSession::Process(const Frame& frame, double* radiances) {
  const Time started = resources_.options().now();
  if (workspace_.NeedsCanvas(frame)) workspace_.ProvideCanvas().IgnoreError();  // The job has it.
  RETICLE_ASSIGN_OR_RETURN(Job job, workspace_.Prepare(frame, radiances));
  const SceneView* scene = std::get_if<SceneView>(&frame.scene);
  // Even if the frame fails: the next one's rectangles are relative to this scene.
  if (scene != nullptr) NoteScene(*scene, WorthSearching(job));
  RETICLE_RETURN_IF_ERROR(AsFinal(job.answer.status));
  RETICLE_RETURN_IF_ERROR(scene != nullptr ? RunScene(scene->pixels, job) : RunStack(job));
  job.answer.timings = {.device = resources_.options().now() - started, .batch_frames = 1};
  const MutexLock lock(mutex_);
  info_.frames += job.frames();
  kept_tiles_ += job.kept_tiles;
  return std::move(job.answer);
}

void DirectSession::NoteScene(const SceneView& scene, bool worth_searching) {
  const std::optional<std::span<const Rect>> changed = watcher_->Changes(scene, worth_searching);
  if (stale_) stale_->Mark(changed);
  workspace_.NoteChanges(changed);
  workspace_.kept_sums().NoteChanges(changed);
}

bool DirectSession::WorthSearching(const Job& job) const {
  if (!job.layers.empty()) return resources_.options().shortcuts;  // It saves drawing.
  const Shape reticle = job.set.shape.reticle;
  // On a GPU the search also saves copying.
  const bool can_gain =
      stale_ ||
      (!job.resampling && TileCount(reticle) >= resources_.backend().info().min_kept_tiles);
  return resources_.options().shortcuts && can_gain &&
         std::ssize(job.placements) * reticle.pixels() >=
             kReadsPerComparison * job.scene.shape.pixels();
}

void DirectSession::SupplyScene(const std::byte* pixels, Job& job) {
  const SceneLayout layout{job.scene.shape, PixelBytes(job.scene.type)};
  if (stale_) {
    const StaleCells::Taken read = stale_->Take(job.Windows());
    job.edits = layout.Borrow(pixels, stale_->ToRects(read.runs));
    copied_bytes_ += job.edits.pixels.size();
  } else if (reinterpret_cast<uintptr_t>(pixels) % layout.pixel_bytes == 0) {
    job.scene.pixels = const_cast<std::byte*>(pixels);  // A job with no edits only reads.
  } else {
    aligned_scene_.resize(CeilDiv(layout.bytes(), sizeof(double)));
    job.scene.pixels = reinterpret_cast<std::byte*>(aligned_scene_.data());
    std::memcpy(job.scene.pixels, pixels, layout.bytes());
  }
}

int64_t DirectSession::SliceWork() const {
  return resources_.backend().info().batch_products * kBatchesPerSlice;
}

absl::Status DirectSession::RunScene(const std::byte* pixels, Job& job) {
  if (job.result.empty()) return absl::OkStatus();
  // Cells count as fresh once they are planned, so a frame that stops short leaves none trusted.
  absl::Cleanup unless_finished = [&] { NoteScene({}, false); };
  SupplyScene(pixels, job);
  workspace_.PlanDrawing(job, job.scene, SliceWork());
  job.kept_sums->NoteMoreChanges(job.changed_by_layers);
  RETICLE_RETURN_IF_ERROR(RunFrame(job));
  std::move(unless_finished).Cancel();
  workspace_.Recycle(job);
  return Finish(job);
}

absl::Status DirectSession::RunFrame(Job& job) {
  const Edit edit = job.edit();
  FrameSlicer samples(job, SliceWork(), resources_.backend().info());
  DrawingSlicer* const drawing = job.drawing.get();
  const auto has_drawing = [&] { return drawing != nullptr && !drawing->done(); };
  for (bool first = true; first || has_drawing() || !samples.done(); first = false) {
    if (!first) RETICLE_RETURN_IF_ERROR(check_interrupt_());
    const bool draws = has_drawing();
    const bool scans = !samples.done() && (!draws || drawing->is_last());
    const Drawing drawn = draws ? drawing->slice() : Drawing{};
    Scan scan = scans ? samples.Next(SliceWork(), kSliceMultiple).scan : Scan{};
    const Batch batch{.edits = {&edit, first && !edit.rects.empty() ? 1U : 0U},
                      .scans = {&scan, scans ? 1U : 0U},
                      .drawings = {&drawn, draws ? 1U : 0U}};
    RETICLE_RETURN_IF_ERROR(RunSlice(batch, job, scans ? &scan : nullptr));
    if (draws) drawing->Advance();
  }
  return absl::OkStatus();
}

absl::Status DirectSession::RunStack(Job& job) {
  if (job.result.empty()) return absl::OkStatus();
  const StackPixels all = *job.stack;
  const Bytes pixels = all.pixels.pieces().front();
  const std::span<double> result = job.result;
  const std::span<double> radiances = job.radiances;
  const auto step = static_cast<int32_t>(radiances.size() / job.placements.size());
  for (int32_t first = 0, frames = 0; first < all.frames; first += frames) {
    if (first > 0) RETICLE_RETURN_IF_ERROR(check_interrupt_());
    frames = std::min(step, all.frames - first);
    const auto block_of = [&](auto whole) {
      return whole.subspan(whole.size() / all.frames * first, whole.size() / all.frames * frames);
    };
    job.stack = StackPixels{frames, ByteRope({block_of(pixels)}), all.order};
    job.result = block_of(result);
    job.radiances = radiances.first(job.placements.size() * frames);
    RETICLE_RETURN_IF_ERROR(RunBlock(job));
    RETICLE_RETURN_IF_ERROR(Finish(job));
  }
  job.stack = all;
  return absl::OkStatus();
}

absl::Status DirectSession::Finish(Job& job) {
  const absl::Status status = job.Finish(resources_.backend());
  if (status.ok()) return absl::OkStatus();
  resources_.FailDevice(status);
  return resources_.CheckDevice();
}

absl::Status DirectSession::RunBlock(Job& job) {
  const BackendInfo& backend = resources_.backend().info();
  if (!backend.shares_host_memory) {
    if (job.stack->pixels.size() / job.frames() > kMaxStackFrameBytes) return RunBlockAsFrames(job);
    copied_bytes_ += job.stack->pixels.size();
  }
  const StackSlicer slicer(job, backend.batch_products * kBatchesPerStackSlice, backend);
  for (int64_t i = 0; i < slicer.slices(); ++i) {
    if (i > 0) RETICLE_RETURN_IF_ERROR(check_interrupt_());
    const StackScan slice = slicer.Slice(i);
    RETICLE_RETURN_IF_ERROR(RunSlice({.stacks = {&slice, 1}}, job, nullptr));
  }
  return absl::OkStatus();
}

absl::Status DirectSession::RunBlockAsFrames(Job& job) {
  // The frames pass through the scene on the device, so the next scene must be copied afresh.
  const absl::Cleanup afterwards = [&] { NoteScene({}, false); };
  const Bytes pixels = job.stack->pixels.pieces().front();
  const std::span<double> all = job.radiances;
  for (int64_t frame = 0; frame < job.frames(); ++frame) {
    if (frame > 0) RETICLE_RETURN_IF_ERROR(check_interrupt_());
    NoteScene({}, false);
    SupplyScene(&pixels[pixels.size() / job.frames() * frame], job);
    job.radiances = all.subspan(frame * job.placements.size(), job.placements.size());
    RETICLE_RETURN_IF_ERROR(RunFrame(job));
  }
  job.radiances = all;
  return absl::OkStatus();
}

absl::Status DirectSession::RunSlice(const Batch& batch, Job& job, Scan* scan) {
  RETICLE_RETURN_IF_ERROR(resources_.CheckDevice());
  RETICLE_ASSIGN_OR_RETURN(const DirectEngine::BorrowedLane lane, engine_->BorrowLane());
  absl::Status status = absl::UnknownError("");  // It stays so if the host runs out of memory.
  const absl::Cleanup end = [&] { job.kept_sums->EndBatch(status.ok()); };
  const DeviceMemory held = scan != nullptr ? job.PlanShortcuts(*scan) : nullptr;
  status = lane->Run(batch);
  if (!status.ok()) resources_.FailDevice(status);
  return resources_.CheckDevice();
}

SessionInfo DirectSession::Info() const {
  const MutexLock lock(mutex_);
  SessionInfo info = info_;
  info.peer = "this process";
  info.age = resources_.options().now() - started_;
  return info;
}

}  // namespace reticle::engine
