#include "cli/nan_warning.h"

#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/placement.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

struct BadPixel {
  int32_t row = 0;
  int32_t column = 0;
  bool is_nan = false;  // Otherwise it is infinite.
};

// The parts of the scene that one sample reads: up to four windows, if it lies between pixels.
absl::StatusOr<std::vector<Rect>> PartsRead(const Samples& samples, int64_t sample, Shape reticle,
                                            Shape scene) {
  const SubpixelOffset at =
      samples.subpixel_offsets.empty() ? SubpixelOffset{} : samples.subpixel_offsets[sample];
  const SampleList one = {.masks = Range{0, 1}, .dx = {at.dx}, .dy = {at.dy}};
  RETICLE_ASSIGN_OR_RETURN(const PlacedSamples placed,
                           PlaceSamples(one, {reticle, 1}, scene, Edge::kZero, {}));
  std::vector<Rect> parts = WindowsOf(placed.placements, reticle);
  for (Rect& part : parts) part = Intersection(part, {0, 0, scene.height, scene.width});
  return parts;
}

// The first infinity if there is one, since skipping would not mend that sample, or the first NaN.
template <typename T>
std::optional<BadPixel> FindBadPixel(const T* pixels, int64_t width, std::span<const Rect> parts) {
  std::optional<BadPixel> found;
  for (const Rect& part : parts) {
    for (int32_t row = part.top; row < part.top + part.height; ++row) {
      for (int32_t column = part.left; column < part.left + part.width; ++column) {
        const double pixel = pixels[row * width + column];
        if (std::isinf(pixel)) return BadPixel{row, column, false};
        if (!found && std::isnan(pixel)) found = BadPixel{row, column, true};
      }
    }
  }
  return found;
}

std::string Describe(const BadPixel& pixel, const char* after_layers = "") {
  return absl::StrCat("the pixel at row ", pixel.row, ", column ", pixel.column, " is ",
                      pixel.is_nan ? "NaN" : "infinite", after_layers,
                      ", and it counts even behind an opaque part of the reticle; --missing skip ",
                      pixel.is_nan ? "takes NaN pixels as 0" : "does not help with infinity");
}

absl::StatusOr<std::string> FindCause(const Schedule::Step& step, int64_t sample, Shape reticle,
                                      Scenes& scenes, Session& session) {
  const Shape shape = scenes.shape();
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Rect> parts,
                           PartsRead(step.samples, sample, reticle, shape));
  RETICLE_ASSIGN_OR_RETURN(const Scene scene, scenes.Read(step.frame));
  if (!scene.is_dark()) {
    const std::optional<BadPixel> pixel = WithPixelType(scene.type(), [&]<typename T>(T /*pixel*/) {
      return FindBadPixel(reinterpret_cast<const T*>(scene.bytes().data()), shape.width, parts);
    });
    if (pixel) return Describe(*pixel);
  }
  if (!scene.layers().empty()) {
    // Layers are finite, but their sum can overflow.
    RETICLE_ASSIGN_OR_RETURN(const std::vector<double> drawn, session.Compose(scene));
    const std::optional<BadPixel> pixel = FindBadPixel(drawn.data(), shape.width, parts);
    if (pixel) return Describe(*pixel, " once the layers are drawn");
  }
  return "its pixels are finite, but their sum overflows; --missing skip does not help with that";
}

}  // namespace

std::string ExplainNan(const Schedule::Step& step, int64_t sample, Shape reticle, Scenes& scenes,
                       Session& session) {
  return absl::StrCat(
      "frame ", step.frame, ", sample ", sample, " is the first result that is NaN: ",
      FindCause(step, sample, reticle, scenes, session)
          .value_or("its scene could not be read again; --missing skip takes NaN pixels as 0"));
}

}  // namespace reticle::cli
