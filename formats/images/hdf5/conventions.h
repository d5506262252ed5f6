// Applies what netCDF's CF conventions, NeXus and Dectris's detectors say of a dataset's values.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_CONVENTIONS_H_
#define RETICLE_FORMATS_IMAGES_HDF5_CONVENTIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/images/hdf5/dataset.h"

namespace reticle::formats {

// NeXus keeps a detector's frames in this group.
inline constexpr char kEntryData[] = "/entry/data";

// Returns the calibrated values of the dataset at `path`, which begins with a slash.
absl::StatusOr<Array> ApplyConventions(hid_t file, const std::string& path, Dataset dataset,
                                       const ImageRequest& request);

// Whether the group that holds `path` has the NeXus class `nx_class`.
bool IsInNexusGroup(hid_t file, const std::string& path, const char* nx_class);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_CONVENTIONS_H_
