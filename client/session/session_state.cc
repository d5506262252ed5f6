#include "client/session/session_state.h"

#include <algorithm>
#include <atomic>
#include <locale>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/session/on_throw.h"
#include "client/session/sample_list.h"
#include "client/session/stack_run.h"
#include "core/model/limit_checks.h"
#include "core/planning/frame_offsets.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// A composed scene comes back in parts of this size.
constexpr int64_t kComposedPartBytes = 2 << 20;

absl::Status NotAttached(SetId set) {
  return absl::InvalidArgumentError(absl::StrCat("set ", static_cast<uint32_t>(set),
                                                 " is not attached to this session: it has been "
                                                 "released, or was attached to another session"));
}

// No two of a process's sets have one id until 2^31 have been attached, so a session can tell
// another's from its own. Fortran has no unsigned integer for more.
uint32_t NewSetId(const auto& in_use) {
  static std::atomic<uint32_t> made = 0;
  while (true) {
    const uint32_t id = ++made & INT32_MAX;
    if (id != 0 && !in_use.contains(SetId{id})) return id;
  }
}

// The protocol's strings must be UTF-8. In place the rule is the same, so that a program can move
// to a pool.
bool IsUtf8(const std::string& text) {
  const auto* first = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  return utf8.length(state, first, first + text.size(), text.size()) == std::ssize(text);
}

}  // namespace

SessionState::SessionState(const Pool& pool, const SessionOptions& options)
    : options_(options), transport_(pool.NewTransport(status_)) {}

absl::Status SessionState::Open() {
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(options_.scene, WidestLimits()));
  if (!IsUtf8(options_.label)) return absl::InvalidArgumentError("the label is not UTF-8");
  if (!std::ranges::all_of(options_.required_features, IsUtf8)) {
    return absl::InvalidArgumentError("a feature's name is not UTF-8");
  }
  const OpenRequest request{.scene = options_.scene,
                            .type = options_.type,
                            .edge = options_.edge,
                            .label = options_.label,
                            .numerics_version = options_.numerics_version,
                            .required_features = options_.required_features,
                            .missing = options_.missing};
  return transport_->Open(request);
}

absl::StatusOr<SetId> SessionState::Attach(const ReticleSet& pixels, std::optional<Recipe> recipe) {
  const SetSource& source = pixels.source();
  if (source.clipped && options_.edge == Edge::kError) {
    return absl::InvalidArgumentError(absl::StrCat("the patch of reticle ", *source.clipped,
                                                   " leaves the shape, ", ToString(pixels.shape()),
                                                   "; it is cut off there only if edge = zero"));
  }
  if (recipe && pixels.count() == 1 && (!pixels.values().empty() || pixels.is_sparse())) {
    RETICLE_RETURN_IF_ERROR(CheckSetShape(pixels.shape(), 1, status_.node.limits));
    RETICLE_ASSIGN_OR_RETURN(const ReticleSet pattern, AsFloats(pixels));
    return Attach(pattern, recipe);
  }
  if (recipe && recipe->shape == Shape{}) recipe->shape = pixels.shape();
  const AttachRequest request{NewSetId(sets_),
                              source.shape,
                              source.is_private ? std::nullopt : std::optional(pixels.digest()),
                              recipe,
                              source.values,
                              source.is_private,
                              source.lent,
                              source.nonzero_pixels()};
  // Refused here, so that the session does not move in search of a node that would take it.
  RETICLE_RETURN_IF_ERROR(CheckAttach(request, std::ssize(sets_), status_.node.limits));
  RETICLE_ASSIGN_OR_RETURN(const Attachment attachment, transport_->Attach(request, pixels));
  RETICLE_RETURN_IF_ERROR(attachment.status);
  return sets_.emplace(SetId{request.set_id}, source.SampledOutline(request)).first->first;
}

