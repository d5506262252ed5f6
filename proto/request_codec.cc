// The half of codec.h that is for requests.
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "core/planning/offsets.h"
#include "proto/codec.h"
#include "proto/convert.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// Whole offsets have a field of their own, in which they take fewer bytes. Those that round to
// whole ones count too, unless a frame's own offset is to be added first.
void WriteOffsets(std::vector<double> offsets, bool may_round,
                  google::protobuf::RepeatedField<int32_t>* whole,
                  google::protobuf::RepeatedField<double>* subpixel) {
  if (may_round) std::ranges::transform(offsets, offsets.begin(), RoundOffset);
  if (!AreWhole(offsets)) return FillField(subpixel, offsets);
  whole->Reserve(static_cast<int>(offsets.size()));
  for (const double offset : offsets) whole->Add(static_cast<int32_t>(offset));
}

// A sender that fills in both gets the error for a list that is too long.
std::vector<double> ReadOffsets(const google::protobuf::RepeatedField<int32_t>& whole,
                                const google::protobuf::RepeatedField<double>& subpixel) {
  std::vector<double> offsets(whole.begin(), whole.end());
  offsets.insert(offsets.end(), subpixel.begin(), subpixel.end());
  return offsets;
}

void WriteSamples(const Frame& frame, v1::Samples* out) {
  const SampleList& samples = *frame.samples();
  const bool may_round = frame.stack() == nullptr || frame.stack()->scenes.offsets.empty();
  out->set_set_id(samples.set_id);
  if (const auto* range = std::get_if<Range>(&samples.masks)) {
    out->mutable_range()->set_first(range->first);
    out->mutable_range()->set_count(range->count);
  } else if (const auto* indices = std::get_if<Indices>(&samples.masks)) {
    FillField(out->mutable_indices()->mutable_values(), indices->values);
  } else if (const auto* angles = std::get_if<Angles>(&samples.masks)) {
    FillField(out->mutable_angles()->mutable_degrees(), angles->degrees);
  }
  WriteOffsets(samples.dx, may_round, out->mutable_dx(), out->mutable_subpixel_dx());
  WriteOffsets(samples.dy, may_round, out->mutable_dy(), out->mutable_subpixel_dy());
}

SampleList ReadSamples(const v1::Samples& samples) {
  SampleList list{.set_id = samples.set_id(),
                  .dx = ReadOffsets(samples.dx(), samples.subpixel_dx()),
                  .dy = ReadOffsets(samples.dy(), samples.subpixel_dy())};
  if (samples.has_range()) list.masks = Range{samples.range().first(), samples.range().count()};
  if (samples.has_indices()) list.masks = Indices{ToVector(samples.indices().values())};
  if (samples.has_angles()) list.masks = Angles{ToVector(samples.angles().degrees())};
  return list;
}

// The protocol lists the modes in the same order, after its "unspecified". An unknown one stays
// unknown, and fails its frame.
static_assert(v1::Layers::MODE_OCCLUDE == static_cast<int>(LayerMode::kOcclude) + 1);

void WriteLayers(const LayerList& layers, v1::Layers* out) {
  FillField(out->mutable_set_ids(), layers.set_ids);
  FillField(out->mutable_indices(), layers.indices);
  FillField(out->mutable_dx(), layers.dx);
  FillField(out->mutable_dy(), layers.dy);
  FillField(out->mutable_angles(), layers.angles);
  FillField(out->mutable_scales(), layers.scales);
  FillField(out->mutable_gains(), layers.gains);
  for (const LayerMode mode : layers.modes) out->mutable_modes()->Add(static_cast<int>(mode) + 1);
}

LayerList ReadLayers(const v1::Layers& layers) {
  LayerList list{ToVector(layers.set_ids()), ToVector(layers.indices()), ToVector(layers.dx()),
                 ToVector(layers.dy()),      ToVector(layers.angles()),  ToVector(layers.scales()),
                 ToVector(layers.gains())};
  list.modes.reserve(layers.modes_size());
  for (const int mode : layers.modes()) {
    list.modes.push_back(static_cast<LayerMode>(mode > 0 ? mode - 1 : mode));
  }
  return list;
}

