#ifndef RETICLE_FORMATS_IMAGES_HDF5_CHUNKS_H_
#define RETICLE_FORMATS_IMAGES_HDF5_CHUNKS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "formats/images/decoding/array.h"
#include "formats/images/hdf5/handle.h"

namespace reticle::formats {

// Where a dataset's chunks lie in its file. They must hold values as this machine does, unfiltered.
class ChunkPlaces {
 public:
  ChunkPlaces(InputFile file, Sides sides, Sides chunk, int value_bytes);

  // As Array::locate. It finds nothing with an HDF5 before 1.14.4, which has no quick way to list
  // the chunks or leaves the user block out of their addresses.
  std::optional<FileRegion> Locate(hid_t dataset, const Sides& index);

 private:
  void ListChunks(hid_t dataset);

  const std::shared_ptr<const InputFile> file_;
  const Sides sides_;
  const Sides chunk_;
  const int value_bytes_;
  // For the offset that a chunk's first value would have in a flat array, the one in the file.
  std::optional<std::map<int64_t, int64_t>> offsets_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_CHUNKS_H_