absl::Status SessionState::Release(SetId set) {
  if (!sets_.contains(set)) return NotAttached(set);
  RETICLE_RETURN_IF_ERROR(transport_->Release(static_cast<uint32_t>(set)));
  sets_.erase(set);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> SessionState::Process(const Scene& scene,
                                                          const Samples& samples) {
  RETICLE_RETURN_IF_ERROR(Send(scene, samples, Transport::Wait::kNow));
  return AwaitNewest();
}

absl::Status SessionState::ProcessOnGpu(const Scene& scene, const Samples& samples,
                                        std::span<double> radiances) {
  const bool trust_changes = std::exchange(previous_scene_was_sent_, false);
  if (!scene.on_gpu()) return absl::InvalidArgumentError("ProcessOnGpu needs a scene on a GPU");
  RETICLE_ASSIGN_OR_RETURN(SampleList list, ListSamples(samples));
  RETICLE_ASSIGN_OR_RETURN(const Reachable reached, Reach(scene));
  RETICLE_RETURN_IF_ERROR(reached.given->CheckRoom(radiances, list.count()));
  const Destination place =
      reached.view.on_gpu ? Destination{radiances.data(), true} : Destination{};
  RETICLE_RETURN_IF_ERROR(
      Send(scene, reached.view, trust_changes, std::move(list), Transport::Wait::kNow, place));
  RETICLE_ASSIGN_OR_RETURN(const std::vector<double> on_host, AwaitNewest());
  return reached.given->Write(on_host, radiances.data());
}

absl::StatusOr<std::vector<double>> SessionState::Compose(const Scene& scene) {
  const Shape shape = options_.scene;
  bool trust_changes = std::exchange(previous_scene_was_sent_, false);
  RETICLE_ASSIGN_OR_RETURN(Reachable reached, Reach(scene));
  std::vector<double> pixels;
  for (ComposedRows rows; rows.first < shape.height; rows.first += rows.count) {
    const int64_t bytes = std::min<int64_t>(kComposedPartBytes, status_.node.limits.message_bytes);
    rows.count = static_cast<int32_t>(std::clamp<int64_t>(
        bytes / int64_t{sizeof(double)} / shape.width, 1, shape.height - rows.first));
    if (rows.first > 0) {
      trust_changes = std::exchange(previous_scene_was_sent_, false);
      reached.view.changed.emplace();
    }
    RETICLE_RETURN_IF_ERROR(Send(scene, reached.view, trust_changes, rows, Transport::Wait::kNow));
    RETICLE_ASSIGN_OR_RETURN(std::vector<double> part, AwaitNewest());
    if (rows.count == shape.height) return part;
    pixels.reserve(shape.pixels());
    pixels.insert(pixels.end(), part.begin(), part.end());
  }
  return pixels;
}

absl::StatusOr<std::vector<double>> SessionState::AwaitNewest() {
  const auto guard = OnThrow([&] { Withdraw(1); });
  while (unreceived_.size() > 1) ReceiveAhead();
  return Deliver(Receive());
}

absl::StatusOr<std::vector<double>> SessionState::ProcessStack(const Stack& frames,
                                                               const Samples& samples) {
  // More than any machine has memory for.
  constexpr int64_t kMostRadiances = int64_t{1} << 40;
  RETICLE_ASSIGN_OR_RETURN(const SampleList list, ListSamples(samples));
  RETICLE_ASSIGN_OR_RETURN(const int64_t count, CheckStack(frames));
  if (list.count() > 0 && count > kMostRadiances / list.count()) {
    return absl::OutOfRangeError(absl::StrCat(
        "the radiances of ", count, " frames do not fit in memory; take them a block at a time"));
  }
  std::vector<double> radiances;
  radiances.reserve(count * list.count());
  RETICLE_RETURN_IF_ERROR(ProcessStack(
      frames, samples, [&](int64_t /*first*/, int64_t /*count*/, std::span<const double> rows) {
        radiances.insert(radiances.end(), rows.begin(), rows.end());
        return absl::OkStatus();
      }));
  return radiances;
}

absl::Status SessionState::ProcessStack(const Stack& frames, const Samples& samples,
                                        const TakeRows& take) {
  return RunStack(frames, samples, take);
}

absl::Status SessionState::ProcessStackOnGpu(const Stack& frames, const Samples& samples,
                                             std::span<double> radiances,
                                             const std::function<absl::Status(int64_t)>& progress) {
  if (!std::holds_alternative<GpuImages>(frames.source()))
    return absl::InvalidArgumentError("ProcessStackOnGpu needs frames on a GPU");
  const auto take = [&](int64_t first, int64_t count, std::span<const double> /*rows*/) {
    return progress ? progress(first + count) : absl::OkStatus();
  };
  return RunStack(frames, samples, take, radiances);
}

absl::Status SessionState::RunStack(const Stack& frames, const Samples& samples,
                                    const TakeRows& take,
                                    std::optional<std::span<double>> gpu_radiances) {
  RETICLE_ASSIGN_OR_RETURN(SampleList list, ListSamples(samples));
  RETICLE_ASSIGN_OR_RETURN(const int64_t count, CheckStack(frames));
  const int64_t row = list.count();
  if (const auto* images = std::get_if<GpuImages>(&frames.source())) {
    RETICLE_ASSIGN_OR_RETURN(const GpuInput input, GpuInput::Of(*images, transport_->gpu()));
    int64_t size = 0;
    if (__builtin_mul_overflow(count, row, &size)) size = INT64_MAX;
    if (gpu_radiances) RETICLE_RETURN_IF_ERROR(input.CheckRoom(*gpu_radiances, size));
    if (!transport_->gpu()) {
      const auto read = [&](int64_t first, int64_t /*count*/, std::span<std::byte> pixels) {
        return input.Read(first, pixels);
      };
      const auto write = [&](int64_t first, int64_t done, std::span<const double> rows) {
        if (gpu_radiances)
          RETICLE_RETURN_IF_ERROR(input.Write(rows, gpu_radiances->data() + first * row));
        return take(first, done, rows);
      };
      return RunStack(Stack(frames.type(), Stack::Reader{count, read}).At(frames.offsets()),
                      samples, write);
    }
  }
  // An engine knows only a part of the stack, and so could not give a bad frame's number.
  const auto check = [&](std::span<const SubpixelOffset> offsets, int64_t first) -> absl::Status {
    if (offsets.empty()) return absl::OkStatus();
    RETICLE_ASSIGN_OR_RETURN(const FrameOffsets placed,
                             FrameOffsets::For(list, sets_.at(samples.set), options_.scene,
                                               options_.edge, status_.node.limits));
    return placed.Check(offsets, first);
  };
  RETICLE_RETURN_IF_ERROR(check(frames.offsets(), 0));
  while (!unreceived_.empty()) ReceiveAhead();
  StackBlocks blocks(frames, {options_.scene, frames.type()}, count, row,
                     transport_->TakesColumns(), gpu_radiances.value_or(std::span<double>()),
                     check);
  StackRun run(*transport_, frames_made_, blocks.layout(), list);
  const absl::Cleanup afterwards = [&] {
    status_.timings = run.timings();
    if (run.changed_scene()) previous_scene_was_sent_ = false;
  };
  return run.Run(blocks, take);
}

absl::StatusOr<SampleList> SessionState::ListSamples(const Samples& samples) const {
  if (!sets_.contains(samples.set)) return NotAttached(samples.set);
  return ToSampleList(samples, status_.node.limits);
}

absl::StatusOr<int64_t> SessionState::CheckStack(const Stack& frames) const {
  if (const auto* images = std::get_if<GpuImages>(&frames.source())) {
    RETICLE_RETURN_IF_ERROR(CheckImages(*images));
    if (images->type != frames.type())
      return absl::InvalidArgumentError("the stack and its images name two types");
  } else if (!Holds(options_.type, frames.type())) {
    return absl::InvalidArgumentError(absl::StrCat("the frames are ", ToString(frames.type()),
                                                   ", but the session was opened for ",
                                                   ToString(options_.type)));
  }
  RETICLE_ASSIGN_OR_RETURN(const int64_t count,
                           CountFrames(frames, {options_.scene, frames.type()}));
  if (std::holds_alternative<Stack::NextBlock>(frames.source()) && !frames.offsets().empty())
    return absl::InvalidArgumentError("a stack of blocks has its frames' offsets in those");
  RETICLE_RETURN_IF_ERROR(
      CheckOneEach("a frame's offset", frames.offsets().size(), count, "frames"));
  return count;
}

absl::Status SessionState::Submit(const Scene& scene, const Samples& samples) {
  return Send(scene, samples, Transport::Wait::kLater);
}

absl::StatusOr<std::vector<double>> SessionState::Collect() {
  if (uncollected() == 0) {
    return absl::FailedPreconditionError("no frame is waiting to be collected");
  }
  if (answers_.empty()) return Deliver(Receive());
  Answer answer = std::move(answers_.front());
  answers_.pop_front();
  return Deliver(std::move(answer));
}

bool SessionState::CanCollect() {
  return !answers_.empty() || (!unreceived_.empty() && transport_->CanReceive());
}

void SessionState::Withdraw(int64_t frames) {
  if (frames <= 0) return;
  previous_scene_was_sent_ = false;
  const int64_t in_flight = std::min(frames, std::ssize(unreceived_));
  if (in_flight > 0) transport_->Withdraw(unreceived_.end()[-in_flight]);
  unreceived_.erase(unreceived_.end() - in_flight, unreceived_.end());
  answers_.erase(answers_.end() - std::min(frames - in_flight, std::ssize(answers_)),
                 answers_.end());
}

absl::Status SessionState::CheckImages(const GpuImages& images) const {
  if (images.shape == options_.scene && Holds(options_.type, images.type)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the images on the GPU are ", ToString(images.shape), " of ",
                   ToString(images.type), ", but the session was opened for ",
                   ToString(options_.scene), " of ", ToString(options_.type)));
}

