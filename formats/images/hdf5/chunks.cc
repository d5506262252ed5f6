#include "formats/images/hdf5/chunks.h"

#include <algorithm>
#include <array>
#include <utility>

namespace reticle::formats {

ChunkPlaces::ChunkPlaces(InputFile file, Sides sides, Sides chunk, int value_bytes)
    : file_(std::make_shared<InputFile>(std::move(file))),
      sides_(std::move(sides)),
      chunk_(std::move(chunk)),
      value_bytes_(value_bytes) {}

std::optional<FileRegion> ChunkPlaces::Locate(hid_t dataset, const Sides& index) {
  // Values lie together along this axis, and across all after it.
  size_t axis = sides_.size() - 1;
  while (axis > 0 && chunk_[axis] == sides_[axis]) --axis;
  if (axis > 0 && axis + 2 >= sides_.size()) return std::nullopt;  // No frame is in one piece.
  if (!offsets_) ListChunks(dataset);

  Sides corner = index;
  Sides within = index;
  for (size_t i = 0; i < index.size(); ++i) {
    within[i] %= chunk_[i];
    corner[i] -= within[i];
  }
  const auto found = offsets_->find(OffsetOf(corner, StridesOf(sides_, value_bytes_)));
  if (found == offsets_->end()) return std::nullopt;
  const Sides strides = StridesOf(chunk_, value_bytes_);
  const int64_t start = OffsetOf(within, strides);
  std::fill(within.begin() + axis, within.end(), 0);
  within[axis] = std::min(chunk_[axis], sides_[axis] - corner[axis]);
  return FileRegion{file_, found->second + start, OffsetOf(within, strides) - start};
}

void ChunkPlaces::ListChunks([[maybe_unused]] hid_t dataset) {
  offsets_.emplace();
#if H5_VERSION_GE(1, 14, 4)
  // The library gives chunks the wrong places if an axis other than the first can grow.
  std::array<hsize_t, H5S_MAX_RANK> most = {};
  H5Sget_simple_extent_dims(Hdf5Handle(H5Dget_space(dataset)).get(), nullptr, most.data());
  for (size_t axis = 1; axis < sides_.size(); ++axis) {
    if (std::cmp_not_equal(most[axis], sides_[axis])) return;
  }
  const auto take = [](const hsize_t* start, unsigned /*filters*/, haddr_t offset, hsize_t size,
                       void* places) {
    auto& self = *static_cast<ChunkPlaces*>(places);
    const bool is_whole = std::cmp_equal(size, CappedProduct(self.chunk_, self.value_bytes_)) &&
                          std::cmp_less(offset, self.file_->size());
    const auto is_less = [](hsize_t at, int64_t side) { return std::cmp_less(at, side); };
    if (is_whole && std::equal(start, start + self.sides_.size(), self.sides_.begin(), is_less)) {
      const Sides corner(start, start + self.sides_.size());
      self.offsets_->emplace(OffsetOf(corner, StridesOf(self.sides_, self.value_bytes_)), offset);
    }
    return 0;
  };
  SilenceHdf5();
  if (H5Dchunk_iter(dataset, H5P_DEFAULT, take, this) < 0) offsets_->clear();
#endif
}

}  // namespace reticle::formats
