// What a file says of its stored values: how they are scaled, and which pixels are absent.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_CALIBRATION_H_
#define RETICLE_FORMATS_IMAGES_DECODING_CALIBRATION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

// Each format has some of these steps, and the others change no bit.
struct Scaling {
  double shift = 0;
  double scale = 1;
  double offset = 0;
  double divisor = 1;

  double Of(double stored) const { return ((stored + shift) * scale + offset) / divisor; }
  friend bool operator==(const Scaling&, const Scaling&) = default;
};

// Sets the flag of each value in a box that is absent whatever is stored there, and leaves the
// others as they are.
using FindAbsent = std::function<absl::Status(const Box&, std::span<uint8_t> flags)>;

struct Calibration {
  std::vector<Scaling> scalings = {Scaling{}};  // They take turns along `axis`.
  int axis = 0;
  AbsentValues absent_values;
  std::vector<FindAbsent> absent_places;
};

// The array of the values that are meant, with NaN for those that are absent. It is the same array
// if that changes nothing.
Array Calibrate(Array stored, Calibration calibration, const ImageRequest& request);

// The same for a decoder, whose frames are the calibration's axis.
DecoderOr CalibrateFrames(std::unique_ptr<Decoder> stored, Calibration calibration,
                          const ImageRequest& request);

// A number in a header's text, which may be nan or inf. `what` names it in the error.
absl::StatusOr<long double> ParseHeaderNumber(absl::string_view text, absl::string_view what);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_CALIBRATION_H_
