#ifndef RETICLE_FORMATS_OUTPUT_CONTACT_SHEET_H_
#define RETICLE_FORMATS_OUTPUT_CONTACT_SHEET_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"

namespace reticle::formats {

enum class ImageKind { kReticles, kScenes };

// The values that are drawn black and white.
struct GreyScale {
  double black = 0;
  double white = 1;
};

// Images side by side in reading order, shrunk by a whole factor if the sheet would be large.
class ContactSheet {
 public:
  // With more, a scene would have only a few pixels.
  static constexpr int32_t kMostScenes = 65536;

  ContactSheet(ImageKind kind, Shape image, int32_t count);

  // Takes each of the `count` images in turn.
  void Add(std::span<const double> image);

  // One for the whole sheet. Reticles run from 0 to 1, unless their values reach further. Scenes
  // run from the least finite value on the sheet to the greatest, or from 0 if those are the same.
  GreyScale Scale() const;

  // An 8-bit PNG. What is not finite is black.
  absl::StatusOr<std::string> EncodePng() const;

 private:
  ImageKind kind_;
  Shape image_;
  Shape grid_;  // In cells.
  int32_t shrink_;
  Shape cell_;
  std::vector<float> cells_;  // One after another.
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_CONTACT_SHEET_H_
