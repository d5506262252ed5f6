// The parts of a dataset that were never written. The library gives its fill value there.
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
  // Where a virtual dataset has some of its values from. The two selections have as many points.
  struct Mapping {
    Hdf5Handle own;
    Hdf5Handle source;
    std::shared_ptr<const UnwrittenRegions> unwritten;  // Those of the source, if it has any.
  };

  // Of a dataset that is not virtual. Null if it has none.
  static std::shared_ptr<const UnwrittenRegions> OfStored(hid_t dataset);
  // Of a virtual one, likewise.
  static std::shared_ptr<const UnwrittenRegions> OfVirtual(hid_t dataset,
                                                           std::vector<Mapping> mappings);

  // As FindAbsent.
  absl::Status Find(const Box& box, std::span<uint8_t> flags) const;

 private:
  // Sets the flags of the gaps among the points `wanted`, which are at `places` in `flags`. False
  // if the library fails.
  bool Mark(hid_t wanted, hid_t places, uint8_t* flags) const;
  bool MarkChunks(hid_t wanted, hid_t places, uint8_t* flags) const;
  bool HasChunk(const hsize_t* corner) const;

  Hdf5Handle space_;
  Hdf5Handle dataset_;  // Only if it has chunks.
  Sides chunk_;
  bool is_filtered_ = false;
  std::vector<Mapping> mappings_;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_UNWRITTEN_H_
