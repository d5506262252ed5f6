// Decides which of an array's axes are the frames, the row, the column and the channel.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_AXIS_ROLES_H_
#define RETICLE_FORMATS_IMAGES_DECODING_AXIS_ROLES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

// Each axis is given by its index in the order of storage.
struct AxisRoles {
  std::vector<int> frames;  // These axes number the frames, and the last varies fastest.
  int row = 0;
  int column = 0;
  std::optional<int> channel;  // This axis is read only at channel_index.
  int64_t channel_index = 0;
};

// Assigns the roles by axes= and channel= where they are given, and else by the array's convention.
absl::StatusOr<AxisRoles> AssignAxes(const Array& array, const ImageRequest& request);

// Assigns the roles of a signal, whose samples lie along the last axis, or the x of axes=. All the
// others are frames. The array gains an axis of length 1 for the row, and a list gains two.
absl::StatusOr<AxisRoles> AssignSignalAxes(Array& array, const ImageRequest& request);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_AXIS_ROLES_H_
