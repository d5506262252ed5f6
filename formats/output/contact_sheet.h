// Draws images side by side in reading order, as one PNG.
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

// The images are shrunk by a whole factor if the sheet would be large.
class ContactSheet {
 public:
  // With more scenes than this, each would have only a few pixels.
  static constexpr int32_t kMostScenes = 65536;

  ContactSheet(ImageKind kind, Shape image, int32_t count);

  // Takes each of the `count` images in turn.
  void Add(std::span<const double> image);

  // The whole sheet has one scale. Reticles run from 0 to 1, unless their values reach further.
  // Scenes run from the least finite value on the sheet to the greatest, or from 0 if those are the
  // same.
  GreyScale Scale() const;

  // Returns an 8-bit PNG, in which values that are not finite are black.
  absl::StatusOr<std::string> EncodePng() const;

 private:
  ImageKind kind_;
  Shape image_;
  Shape grid_;  // The number of images down and across.
  int32_t shrink_;
  Shape cell_;
  std::vector<float> cells_;  // The shrunken images, one after another.
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_OUTPUT_CONTACT_SHEET_H_
