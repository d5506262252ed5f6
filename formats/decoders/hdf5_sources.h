// A dataset's values may lie in other files. The library gives zeros for any that it cannot find.
#ifndef RETICLE_FORMATS_DECODERS_HDF5_SOURCES_H_
#define RETICLE_FORMATS_DECODERS_HDF5_SOURCES_H_

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "formats/decoders/hdf5_handle.h"

namespace reticle::formats {

// `creation` is a dataset's creation properties, here and below, and `own_file` is its file.
absl::Status CheckVirtualSources(hid_t creation, const std::filesystem::path& own_file);

// The bytes that its external raw files hold for it.
absl::StatusOr<int64_t> BytesInExternalFiles(hid_t creation);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_DECODERS_HDF5_SOURCES_H_