// All but the id and the edits.
void WriteOperation(const Frame& frame, v1::Frame* out) {
  if (frame.samples() != nullptr) WriteSamples(frame, out->mutable_samples());
  if (frame.layers.count() > 0) WriteLayers(frame.layers, out->mutable_layers());
  if (const ComposedRows* rows = frame.composed_rows()) {
    out->mutable_compose()->set_first(rows->first);
    out->mutable_compose()->set_count(rows->count);
  }
}

absl::StatusOr<Request> ReadOpen(const v1::Open& open) {
  RETICLE_ASSIGN_OR_RETURN(const PixelType type, FromProto(open.pixel_type()));
  RETICLE_ASSIGN_OR_RETURN(const Edge edge, FromProto(open.edge()));
  RETICLE_ASSIGN_OR_RETURN(const Missing missing, FromProto(open.missing()));
  return OpenRequest{FromProto(open.scene_shape()),
                     type,
                     edge,
                     open.label(),
                     open.numerics_version(),
                     {open.required_features().begin(), open.required_features().end()},
                     std::chrono::milliseconds(open.heartbeat_millis()),
                     missing,
                     open.takes_advice()};
}

absl::StatusOr<Request> ReadAttach(const v1::Attach& attach) {
  const v1::Reticles& reticles =
      attach.has_recipe() ? attach.recipe().pattern() : attach.reticles();
  AttachRequest request{attach.set_id(), {FromProto(reticles.shape()), reticles.count()}};
  if (reticles.digest().size() == sizeof(Digest::bytes)) {
    std::ranges::copy(reticles.digest(), request.digest.emplace().bytes.begin());
  }
  request.values = ToVector(reticles.values());
  if (reticles.has_sparse()) request.nonzero_pixels = reticles.sparse().nonzero_pixels();
  if (attach.has_recipe()) {
    RETICLE_ASSIGN_OR_RETURN(request.recipe, FromProto(attach.recipe()));
  }
  return request;
}

Operation ReadOperation(const v1::Frame& frame) {
  if (frame.has_samples() && frame.has_compose()) {
    return RefusedOperation{
        absl::InvalidArgumentError("a frame has samples or rows to compose, and not both")};
  }
  if (frame.has_samples()) return ReadSamples(frame.samples());
  if (frame.has_compose()) return ComposedRows{frame.compose().first(), frame.compose().count()};
  return EditOnly{};
}

absl::StatusOr<std::optional<PixelType>> ReadOwnType(v1::PixelType type) {
  if (type == v1::PIXEL_TYPE_UNSPECIFIED) return std::nullopt;
  return FromProto(type);
}

absl::StatusOr<Request> ReadFrame(const v1::Frame& frame, ByteRope pixels) {
  const int numbers = frame.rects_size();
  if (numbers % 4 != 0) {
    return absl::InvalidArgumentError(absl::StrCat("frame ", frame.id(), ": rects has ", numbers,
                                                   " numbers; each rectangle takes four"));
  }
  Edits edits{.pixels = std::move(pixels)};
  RETICLE_ASSIGN_OR_RETURN(edits.type, ReadOwnType(frame.pixel_type()));
  edits.rects.reserve(numbers / 4);
  for (int i = 0; i < numbers; i += 4) {
    edits.rects.push_back(
        {frame.rects(i), frame.rects(i + 1), frame.rects(i + 2), frame.rects(i + 3)});
  }
  return Frame{frame.id(), std::move(edits), ReadOperation(frame),
               frame.has_layers() ? ReadLayers(frame.layers()) : LayerList{}};
}

// All but the pixels.
void WriteScenes(const StackPixels& scenes, v1::Stack* out) {
  out->set_frames(scenes.frames);
  if (scenes.type) out->set_pixel_type(ToProto(*scenes.type));
  for (const SubpixelOffset offset : scenes.offsets) {
    out->add_frame_dx(offset.dx);
    out->add_frame_dy(offset.dy);
  }
  int32_t end = 0;
  for (const PixelRun run : scenes.runs) {
    out->add_runs(run.first - std::exchange(end, run.first + run.count));
    out->add_runs(run.count);
  }
}

