#include "core/model/limit_checks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/numerics/layer.h"
#include "core/numerics/resampling.h"
#include "util/host.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

constexpr int64_t kMaxShrink = 64;
// The most points that `area` may compute for one reticle. A GPU never splits a sample, so this
// bounds how long one holds a lane.
constexpr int64_t kMaxAreaPoints = 1 << 28;

// No flag goes past the widest limits, so an error about those names none.
absl::string_view FlagIn(const Limits& limits, absl::string_view flag) {
  return limits == WidestLimits() ? "" : flag;
}

absl::Status CheckSides(absl::string_view what, Shape shape, const Limits& limits) {
  if (shape.height < 1 || shape.width < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("a ", what, " of ", ToString(shape), " has no pixels"));
  }
  return CheckLimit(absl::StrCat("pixels along a side of the ", what),
                    std::max(shape.height, shape.width), limits.side, FlagIn(limits, "--max-side"));
}

absl::Status CheckReticles(SetShape set, const Limits& limits) {
  if (set.count < 1) {
    return absl::InvalidArgumentError(absl::StrCat("a set of ", set.count, " reticles is empty"));
  }
  RETICLE_RETURN_IF_ERROR(CheckSides("reticle", set.reticle, limits));
  return CheckLimit("reticles in a set", set.count, limits.reticles_per_set,
                    FlagIn(limits, "--max-reticles-per-set"));
}

absl::Status CheckRuns(std::span<const PixelRun> runs, Shape scene) {
  RETICLE_RETURN_IF_ERROR(CheckLimit("runs in a stack", std::ssize(runs), kMaxStackRuns, ""));
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].count > 0 && int64_t{runs[i].first} + runs[i].count <= scene.pixels()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("run ", i, " is empty or leaves the ", ToString(scene), " scene"));
  }
  return absl::OkStatus();
}

absl::Status CheckHolds(PixelType session, PixelType pixels) {
  if (Holds(session, pixels)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the pixels are ", ToString(pixels),
                                                 ", but the session was opened for ",
                                                 ToString(session), ", which cannot hold them"));
}

absl::Status CheckAdjoint(const AdjointPart& adjoint, Shape scene) {
  if (!Contains(scene, adjoint.region)) return CheckChanges({&adjoint.region, 1}, scene);
  const Weights& weights = adjoint.weights;
  const int64_t samples = adjoint.samples.count();
  if (weights.on_gpu) return absl::OkStatus();
  if (weights.rows < 1 || std::ssize(weights.numbers) != weights.rows * samples) {
    return absl::InvalidArgumentError(
        absl::StrCat("an adjoint of ", weights.rows, " rows came with ", weights.numbers.size(),
                     " weights; it needs at least one row, and each takes ", samples));
  }
  return CheckWeightsAreFinite(weights.numbers, samples, 0);
}

}  // namespace

absl::Status CheckLimit(absl::string_view what, int64_t value, int64_t limit,
                        absl::string_view flag) {
  if (value <= limit) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat(value, " ", what, " exceed the limit of ", limit,
                   flag.empty() ? "" : absl::StrCat(" (reticled ", flag, ")")));
}

absl::Status CheckSceneShape(Shape shape, const Limits& limits) {
  RETICLE_RETURN_IF_ERROR(CheckSides("scene", shape, limits));
  return CheckLimit("pixels in a scene", shape.pixels(), limits.scene_pixels, "--max-scene-pixels");
}

absl::Status CheckSetShape(Shape shape, int32_t count, const Limits& limits) {
  RETICLE_RETURN_IF_ERROR(CheckReticles({shape, count}, limits));
  return CheckLimit("pixels in a reticle", shape.pixels(), limits.reticle_pixels,
                    "--max-reticle-pixels");
}

absl::Status CheckSparseSet(SetShape set, int64_t nonzero_pixels, const Limits& limits) {
  RETICLE_RETURN_IF_ERROR(CheckReticles(set, limits));
  RETICLE_RETURN_IF_ERROR(CheckLimit("pixels in a sparse reticle", set.reticle.pixels(),
                                     limits.scene_pixels, "--max-scene-pixels"));
  if (nonzero_pixels < 0 || nonzero_pixels > set.pixels()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a set of ", set.pixels(), " pixels cannot have ", nonzero_pixels, " that are not 0"));
  }
  return CheckLimit("pixels that are not 0 in a set", nonzero_pixels,
                    kMostSparseRecords - set.count, "");
}

