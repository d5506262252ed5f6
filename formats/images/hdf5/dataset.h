// Reads one dataset of an HDF5 file, as an array.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_DATASET_H_
#define RETICLE_FORMATS_IMAGES_HDF5_DATASET_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/images/decoding/calibration.h"
#include "formats/images/decoding/container.h"
#include "formats/images/hdf5/handle.h"

namespace reticle::formats {

// Describes a dataset from its header, and reads no values.
ArrayEntry DescribeDataset(std::string name, hid_t dataset);

struct Dataset {
  Array stored;
  FindAbsent find_unwritten;  // Null if the whole dataset was written.
};

// Returns NOT_FOUND if the path leads to no dataset. The result keeps the file open.
absl::StatusOr<Dataset> OpenDataset(hid_t file, const std::string& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_DATASET_H_
