// A Dectris master file has no frames of its own, but links to the numbered parts of a series.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_DECTRIS_H_
#define RETICLE_FORMATS_IMAGES_HDF5_DECTRIS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/hdf5/dataset.h"

namespace reticle::formats {

// The paths of the parts, in order. There are none in any other file.
std::vector<std::string> PartsOfSeries(hid_t file);

// The parts, which can all be opened, as one stack. Only one of their files is open at a time.
absl::StatusOr<Dataset> JoinSeries(Hdf5Handle file, std::vector<std::string> paths);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_DECTRIS_H_
