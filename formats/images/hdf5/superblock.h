// What the start of an HDF5 file says, with no call to the library.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_SUPERBLOCK_H_
#define RETICLE_FORMATS_IMAGES_HDF5_SUPERBLOCK_H_

#include <cstdint>
#include <optional>

#include "formats/input_file.h"

namespace reticle::formats {

// Its offset, if this is an HDF5 file.
std::optional<int64_t> FindHdf5Superblock(const InputFile& file);

// Whether it is an HDF5 file that a writer has open in SWMR mode, and so may add to.
bool IsOpenForSwmrWriting(const InputFile& file);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_SUPERBLOCK_H_