absl::Status SessionState::CheckScene(const Scene& scene) const {
  RETICLE_RETURN_IF_ERROR(CheckLayerCount(std::ssize(scene.layers()), status_.node.limits));
  if (scene.is_dark()) return absl::OkStatus();
  const Shape shape = options_.scene;
  if (scene.on_gpu()) {
    RETICLE_RETURN_IF_ERROR(CheckImages(*scene.on_gpu()));
  } else if (!Holds(options_.type, scene.type()) ||
             std::ssize(scene.bytes()) != shape.pixels() * PixelBytes(scene.type())) {
    return absl::InvalidArgumentError(
        absl::StrCat("the scene is ", scene.bytes().size() / PixelBytes(scene.type()),
                     " pixels of ", ToString(scene.type()), ", but the session was opened for ",
                     ToString(shape), " of ", ToString(options_.type)));
  }
  return CheckChanges(scene.changes().value_or(std::span<const Rect>()), shape);
}

absl::StatusOr<SessionState::Reachable> SessionState::Reach(const Scene& scene) {
  RETICLE_RETURN_IF_ERROR(CheckScene(scene));
  if (scene.is_dark()) return Reachable{{DarkPixels(), std::span<const Rect>(), previous_type_}};
  Reachable reached{{scene.bytes().data(), scene.changes(), scene.type()}};
  if (!scene.on_gpu()) return reached;
  RETICLE_ASSIGN_OR_RETURN(reached.given, GpuInput::Of(*scene.on_gpu(), transport_->gpu()));
  if (reached.given->frames() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("a scene is one image, and not ", reached.given->frames()));
  }
  if (transport_->gpu()) {
    reached.view.on_gpu = {&*scene.on_gpu()};
    return reached;
  }
  copy_from_gpu_.resize(SceneLayout{options_.scene, scene.type()}.bytes());
  RETICLE_RETURN_IF_ERROR(reached.given->Read(0, copy_from_gpu_));
  reached.view.pixels = copy_from_gpu_.data();
  return reached;
}

