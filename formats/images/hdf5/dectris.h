// Reads Dectris master files, which have no frames but link to the numbered parts of a series.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_DECTRIS_H_
#define RETICLE_FORMATS_IMAGES_HDF5_DECTRIS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/hdf5/dataset.h"

namespace reticle::formats {

// Returns the paths of the parts in order, or none if the file is not a master file.
std::vector<std::string> PartsOfSeries(hid_t file);

// Joins the parts, which must all exist, into one stack. Only one of their files is open at a time.
absl::StatusOr<Dataset> JoinSeries(Hdf5Handle file, std::vector<std::string> paths);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_DECTRIS_H_
