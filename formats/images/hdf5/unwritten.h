// Finds the regions of a dataset that were never written, where HDF5 silently gives the fill value.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_UNWRITTEN_H_
#define RETICLE_FORMATS_IMAGES_HDF5_UNWRITTEN_H_

#include <memory>
#include <span>
#include <vector>

#include "formats/images/decoding/array.h"
#include "formats/images/hdf5/handle.h"

namespace reticle::formats {

class UnwrittenRegions {
 public:
  // One source of a virtual dataset's values. The two selections have equally many points.
  struct Mapping {
    Hdf5Handle own;
    Hdf5Handle source;
    std::shared_ptr<const UnwrittenRegions> unwritten;  // Null if the source is all written.
  };

  // Both return null if the whole dataset was written. OfVirtual is for virtual datasets.
  static std::shared_ptr<const UnwrittenRegions> OfStored(hid_t dataset);
  static std::shared_ptr<const UnwrittenRegions> OfVirtual(hid_t dataset,
                                                           std::vector<Mapping> mappings);

  // Implements FindAbsent.
  absl::Status Find(const Box& box, std::span<uint8_t> flags) const;

 private:
  // Sets the flags of the unwritten points among `wanted`. `places` selects the flags that stand
  // for `wanted`. Returns false if HDF5 fails.
  bool Mark(hid_t wanted, hid_t places, uint8_t* flags) const;
  bool MarkChunks(hid_t wanted, hid_t places, uint8_t* flags) const;
  bool HasChunk(const hsize_t* corner) const;

  Hdf5Handle space_;
  Hdf5Handle dataset_;  // Valid only if the dataset has chunks.
  Sides chunk_;
  bool is_filtered_ = false;
  std::vector<Mapping> mappings_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_UNWRITTEN_H_