absl::Status SessionState::Send(const Scene& scene, const Samples& samples, Transport::Wait wait) {
  const bool trust_changes = std::exchange(previous_scene_was_sent_, false);
  RETICLE_ASSIGN_OR_RETURN(SampleList list, ListSamples(samples));
  RETICLE_ASSIGN_OR_RETURN(const Reachable reached, Reach(scene));
  return Send(scene, reached.view, trust_changes, std::move(list), wait);
}

const std::byte* SessionState::DarkPixels() {
  if (dark_ == nullptr) dark_.reset(std::calloc(layout().bytes(), 1));
  if (dark_ == nullptr) throw std::bad_alloc();
  return static_cast<const std::byte*>(dark_.get());
}

absl::Status SessionState::Send(const Scene& scene, SceneView view, bool trust_changes,
                                Operation operation, Transport::Wait wait, Destination radiances) {
  if (!trust_changes || (scene.is_dark() && !previous_scene_was_dark_)) view.changed.reset();
  const Frame frame{++frames_made_, view, std::move(operation), ToLayerList(scene.layers())};
  const auto guard = OnThrow([&] { transport_->Withdraw(frame.id); });
  RETICLE_RETURN_IF_ERROR(transport_->Send(frame, wait, radiances));
  unreceived_.push_back(frame.id);
  previous_type_ = *view.type;
  previous_scene_was_dark_ = scene.is_dark();
  previous_scene_was_sent_ = true;
  return absl::OkStatus();
}

Answer SessionState::Receive() {
  Answer answer = transport_->Receive();
  unreceived_.pop_front();
  return answer;
}

void SessionState::ReceiveAhead() {
  // The place is made first, so that no answer is lost for want of memory.
  Answer& place = answers_.emplace_back();
  const auto guard = OnThrow([&] { answers_.pop_back(); });
  place = Receive();
}

absl::StatusOr<std::vector<double>> SessionState::Deliver(Answer answer) {
  status_.timings = answer.timings;
  RETICLE_RETURN_IF_ERROR(answer.status);
  return std::move(answer.radiances);
}

}  // namespace reticle::client
