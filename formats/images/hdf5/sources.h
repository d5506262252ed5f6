// Finds the other files that hold a dataset's values, since HDF5 reads a missing one as zeros.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_SOURCES_H_
#define RETICLE_FORMATS_IMAGES_HDF5_SOURCES_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "formats/images/hdf5/unwritten.h"

namespace reticle::formats {

struct Hdf5Sources {
  std::set<std::string> files;  // Every file with values, the dataset's own too.
  std::shared_ptr<const UnwrittenRegions> unwritten;  // Null if everything was written.
  int64_t external_bytes = 0;                         // The bytes that external raw files hold.
};

// Refuses a dataset if a source or a filter is missing, at any depth of virtual datasets.
absl::StatusOr<Hdf5Sources> FindSources(hid_t dataset);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_SOURCES_H_
