// What netCDF's CF conventions, NeXus and Dectris's detectors say of a dataset's values.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_CONVENTIONS_H_
#define RETICLE_FORMATS_IMAGES_HDF5_CONVENTIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/images/hdf5/dataset.h"

namespace reticle::formats {

// Where NeXus keeps the frames of a detector.
inline constexpr char kEntryData[] = "/entry/data";

// The values that are meant by the dataset at `path`, which begins with a slash.
absl::StatusOr<Array> ApplyConventions(hid_t file, const std::string& path, Dataset dataset,
                                       const ImageRequest& request);

// Whether the group that `path` is in has that class in NeXus.
bool IsInNexusGroup(hid_t file, const std::string& path, const char* nx_class);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_CONVENTIONS_H_
