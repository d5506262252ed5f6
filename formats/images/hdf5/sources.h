// A dataset's values may lie in other files. The library gives zeros for any that it cannot find.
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
  std::set<std::string> files;                        // All that hold its values, with its own.
  std::shared_ptr<const UnwrittenRegions> unwritten;  // Null if it has none.
  int64_t external_bytes = 0;                         // What its external raw files hold for it.
};

// It refuses a dataset if a source or a filter is missing, at any depth of virtual datasets.
absl::StatusOr<Hdf5Sources> FindSources(hid_t dataset);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_SOURCES_H_
