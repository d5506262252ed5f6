// One dataset of an HDF5 file, as an array.
#ifndef RETICLE_FORMATS_DECODERS_HDF5_DATASET_H_
#define RETICLE_FORMATS_DECODERS_HDF5_DATASET_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/decoders/calibration.h"
#include "formats/decoders/container.h"
#include "formats/decoders/hdf5_handle.h"

namespace reticle::formats {

// From its header alone.
Part DescribeDataset(std::string name, hid_t dataset);

struct Dataset {
  Array stored;
  FindAbsent find_unwritten;  // Null if all of it was written.
};

// NOT_FOUND if the path leads to no dataset. The result keeps the file open.
absl::StatusOr<Dataset> OpenDataset(hid_t file, const std::string& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_DECODERS_HDF5_DATASET_H_
