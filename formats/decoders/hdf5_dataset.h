// One dataset of an HDF5 file, as an array.
#ifndef RETICLE_FORMATS_DECODERS_HDF5_DATASET_H_
#define RETICLE_FORMATS_DECODERS_HDF5_DATASET_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/decoders/array.h"
#include "formats/decoders/container.h"
#include "formats/decoders/hdf5_handle.h"

namespace reticle::formats {

// The path of the file that an object is in. A link may have led to another.
std::string FileOf(hid_t object);

// From its header alone.
Part DescribeDataset(std::string name, hid_t dataset);

// NOT_FOUND if the path leads to no dataset. The array keeps the file open.
absl::StatusOr<Array> OpenDataset(const Hdf5Handle& file, const std::string& path);

absl::StatusOr<Hdf5Handle> OpenHdf5File(const InputFile& file);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_DECODERS_HDF5_DATASET_H_