absl::Status CheckRecipe(SetShape pattern, const Recipe& recipe, const Limits& limits) {
  if (pattern.count != 1) {
    return absl::InvalidArgumentError(absl::StrCat("a template is one image, not ", pattern.count));
  }
  RETICLE_RETURN_IF_ERROR(CheckSetShape(pattern.reticle, 1, limits));
  RETICLE_RETURN_IF_ERROR(
      CheckSetShape(recipe.shape, recipe.count == 0 ? 1 : recipe.count, limits));
  const int64_t shrink = PointsPerSide(pattern.reticle, recipe.shape);
  const std::string resizing =
      absl::StrCat("resizing ", ToString(pattern.reticle), " to ", ToString(recipe.shape));
  if (shrink > kMaxShrink) {
    return absl::OutOfRangeError(
        absl::StrCat(resizing, " shrinks by more than the limit of ", kMaxShrink));
  }
  if (recipe.interpolation == Interpolation::kArea &&
      recipe.shape.pixels() * shrink * shrink > kMaxAreaPoints) {
    return absl::OutOfRangeError(absl::StrCat(resizing, " by area takes more than the limit of ",
                                              kMaxAreaPoints, " points a reticle"));
  }
  return absl::OkStatus();
}

absl::Status CheckAttach(const AttachRequest& request, int64_t sets_attached,
                         const Limits& limits) {
  RETICLE_RETURN_IF_ERROR(CheckLimit("sets in a session", sets_attached + 1,
                                     limits.sets_per_session, "--max-sets-per-session"));
  if (request.nonzero_pixels && (request.recipe || !request.values.empty())) {
    return absl::InvalidArgumentError("a sparse set is no template, and has no table of values");
  }
  RETICLE_RETURN_IF_ERROR(request.recipe ? CheckRecipe(request.shape, *request.recipe, limits)
                          : request.nonzero_pixels
                              ? CheckSparseSet(request.shape, *request.nonzero_pixels, limits)
                              : CheckSetShape(request.shape.reticle, request.shape.count, limits));
  RETICLE_RETURN_IF_ERROR(CheckValues(request.values));
  if (request.recipe && !request.values.empty()) {
    return absl::InvalidArgumentError("a template's pixels are float32, with no table of values");
  }
  return request.digest || (request.is_private && !request.recipe)
             ? absl::OkStatus()
             : absl::InvalidArgumentError("a digest is the 32 bytes of a SHA-256");
}

absl::Status CheckValues(std::span<const float> values) {
  if (!values.empty() && values.size() != kBitValues && values.size() != kByteValues) {
    return absl::InvalidArgumentError(absl::StrCat("a set's table has ", kBitValues, " or ",
                                                   kByteValues, " values, not ", values.size()));
  }
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "value ", bad - values.begin(), " of the table is ", *bad, "; reticles must be finite"));
}

absl::Status AnglesNeedARecipe() {
  return absl::InvalidArgumentError("samples at angles need a set that was made from a template");
}

absl::Status CheckSampleCount(int64_t samples, const Limits& limits) {
  if (samples < 0) {
    return absl::InvalidArgumentError(absl::StrCat("a frame cannot have ", samples, " samples"));
  }
  return CheckLimit("samples in a frame", samples, limits.samples_per_frame,
                    "--max-samples-per-frame");
}

absl::Status CheckLayerCount(int64_t layers, const Limits& limits) {
  return CheckLimit("layers in a frame", layers, limits.layers_per_frame, "--max-layers-per-frame");
}

absl::Status CheckChanges(std::span<const Rect> rects, Shape scene) {
  for (const Rect& rect : rects) {
    if (Contains(scene, rect)) continue;
    return absl::InvalidArgumentError(absl::StrCat("the rectangle of ", ToString(rect),
                                                   " is empty or leaves the ", ToString(scene),
                                                   " scene"));
  }
  return absl::OkStatus();
}

