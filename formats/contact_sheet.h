#ifndef RETICLE_FORMATS_CONTACT_SHEET_H_
#define RETICLE_FORMATS_CONTACT_SHEET_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"

namespace reticle::formats {

// Reticles side by side in reading order, shrunk by a whole factor if the sheet would be large.
class ContactSheet {
 public:
  ContactSheet(Shape reticle, int32_t count);

  // Takes each of the `count` reticles in turn.
  void Add(std::span<const float> reticle);

  // An 8-bit PNG. Black is 0 and white is 1, unless the values reach further.
  absl::StatusOr<std::string> EncodePng() const;

 private:
  Shape reticle_;
  Shape grid_;  // In cells.
  int32_t shrink_;
  Shape cell_;
  std::vector<float> cells_;  // One after another.
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_CONTACT_SHEET_H_
