#include "engine/jobs/workspace.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/model/features.h"
#include "core/model/limit_checks.h"
#include "core/numerics/missing.h"
#include "core/planning/layer_placement.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr size_t kMaxLabelBytes = 256;
// The host memory allowed for a session's connection, and for the samples and answer of a usual
// frame.
constexpr int64_t kSessionOverheadBytes = 256 << 10;
// In place, a stack may be of any size, so the radiances of its samples' neighbours are held for
// only so many bytes' worth of frames at a time.
constexpr int64_t kUnblendedBytes = 32 << 20;

// Opened.part_bytes. Each session may have a part in memory whatever the budget says, so the nth to
// open is told 1 / n of a 32nd of the budget. A thousand sessions' add up to a quarter of it.
int64_t PartBytes(int64_t host_bytes, int64_t sessions, int64_t allowed_bytes) {
  constexpr int64_t kLeast = kSessionOverheadBytes / 2;
  constexpr int64_t kPageBytes = 4096;
  const int64_t share = std::max(host_bytes / 32 / std::max<int64_t>(sessions, 1), allowed_bytes);
  return std::clamp(share, kLeast, kMaxStackFrameBytes) / kPageBytes * kPageBytes;
}

}  // namespace

Workspace::Workspace(Resources& resources, std::string tenant, Source source,
                     std::function<void()> wake)
    : resources_(resources),
      limits_(resources.options().limits),
      tenant_(std::move(tenant)),
      source_(source),
      wake_(std::move(wake)),
      kept_sums_(resources, tenant_) {}

absl::StatusOr<Workspace::Outcome> Workspace::Handle(const Request& request) {
  if (!std::holds_alternative<OpenRequest>(request)) RETICLE_RETURN_IF_ERROR(CheckOpen());
  if (attacher_ && attacher_->upload() == nullptr) return ContinueAttach();
  return std::visit([&](const auto& kind) { return Do(kind); }, request);
}

void Workspace::Describe(SessionInfo& info) const {
  if (!opened_) return;
  info.label = opened_->label;
  info.scene = opened_->scene;
  info.type = opened_->type;
  info.sets = static_cast<int32_t>(sets_.size());
}

absl::Status Workspace::CheckOpen() const {
  return opened_ ? absl::OkStatus()
                 : absl::FailedPreconditionError("the first request of a stream must be an Open");
}

absl::Status Workspace::FromDevice(absl::Status status) const {
  if (!absl::IsInternal(status)) return status;
  resources_.FailDevice(status);
  return resources_.CheckDevice();
}

