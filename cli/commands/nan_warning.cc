#include "cli/commands/nan_warning.h"

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "formats/stored_type.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// Finds a pixel that is not finite and that one sample sees. Only the engine knows where a turned
// or shifted reticle is opaque, so the search bisects by sending dark scenes with some NaN pixels.
class NanSearch {
 public:
  NanSearch(Session& session, const Samples& samples, int64_t sample)
      : session_(session), samples_(samples), sample_(sample) {}

  // Describes the first infinity that the sample sees, since --missing skip would not help with it,
  // or else the first NaN.
  absl::StatusOr<std::optional<std::string>> Describe(std::span<const double> pixels,
                                                      const char* when) {
    for (const bool is_nan : {false, true}) {
      std::vector<int64_t> suspects;
      for (int64_t i = 0; i < std::ssize(pixels); ++i) {
        if (is_nan ? std::isnan(pixels[i]) : std::isinf(pixels[i])) suspects.push_back(i);
      }
      RETICLE_ASSIGN_OR_RETURN(const std::optional<int64_t> found, FirstSeen(suspects));
      if (!found) continue;
      const int64_t width = session_.options().scene.width;
      return absl::StrCat("the pixel at row ", *found / width, ", column ", *found % width, " is ",
                          is_nan ? "NaN" : "infinite", when, "; --missing skip ",
                          is_nan ? "takes NaN pixels as 0" : "does not help with infinity");
    }
    return std::nullopt;
  }

 private:
  absl::StatusOr<std::optional<int64_t>> FirstSeen(std::span<const int64_t> suspects) {
    if (suspects.empty()) return std::nullopt;
    RETICLE_ASSIGN_OR_RETURN(const bool sees_any, SeesAny(suspects));
    if (!sees_any) return std::nullopt;
    while (suspects.size() > 1) {
      const std::span half = suspects.first(suspects.size() / 2);
      RETICLE_ASSIGN_OR_RETURN(const bool is_in_half, SeesAny(half));
      suspects = is_in_half ? half : suspects.subspan(half.size());
    }
    return suspects.front();
  }

  // A scene of integers has no NaN, so the suspect pixels are set to 1 instead.
  absl::StatusOr<bool> SeesAny(std::span<const int64_t> places) {
    const SessionOptions& options = session_.options();
    return WithPixelType(options.type, [&]<typename T>(T /*pixel*/) -> absl::StatusOr<bool> {
      std::vector<T> scene(options.scene.pixels());
      for (const int64_t place : places) {
        scene[place] = std::is_integral_v<T> ? 1 : std::numeric_limits<T>::quiet_NaN();
      }
      RETICLE_ASSIGN_OR_RETURN(const std::vector<double> radiances,
                               session_.Process(scene, samples_));
      return radiances[sample_] != 0;
    });
  }

  Session& session_;
  const Samples& samples_;
  const int64_t sample_;
};

absl::StatusOr<std::string> FindCause(const ScheduledFrame& step, int64_t sample, Scenes& scenes,
                                      Session& session) {
  NanSearch search(session, step.samples, sample);
  RETICLE_ASSIGN_OR_RETURN(const Scene scene, scenes.Read(step.frame));
  // Layers are finite, but their sum can overflow.
  std::vector<double> drawn;
  if (!scene.layers().empty()) {
    RETICLE_ASSIGN_OR_RETURN(drawn, session.Compose(scene));
  }
  std::vector<double> given(scene.is_dark() ? 0 : scenes.shape().pixels());
  if (!given.empty()) {
    RETICLE_RETURN_IF_ERROR(formats::ConvertToScene(
        {scene.bytes().data(), formats::StoredTypeOf(scene.type()), scenes.shape()},
        PixelType::kFloat64, std::as_writable_bytes(std::span(given))));
  }
  RETICLE_ASSIGN_OR_RETURN(std::optional<std::string> cause, search.Describe(given, ""));
  if (!cause) {
    RETICLE_ASSIGN_OR_RETURN(cause, search.Describe(drawn, " once the layers are drawn"));
  }
  return cause.value_or(
      "its pixels are finite, but their sum overflows; --missing skip does not help with that");
}

}  // namespace

std::string ExplainNan(const ScheduledFrame& step, int64_t sample, Scenes& scenes,
                       Session& session) {
  return absl::StrCat(
      "frame ", step.frame, ", sample ", sample, " is the first result that is NaN: ",
      FindCause(step, sample, scenes, session)
          .value_or("its scene could not be read again; --missing skip takes NaN pixels as 0"));
}

}  // namespace reticle::cli
