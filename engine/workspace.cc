#include "engine/workspace.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/limit_checks.h"
#include "core/summation.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr size_t kMaxLabelBytes = 256;
// A session's connection, and the samples and answer of a usual frame.
constexpr int64_t kSessionOverheadBytes = 256 << 10;

}  // namespace

Workspace::Workspace(const Services& services, std::string tenant, std::function<void()> wake)
    : services_(services),
      limits_(services.options.limits),
      tenant_(std::move(tenant)),
      wake_(std::move(wake)) {}

absl::StatusOr<Workspace::Outcome> Workspace::Handle(const ControlRequest& request) {
  if (!std::holds_alternative<OpenRequest>(request)) RETICLE_RETURN_IF_ERROR(CheckOpen());
  if (attacher_ && attacher_->upload() == nullptr) return GoOnAttaching();
  return std::visit([this](const auto& kind) { return Do(kind); }, request);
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
  services_.scheduler.Fail(status);
  return absl::UnavailableError(absl::StrCat("the device has failed: ", status.message()));
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const OpenRequest& request) {
  if (opened_) return absl::FailedPreconditionError("the session is already open");
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(request.scene, limits_));
  if (request.label.size() > kMaxLabelBytes) {
    return absl::OutOfRangeError(absl::StrCat(
        request.label.size(), " bytes in a label exceed the limit of ", kMaxLabelBytes));
  }
  if (request.numerics_version > kNumericsVersion) {
    return absl::UnavailableError(absl::StrCat("this node has no numerics version ",
                                               request.numerics_version, "; its newest is ",
                                               kNumericsVersion));
  }
  const int64_t bytes = request.scene.pixels() * PixelBytes(request.type);
  RETICLE_ASSIGN_OR_RETURN(
      allowance_,
      services_.host_memory.Reserve(
          tenant_, std::min<int64_t>(bytes, limits_.message_bytes) + kSessionOverheadBytes,
          "the session"));
  absl::StatusOr<Allocation> scene = services_.store.Allocate(tenant_, bytes, "the scene");
  RETICLE_RETURN_IF_ERROR(FromDevice(scene.status()));
  scene_ = *std::move(scene);
  RETICLE_RETURN_IF_ERROR(FromDevice(services_.backend.Zero(scene_.memory.get(), bytes)));
  opened_ = request;
  return Outcome{Opened{kNumericsVersion}};
}

absl::Status Workspace::CheckAttach(const AttachRequest& request) const {
  if (sets_.contains(request.set_id)) {
    return absl::InvalidArgumentError(absl::StrCat("set ", request.set_id, " is already attached"));
  }
  RETICLE_RETURN_IF_ERROR(CheckLimit("sets in a session", std::ssize(sets_) + 1,
                                     limits_.sets_per_session, "--max-sets-per-session"));
  RETICLE_RETURN_IF_ERROR(request.recipe
                              ? CheckRecipe(request.shape, *request.recipe, limits_)
                              : CheckSetShape(request.shape.reticle, request.shape.count, limits_));
  return request.digest ? absl::OkStatus()
                        : absl::InvalidArgumentError("a digest is the 32 bytes of a SHA-256");
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const AttachRequest& request) {
  if (attacher_) {
    return absl::FailedPreconditionError(
        absl::StrCat("an Attach came while set ", attacher_->set_id(), " lacked ",
                     attacher_->upload()->missing_bytes(), " bytes"));
  }
  if (const absl::Status bad = CheckAttach(request); !bad.ok()) {
    services_.observer.SetAttached(bad, false);
    return Outcome{Attachment{request.set_id, bad}};
  }
  attacher_.emplace(services_, tenant_, request, wake_);
  return GoOnAttaching();
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const ChunkRequest& request) {
  if (!attacher_) return absl::FailedPreconditionError("a Chunk came that no Attachment asked for");
  Upload& upload = *attacher_->upload();
  const int64_t size = request.pixels.size();
  if (size % sizeof(float) != 0 || size > upload.missing_bytes()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a Chunk of ", size, " bytes came for set ", attacher_->set_id(), ", which lacks ",
        upload.missing_bytes(), "; send whole float32 pixels, and no more"));
  }
  RETICLE_RETURN_IF_ERROR(FromDevice(upload.Add(request.pixels)));
  return upload.missing_bytes() > 0 ? Outcome{} : GoOnAttaching();
}