absl::StatusOr<uint32_t> Workspace::ChooseNumerics(uint32_t asked) const {
  const std::vector<uint32_t>& versions = resources_.options().numerics_versions;
  if (asked == 0) return versions.back();
  if (std::ranges::find(versions, asked) != versions.end()) return asked;
  return absl::UnavailableError(absl::StrCat("this node has no numerics version ", asked,
                                             "; its newest is ", versions.back()));
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const OpenRequest& request) {
  if (opened_) return absl::FailedPreconditionError("the session is already open");
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(request.scene, limits_));
  if (request.label.size() > kMaxLabelBytes) {
    return absl::OutOfRangeError(absl::StrCat(
        request.label.size(), " bytes in a label exceed the limit of ", kMaxLabelBytes));
  }
  RETICLE_ASSIGN_OR_RETURN(const uint32_t numerics, ChooseNumerics(request.numerics_version));
  RETICLE_RETURN_IF_ERROR(CheckFeatures(request.required_features, resources_.node().features));
  const int64_t bytes = request.scene.pixels() * PixelBytes(request.type);
  Opened opened{numerics, resources_.node()};
  if (source_ == Source::kNetwork) {
    Budget& host = resources_.host_memory();
    const int64_t message_bytes = std::min<int64_t>(bytes, limits_.message_bytes);
    RETICLE_ASSIGN_OR_RETURN(
        allowance_, host.Reserve(tenant_, message_bytes + kSessionOverheadBytes, "the session"));
    opened.part_bytes = PartBytes(host.capacity(), resources_.session_count(), message_bytes);
  }
  if (source_ == Source::kNetwork || !resources_.backend().info().shares_host_memory ||
      SkipsNans(request.missing, request.type)) {
    absl::StatusOr<Allocation> scene = resources_.store().Allocate(tenant_, bytes, "the scene");
    RETICLE_RETURN_IF_ERROR(FromDevice(scene.status()));
    scene_ = *std::move(scene);
    RETICLE_RETURN_IF_ERROR(FromDevice(resources_.backend().Zero(scene_.memory().get(), bytes)));
  }
  opened_ = {request.scene, request.type, request.edge, request.label, numerics};
  opened_->missing = request.missing;
  return Outcome{std::move(opened)};
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const AttachRequest& request) {
  if (attacher_) {
    return absl::FailedPreconditionError(
        absl::StrCat("an Attach came while set ", attacher_->set_id(), " lacked ",
                     attacher_->upload()->missing_bytes(), " bytes"));
  }
  const absl::Status bad =
      sets_.contains(request.set_id)
          ? absl::InvalidArgumentError(absl::StrCat("set ", request.set_id, " is already attached"))
          : CheckAttach(request, std::ssize(sets_), limits_);
  if (!bad.ok()) {
    resources_.observer().SetAttached(bad, false);
    return Outcome{Attachment{request.set_id, bad}};
  }
  attacher_.emplace(resources_, tenant_, request, DeviceBytes(), wake_);
  return ContinueAttach();
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const ChunkRequest& request) {
  if (!attacher_) return absl::FailedPreconditionError("a Chunk came that no Attachment asked for");
  Upload& upload = *attacher_->upload();
  const int64_t size = request.pixels.size();
  if (size % upload.unit_bytes() != 0 || size > upload.missing_bytes()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a Chunk of ", size, " bytes came for set ", attacher_->set_id(),
                     ", which lacks ", upload.missing_bytes(), "; send whole pixels, and no more"));
  }
  RETICLE_RETURN_IF_ERROR(FromDevice(upload.Add(request.pixels)));
  return upload.missing_bytes() > 0 ? Outcome{} : ContinueAttach();
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const ReleaseRequest& request) {
  if (canvas_) canvas_->ForgetImages();
  sets_.erase(request.set_id);
  kept_sums_.Forget(request.set_id);
  if (attacher_ && attacher_->set_id() == request.set_id) attacher_.reset();
  return Outcome{Released{request.set_id}};
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const Frame& /*frame*/) {
  return absl::InternalError("a frame goes to Prepare, not to Handle");
}

Workspace::Outcome Workspace::ContinueAttach() {
  const uint32_t id = attacher_->set_id();
  const absl::StatusOr<Attacher::Step> step = attacher_->Continue();
  if (step.ok() && *step == Attacher::Step::kAgain) return {.again = true};
  if (step.ok() && *step == Attacher::Step::kSendPixels) {
    return {Attachment{.set_id = id, .send_pixels = true}};
  }
  const absl::Status status = FromDevice(step.status());
  resources_.observer().SetAttached(status, attacher_->was_cached());
  if (status.ok()) sets_[id] = std::move(*attacher_).Take();
  attacher_.reset();
  return {Attachment{id, status}};
}

int64_t Workspace::DeviceBytes() const {
  // A set that is attached twice is stored once.
  std::set<const StoredSet*> stored;
  for (const auto& [id, set] : sets_) stored.insert({set.uploaded.get(), set.made.get()});
  stored.erase(nullptr);
  int64_t bytes = scene_.footprint() + (canvas_ ? canvas_->footprint() : 0);
  for (const StoredSet* set : stored) bytes += set->footprint();
  return bytes;
}

absl::Status Workspace::ProvideCanvas() {
  const int64_t bytes = Canvas::BytesFor(opened_->scene, opened_->type);
  no_canvas_ = resources_.CheckRoomBeside(DeviceBytes(), bytes, "the composed scene");
  if (!no_canvas_.ok()) return no_canvas_;
  absl::StatusOr<Allocation> memory =
      resources_.store().Allocate(tenant_, bytes, "the composed scene");
  no_canvas_ = FromDevice(memory.status());
  if (memory.ok()) canvas_.emplace(*std::move(memory), opened_->scene, opened_->type);
  return no_canvas_;
}