// Fills in the offsets and the runs.
absl::Status ReadLists(const v1::Stack& stack, StackPixels& scenes) {
  RETICLE_RETURN_IF_ERROR(
      CheckOneEach("frame_dx", stack.frame_dx_size(), stack.frames(), "frames"));
  RETICLE_RETURN_IF_ERROR(
      CheckOneEach("frame_dy", stack.frame_dy_size(), stack.frames(), "frames"));
  if (const int count = std::max(stack.frame_dx_size(), stack.frame_dy_size()); count > 0) {
    const auto offsets = std::make_shared<std::vector<SubpixelOffset>>(count);
    for (int i = 0; i < stack.frame_dx_size(); ++i) (*offsets)[i].dx = stack.frame_dx(i);
    for (int i = 0; i < stack.frame_dy_size(); ++i) (*offsets)[i].dy = stack.frame_dy(i);
    scenes.offsets = *offsets;
    scenes.offsets_owner = offsets;
  }
  int64_t end = 0;
  scenes.runs.reserve(stack.runs_size() / 2);
  for (int i = 0; i + 1 < stack.runs_size(); i += 2) {
    const int64_t first = end + stack.runs(i);
    end = first + stack.runs(i + 1);
    if (end > INT32_MAX) {
      return absl::InvalidArgumentError(absl::StrCat("run ", i / 2, " leaves the scene"));
    }
    scenes.runs.push_back({static_cast<int32_t>(first), static_cast<int32_t>(end - first)});
  }
  if (stack.runs_size() % 2 == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("runs has ", stack.runs_size(), " numbers; each run takes two"));
}

absl::StatusOr<Request> ReadStack(const v1::Stack& stack, ByteRope pixels) {
  StackPixels scenes{stack.frames(), std::move(pixels)};
  const absl::Status bad = stack.has_samples()
                               ? ReadLists(stack, scenes)
                               : absl::InvalidArgumentError("a stack needs samples");
  if (!bad.ok()) return Frame{stack.id(), {}, RefusedOperation{bad}};
  RETICLE_ASSIGN_OR_RETURN(scenes.type, ReadOwnType(stack.pixel_type()));
  return Frame{stack.id(), {}, SampledStack{std::move(scenes), ReadSamples(stack.samples())}};
}

Operation ReadAdjoint(const v1::Adjoint& adjoint, const ByteRope& pixels) {
  // The shape is bounded here, so that the size of the answer cannot overflow.
  const Shape shape = FromProto(adjoint.shape());
  absl::Status bad = CheckSceneShape(shape, WidestLimits());
  if (!bad.ok())
    bad = absl::InvalidArgumentError(
        absl::StrCat("an adjoint cannot have a region of ", ToString(shape)));
  if (!adjoint.has_samples()) bad = absl::InvalidArgumentError("an adjoint needs samples");
  if (pixels.size() % sizeof(double) != 0) {
    bad = absl::InvalidArgumentError(
        absl::StrCat(pixels.size(), " bytes are not a whole number of float64 weights"));
  }
  if (!bad.ok()) return RefusedOperation{bad};
  const auto weights = std::make_shared<std::vector<double>>(pixels.size() / sizeof(double));
  RopeReader(pixels).CopyTo(reinterpret_cast<std::byte*>(weights->data()), pixels.size());
  return AdjointPart{ReadSamples(adjoint.samples()),
                     {adjoint.rows(), *weights, weights},
                     {adjoint.top(), adjoint.left(), shape.height, shape.width}};
}

}  // namespace

v1::ProcessSceneRequest ToProto(const OpenRequest& open) {
  v1::ProcessSceneRequest request;
  v1::Open* out = request.mutable_open();
  ToProto(open.scene, out->mutable_scene_shape());
  out->set_pixel_type(ToProto(open.type));
  out->set_edge(ToProto(open.edge));
  out->set_missing(ToProto(open.missing));
  out->set_label(open.label);
  out->set_numerics_version(open.numerics_version);
  for (const std::string& feature : open.required_features) out->add_required_features(feature);
  out->set_takes_advice(open.takes_advice);
  out->set_heartbeat_millis(
      static_cast<uint32_t>(std::min<int64_t>(open.heartbeat.count(), UINT32_MAX)));
  return request;
}

v1::ProcessSceneRequest ToProto(const AttachRequest& attach) {
  v1::ProcessSceneRequest request;
  v1::Attach* out = request.mutable_attach();
  out->set_set_id(attach.set_id);
  if (attach.recipe) ToProto(*attach.recipe, out->mutable_recipe());
  v1::Reticles* reticles =
      attach.recipe ? out->mutable_recipe()->mutable_pattern() : out->mutable_reticles();
  reticles->set_count(attach.shape.count);
  ToProto(attach.shape.reticle, reticles->mutable_shape());
  FillField(reticles->mutable_values(), attach.values);
  if (attach.nonzero_pixels) reticles->mutable_sparse()->set_nonzero_pixels(*attach.nonzero_pixels);
  if (attach.digest) {
    reticles->set_digest(std::string(attach.digest->bytes.begin(), attach.digest->bytes.end()));
  }
  return request;
}