absl::StatusOr<Workspace::Outcome> Workspace::Do(const ReleaseRequest& request) {
  sets_.erase(request.set_id);
  if (attacher_ && attacher_->set_id() == request.set_id) attacher_.reset();
  return Outcome{Released{request.set_id}};
}

Workspace::Outcome Workspace::GoOnAttaching() {
  const uint32_t id = attacher_->set_id();
  const absl::StatusOr<Attacher::Step> step = attacher_->GoOn();
  if (step.ok() && *step == Attacher::Step::kAgain) return {.again = true};
  if (step.ok() && *step == Attacher::Step::kSendPixels) {
    return {Attachment{.set_id = id, .send_pixels = true}};
  }
  const absl::Status status = FromDevice(step.status());
  services_.observer.SetAttached(status, attacher_->was_cached());
  if (status.ok()) sets_[id] = std::move(*attacher_).Take();
  attacher_.reset();
  return {Attachment{id, status}};
}

absl::StatusOr<Job> Workspace::Prepare(FrameRequest frame) const {
  RETICLE_RETURN_IF_ERROR(CheckOpen());
  absl::StatusOr<std::vector<Rect>> rects = CheckEdits(frame);
  if (!rects.ok()) {
    return absl::Status(rects.status().code(),
                        absl::StrCat("frame ", frame.id, ": ", rects.status().message()));
  }
  Job job{.scene = {scene_.memory.get(), opened_->scene, opened_->type},
          .rects = *std::move(rects),
          .pixels = std::move(frame.pixels),
          .answer = {.id = frame.id}};
  if (frame.samples) job.answer.status = Place(*frame.samples, job);
  return job;
}

absl::StatusOr<std::vector<Rect>> Workspace::CheckEdits(const FrameRequest& frame) const {
  const Shape scene = opened_->scene;
  if (frame.rects.size() % 4 != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("rects has ", frame.rects.size(), " numbers; each rectangle takes four"));
  }
  RETICLE_RETURN_IF_ERROR(CheckLimit("rectangles in a frame", std::ssize(frame.rects) / 4,
                                     limits_.rects_per_frame, "--max-rects-per-frame"));
  std::vector<Rect> rects;
  rects.reserve(frame.rects.size() / 4);
  for (auto numbers = frame.rects; !numbers.empty(); numbers = numbers.subspan(4)) {
    rects.push_back({numbers[0], numbers[1], numbers[2], numbers[3]});
    if (!Contains(scene, rects.back())) {
      return absl::InvalidArgumentError(
          absl::StrCat("rectangle ", rects.size() - 1, " (", ToString(rects.back()),
                       ") is empty or leaves the ", ToString(scene), " scene"));
    }
  }
  if (rects.empty() && frame.pixels.size() > 0) rects.push_back({0, 0, scene.height, scene.width});

  int64_t pixels = 0;
  for (const Rect rect : rects) pixels += rect.pixels();
  if (const int64_t bytes = pixels * PixelBytes(opened_->type); bytes != frame.pixels.size()) {
    return absl::InvalidArgumentError(absl::StrCat(pixels, " pixels of ", ToString(opened_->type),
                                                   " take ", bytes, " bytes, but ",
                                                   frame.pixels.size(), " were sent"));
  }
  return rects;
}

absl::Status Workspace::Place(const SamplesRequest& samples, Job& job) const {
  const auto set = sets_.find(samples.set_id);
  if (set == sets_.end()) {
    return absl::InvalidArgumentError(absl::StrCat("set ", samples.set_id, " is not attached"));
  }
  if (!samples.list)
    return absl::InvalidArgumentError("the samples have no range, indices or angles");
  job.set = set->second.set;
  const std::span<const double> degrees = samples.list->degrees;
  if (!degrees.empty() && !set->second.resampling) return AnglesNeedARecipe();
  RETICLE_ASSIGN_OR_RETURN(job.placements, PlaceSamples(*samples.list, job.set.shape,
                                                        opened_->scene, opened_->edge, limits_));
  if (!degrees.empty()) job.resampling = set->second.resampling;
  job.degrees.assign(degrees.begin(), degrees.end());
  job.answer.radiances.resize(job.placements.size());
  return absl::OkStatus();
}

}  // namespace reticle::engine