absl::StatusOr<Job> Workspace::Prepare(Frame frame, double* result) {
  RETICLE_RETURN_IF_ERROR(CheckOpen());
  Job job{.scene = {scene_.memory().get(), opened_->scene, opened_->type, opened_->missing},
          .kept_sums = &kept_sums_,
          .answer = {.id = frame.id, .in_rows = frame.compose.has_value()}};
  auto* edits = std::get_if<Edits>(&frame.scene);
  if (edits != nullptr) {
    job.edits = std::move(*edits);
    if (const absl::Status bad = CheckEdits(job.edits); !bad.ok()) {
      return absl::Status(bad.code(), absl::StrCat("frame ", frame.id, ": ", bad.message()));
    }
    edited_ = edited_ || !job.edits.rects.empty();
    NoteChanges(job.edits.rects);
  }
  if (auto* stack = std::get_if<StackPixels>(&frame.scene)) {
    job.answer.in_rows = true;
    job.answer.status = frame.samples ? CheckStack(*stack, frame.samples->count())
                                      : absl::InvalidArgumentError("a stack needs samples");
    if (!job.answer.status.ok()) return job;
    job.stack = std::move(*stack);
  }
  job.answer.status = Place(frame, job);
  if (!job.answer.status.ok()) {
    job.stack.reset();
    return job;
  }
  MakeRoomForResult(job, frame.AnswerSize(opened_->scene), result);
  if (edits != nullptr) {
    DeviceScene beneath = job.scene;
    if (!edited_) beneath.pixels = nullptr;
    PlanDrawing(job, beneath, resources_.backend().info().turn_products);
  }
  return job;
}

void Workspace::MakeRoomForResult(Job& job, int64_t size, double* result) const {
  if (result == nullptr) job.answer.radiances.resize(size);
  job.result = std::span(result != nullptr ? result : job.answer.radiances.data(), size);
  if (job.blends.empty()) {
    if (!job.compose) job.radiances = job.result;
    return;
  }
  const int64_t row = std::ssize(job.placements);
  const int64_t most_frames = source_ == Source::kCaller
                                  ? CeilDiv(kUnblendedBytes, row * int64_t{sizeof(double)})
                                  : job.frames();
  job.unblended.resize(row * std::min(job.frames(), most_frames));
  job.radiances = job.unblended;
}

void Workspace::NoteChanges(std::optional<std::span<const Rect>> changed) {
  if (canvas_) canvas_->NoteChanges(changed);
}

void Workspace::PlanDrawing(Job& job, DeviceScene scene, int64_t work) {
  if (!canvas_ || job.result.empty()) return;
  // Without layers the samples read the scene itself, but the kept sums must still learn where the
  // last frame's layers were.
  const bool reads_canvas = !job.layers.empty() || job.compose;
  job.changed_by_layers = canvas_->SetLayers(std::move(job.layers));
  if (!reads_canvas) return;
  job.canvas = canvas_->pixels();
  job.drawing = canvas_->Draw(scene, job.Windows(), work);
}

absl::Status Workspace::CheckStack(const StackPixels& stack, int64_t samples) const {
  const int64_t frame_bytes = opened_->scene.pixels() * PixelBytes(opened_->type);
  if (stack.frames < 1 || stack.pixels.size() % frame_bytes != 0 ||
      stack.pixels.size() / frame_bytes != stack.frames) {
    return absl::InvalidArgumentError(
        absl::StrCat("a stack of ", stack.frames, " frames came with ", stack.pixels.size(),
                     " bytes; it needs at least one frame, and each takes ", frame_bytes));
  }
  if (source_ == Source::kCaller) return absl::OkStatus();
  if (frame_bytes > kMaxStackFrameBytes) {
    return absl::OutOfRangeError(absl::StrCat(frame_bytes,
                                              " bytes in a frame of a stack exceed the limit of ",
                                              kMaxStackFrameBytes, "; send such frames alone"));
  }
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(samples, limits_));
  return CheckLimit("bytes of radiances for a stack",
                    stack.frames * samples * int64_t{sizeof(double)}, limits_.message_bytes,
                    "--max-message-bytes");
}