absl::Status CheckEdits(const Edits& edits, Shape scene, PixelType session, const Limits& limits) {
  const PixelType type = edits.type.value_or(session);
  RETICLE_RETURN_IF_ERROR(CheckHolds(session, type));
  RETICLE_RETURN_IF_ERROR(CheckLimit("rectangles in a frame", std::ssize(edits.rects),
                                     limits.rects_per_frame, "--max-rects-per-frame"));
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
  const int64_t bytes = pixels * PixelBytes(type);
  if (bytes == edits.pixels.size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(pixels, " pixels of ", ToString(type), " take ",
                                                 bytes, " bytes, but ", edits.pixels.size(),
                                                 " were sent"));
}

absl::Status CheckOperation(const Frame& frame, Shape scene, PixelType session) {
  if (const auto* refused = std::get_if<RefusedOperation>(&frame.operation)) return refused->status;
  if (const ComposedRows* rows = frame.composed_rows(); rows && !Contains(scene, rows->In(scene))) {
    return absl::InvalidArgumentError(absl::StrCat("there are no ", rows->count, " rows from row ",
                                                   rows->first, " in the ", ToString(scene),
                                                   " scene"));
  }
  if (frame.adjoint() != nullptr) return CheckAdjoint(*frame.adjoint(), scene);
  if (frame.stack() == nullptr) return absl::OkStatus();
  const StackPixels& stack = frame.stack()->scenes;
  const PixelType type = frame.PixelTypeIn(session);
  RETICLE_RETURN_IF_ERROR(CheckHolds(session, type));
  RETICLE_RETURN_IF_ERROR(
      CheckOneEach("a frame's offset", stack.offsets.size(), stack.frames, "frames"));
  if (stack.on_gpu) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(CheckRuns(stack.runs, scene));
  const int64_t frame_bytes =
      (stack.runs.empty() ? scene.pixels() : PixelsIn(stack.runs)) * PixelBytes(type);
  if (stack.frames < 1 || stack.pixels.size() % frame_bytes != 0 ||
      stack.pixels.size() / frame_bytes != stack.frames) {
    return absl::InvalidArgumentError(
        absl::StrCat("a stack of ", stack.frames, " frames came with ", stack.pixels.size(),
                     " bytes; it needs at least one frame, and each takes ", frame_bytes));
  }
  return absl::OkStatus();
}

absl::Status CheckWeightsAreFinite(std::span<const double> weights, int64_t samples,
                                   int64_t first_row) {
  // Adding 1 to an exponent of all ones carries into the sign. A loop with no exit is vectorised.
  constexpr uint64_t kExponent = 0x7FF0000000000000;
  uint64_t carries = 0;
  for (const double weight : weights)
    carries |= (std::bit_cast<uint64_t>(weight) & kExponent) + (uint64_t{1} << 52);
  if (carries >> 63 == 0) return absl::OkStatus();
  const auto is_finite = [](double weight) { return std::isfinite(weight); };
  const int64_t bad = std::ranges::find_if_not(weights, is_finite) - weights.begin();
  return absl::InvalidArgumentError(absl::StrCat("row ", first_row + bad / samples,
                                                 ": the weight of sample ", bad % samples, " is ",
                                                 weights[bad], "; weights must be finite"));
}

absl::Status CheckAdjointSize(int64_t rows, Shape scene) {
  static const int64_t host_bytes = HostMemoryBytes();
  if (rows <= host_bytes / int64_t{sizeof(double)} / scene.pixels()) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(
      "the adjoint's ", rows, " images of ", ToString(scene), " do not fit in this host's ",
      host_bytes, " bytes of memory; give fewer rows of weights at a time"));
}

absl::Status CheckOneEach(absl::string_view name, size_t values, int64_t count,
                          absl::string_view items) {
  if (values == 0 || static_cast<int64_t>(values) == count) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(values, " values of ", name, " for ", count, " ",
                                                 items, "; give one each, or none"));
}

Limits WidestLimits() {
  constexpr int64_t kSquare = int64_t{kMaxSide} * kMaxSide;
  return {.scene_pixels = kSquare,
          .reticle_pixels = kSquare,
          .side = kMaxSide,
          .reticles_per_set = 1 << 24,
          .sets_per_session = 1 << 16,
          .samples_per_frame = 1 << 24,
          .rects_per_frame = 1 << 20,
          .message_bytes = 1 << 30,
          .sessions = 1 << 20,
          .frames_in_flight = 1 << 16,
          .bytes_in_flight = int64_t{1} << 40,
          .layers_per_frame = 1 << 20,
          .layer_scale = kWidestLayerScale};
}

}  // namespace reticle