v1::ProcessSceneRequest ToProto(const ChunkRequest& /*chunk*/) {
  v1::ProcessSceneRequest request;
  request.mutable_chunk();
  return request;
}

v1::ProcessSceneRequest ToProto(const ReleaseRequest& release) {
  v1::ProcessSceneRequest request;
  request.mutable_release()->set_set_id(release.set_id);
  return request;
}

v1::ProcessSceneRequest ToProto(const Frame& frame) {
  v1::ProcessSceneRequest request;
  if (const SampledStack* stack = frame.stack()) {
    request.mutable_stack()->set_id(frame.id);
    WriteScenes(stack->scenes, request.mutable_stack());
    WriteSamples(frame, request.mutable_stack()->mutable_samples());
    return request;
  }
  if (const AdjointPart* adjoint = frame.adjoint()) {
    v1::Adjoint* out = request.mutable_adjoint();
    out->set_id(frame.id);
    out->set_rows(static_cast<int32_t>(adjoint->weights.rows));
    WriteSamples(frame, out->mutable_samples());
    out->set_top(adjoint->region.top);
    out->set_left(adjoint->region.left);
    ToProto(Shape{adjoint->region.height, adjoint->region.width}, out->mutable_shape());
    return request;
  }
  v1::Frame* out = request.mutable_frame();
  out->set_id(frame.id);
  const auto& [rects, pixels, type] = std::get<Edits>(frame.scene);
  if (type && pixels.size() > 0) out->set_pixel_type(ToProto(*type));
  out->mutable_rects()->Reserve(static_cast<int>(4 * rects.size()));
  for (const Rect& rect : rects) {
    for (const int32_t n : {rect.top, rect.left, rect.height, rect.width}) out->add_rects(n);
  }
  WriteOperation(frame, out);
  return request;
}

void EncodeUpToPixels(const v1::ProcessSceneRequest& request, int64_t pixel_bytes,
                      std::string& head) {
  using google::protobuf::io::CodedOutputStream;
  const size_t field_start = pixel_bytes > 0 ? 1 + CodedOutputStream::VarintSize64(pixel_bytes) : 0;
  head.resize(request.ByteSizeLong() + field_start);
  uint8_t* next = request.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(head.data()));
  if (pixel_bytes == 0) return;
  *next++ = kPixelsTag;
  (void)CodedOutputStream::WriteVarint64ToArray(pixel_bytes, next);
}

absl::StatusOr<Request> FromProto(const v1::ProcessSceneRequest& request, ByteRope pixels) {
  if (request.has_frame()) return ReadFrame(request.frame(), std::move(pixels));
  if (request.has_stack()) return ReadStack(request.stack(), std::move(pixels));
  if (request.has_adjoint())
    return Frame{request.adjoint().id(), {}, ReadAdjoint(request.adjoint(), pixels)};
  if (request.has_chunk()) return ChunkRequest{std::move(pixels)};
  if (pixels.size() > 0)
    return absl::InvalidArgumentError("only a Chunk, a Frame, a Stack or an Adjoint has pixels");
  if (request.has_open()) return ReadOpen(request.open());
  if (request.has_attach()) return ReadAttach(request.attach());
  if (request.has_release()) return ReleaseRequest{request.release().set_id()};
  return absl::InvalidArgumentError("the request is empty, or of a kind that this node lacks");
}

int64_t MostOperationBytes(const Frame& frame) {
  // A number takes at most 10 bytes. The rest is for the lists' tags and lengths.
  constexpr int64_t kNumberBytes = 10;
  int64_t numbers = 32 + 8 * frame.layers.count();
  if (const SampleList* samples = frame.samples()) {
    numbers +=
        std::max<int64_t>(samples->count(), 0) + std::ssize(samples->dx) + std::ssize(samples->dy);
  }
  return numbers * kNumberBytes;
}

int64_t EncodedOperationBytes(const Frame& frame) {
  v1::Frame message;
  WriteOperation(frame, &message);
  return static_cast<int64_t>(message.ByteSizeLong());
}

}  // namespace reticle