absl::Status Workspace::CheckEdits(Edits& edits) const {
  const Shape scene = opened_->scene;
  RETICLE_RETURN_IF_ERROR(CheckLimit("rectangles in a frame", std::ssize(edits.rects),
                                     limits_.rects_per_frame, "--max-rects-per-frame"));
  if (edits.rects.empty() && edits.pixels.size() > 0) {
    edits.rects.push_back({0, 0, scene.height, scene.width});
  }
  int64_t pixels = 0;
  for (size_t i = 0; i < edits.rects.size(); ++i) {
    const Rect rect = edits.rects[i];
    if (!Contains(scene, rect)) {
      return absl::InvalidArgumentError(absl::StrCat("rectangle ", i, " (", ToString(rect),
                                                     ") is empty or leaves the ", ToString(scene),
                                                     " scene"));
    }
    pixels += rect.pixels();
  }
  if (const int64_t bytes = pixels * PixelBytes(opened_->type); bytes != edits.pixels.size()) {
    return absl::InvalidArgumentError(absl::StrCat(pixels, " pixels of ", ToString(opened_->type),
                                                   " take ", bytes, " bytes, but ",
                                                   edits.pixels.size(), " were sent"));
  }
  return absl::OkStatus();
}

absl::Status Workspace::CheckRows(RowRange rows) const {
  const Shape scene = opened_->scene;
  if (!Contains(scene, rows.In(scene))) {
    return absl::InvalidArgumentError(absl::StrCat("there are no ", rows.count, " rows from row ",
                                                   rows.first, " in the ", ToString(scene),
                                                   " scene"));
  }
  if (source_ == Source::kCaller) return absl::OkStatus();
  return CheckLimit("bytes of composed rows", rows.In(scene).pixels() * int64_t{sizeof(double)},
                    limits_.message_bytes, "--max-message-bytes");
}

absl::Status Workspace::Place(const Frame& frame, Job& job) const {
  if (frame.samples && frame.compose) {
    return absl::InvalidArgumentError("a frame has samples or rows to compose, and not both");
  }
  const auto find_set = [&](uint32_t id) {
    const auto found = sets_.find(id);
    return found != sets_.end() ? std::optional(found->second.set) : std::nullopt;
  };
  RETICLE_RETURN_IF_ERROR(CheckLayers(frame.layers, find_set, limits_));
  if (frame.compose) RETICLE_RETURN_IF_ERROR(CheckRows(*frame.compose));
  if (frame.needs_layers()) RETICLE_RETURN_IF_ERROR(no_canvas_);
  if (frame.samples) RETICLE_RETURN_IF_ERROR(Place(*frame.samples, job));
  job.compose = frame.compose;
  job.layers = PlaceLayers(frame.layers, find_set, opened_->scene);
  job.layer_count = frame.layers.count();
  return absl::OkStatus();
}

absl::Status Workspace::Place(const SampleList& samples, Job& job) const {
  const auto set = sets_.find(samples.set_id);
  if (set == sets_.end()) {
    return absl::InvalidArgumentError(absl::StrCat("set ", samples.set_id, " is not attached"));
  }
  job.set_id = samples.set_id;
  job.set = set->second.set;
  job.widened = set->second.uploaded->widened.get();
  const bool at_angles = !samples.degrees().empty();
  if (at_angles && !set->second.resampling) return AnglesNeedARecipe();
  RETICLE_ASSIGN_OR_RETURN(
      PlacedSamples placed,
      PlaceSamples(samples, job.set.shape, opened_->scene, opened_->edge, limits_));
  if (job.stack && !at_angles) GroupByOffset(placed);
  job.placements = std::move(placed.placements);
  job.degrees = std::move(placed.degrees);
  job.blends = std::move(placed.blends);
  if (at_angles) job.resampling = set->second.resampling;
  const bool skips = !at_angles && job.set.zero_tiles != nullptr &&
                     (!job.stack || resources_.backend().info().stacks_skip_zero_tiles);
  for (const Placement& at : skips ? job.placements : std::span<const Placement>()) {
    job.zero_tiles += set->second.uploaded->zero_tile_counts[at.reticle] * job.frames();
  }
  return absl::OkStatus();
}

}  // namespace reticle::engine
