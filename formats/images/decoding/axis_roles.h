// Which of an array's axes are the frames, the row, the column and the channel.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_AXIS_ROLES_H_
#define RETICLE_FORMATS_IMAGES_DECODING_AXIS_ROLES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

// Each axis is given by its place in storage.
struct AxisRoles {
  std::vector<int> frames;  // In the order that numbers the frames: the last varies fastest.
  int row = 0;
  int column = 0;
  std::optional<int> channel;  // An axis that is read at one index alone.
  int64_t channel_index = 0;
};

// By the array's convention, axes= and channel=.
absl::StatusOr<AxisRoles> AssignAxes(const Array& array, const ImageRequest& request);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_AXIS_ROLES_H_
