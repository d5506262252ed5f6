// Applies what a file says of its stored values: how they are scaled, and which pixels are absent.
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

// No format uses all four terms. Those left at their defaults change no bit of the result.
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
  std::vector<Scaling> scalings = {Scaling{}};  // Index i along `axis` uses scalings[i % size].
  int axis = 0;
  AbsentValues absent_values;
  std::vector<FindAbsent> absent_places;
};

// Returns an array of the scaled values, with NaN for absent ones, or `stored` itself if the
// calibration changes nothing.
Array Calibrate(Array stored, Calibration calibration, const ImageRequest& request);

// Calibrates a decoder. The calibration's axis is that of the decoder's frames.
DecoderOr CalibrateFrames(std::unique_ptr<Decoder> stored, Calibration calibration,
                          const ImageRequest& request);

// Parses a number in a header's text, which may be nan or inf. `what` names it in the error.
absl::StatusOr<long double> ParseHeaderNumber(absl::string_view text, absl::string_view what);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_CALIBRATION_H_
