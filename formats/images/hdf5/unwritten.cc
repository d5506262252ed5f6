#include "formats/images/hdf5/unwritten.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

namespace reticle::formats {
namespace {

// Selects the points of `to` whose counterparts in `from` are also in `within`.
Hdf5Handle Project(hid_t from, hid_t to, hid_t within) {
  return Hdf5Handle(H5Sselect_project_intersection(from, to, within));
}

bool SetFlags(hid_t places, uint8_t value, uint8_t* flags) {
  return H5Sget_select_npoints(places) == 0 ||
         H5Dfill(&value, H5T_NATIVE_UINT8, flags, H5T_NATIVE_UINT8, places) >= 0;
}

}  // namespace

std::shared_ptr<const UnwrittenRegions> UnwrittenRegions::OfStored(hid_t dataset) {
  const Hdf5Handle creation(H5Dget_create_plist(dataset));
  auto unwritten = std::make_shared<UnwrittenRegions>();
  unwritten->space_ = SpaceOf(dataset);
  unwritten->chunk_ = ChunkOf(creation.get());
  Sides chunks = SidesOfSpace(unwritten->space_.get());
  if (unwritten->chunk_.empty() || unwritten->chunk_.size() != chunks.size()) {
    const bool is_written =
        H5Dget_storage_size(dataset) > 0 || H5Pget_external_count(creation.get()) > 0;
    return is_written ? nullptr : unwritten;
  }
  for (size_t i = 0; i < chunks.size(); ++i) chunks[i] = (chunks[i] - 1) / unwritten->chunk_[i] + 1;
  if (hsize_t written = 0; H5Dget_num_chunks(dataset, unwritten->space_.get(), &written) >= 0 &&
                           std::cmp_equal(written, CappedProduct(chunks))) {
    return nullptr;
  }
  H5Iinc_ref(dataset);
  unwritten->dataset_ = Hdf5Handle(dataset);
  unwritten->is_filtered_ = H5Pget_nfilters(creation.get()) > 0;
  return unwritten;
}

std::shared_ptr<const UnwrittenRegions> UnwrittenRegions::OfVirtual(hid_t dataset,
                                                                    std::vector<Mapping> mappings) {
  auto unwritten = std::make_shared<UnwrittenRegions>();
  unwritten->space_ = SpaceOf(dataset);
  auto unmapped = static_cast<uint64_t>(H5Sget_simple_extent_npoints(unwritten->space_.get()));
  for (const Mapping& mapping : mappings) unmapped -= H5Sget_select_npoints(mapping.own.get());
  const auto has_unwritten = [](const Mapping& mapping) { return mapping.unwritten != nullptr; };
  if (unmapped == 0 && std::ranges::none_of(mappings, has_unwritten)) return nullptr;
  unwritten->mappings_ = std::move(mappings);
  return unwritten;
}

absl::Status UnwrittenRegions::Find(const Box& box, std::span<uint8_t> flags) const {
  SilenceHdf5();
  std::vector<uint8_t> own(flags.size());  // Mark also clears flags, so it cannot use the caller's.
  if (!Mark(SelectBox(space_.get(), box).get(), SpaceOfBox(box).get(), own.data())) {
    return Hdf5Error();
  }
  std::ranges::transform(flags, own, flags.begin(), std::bit_or());
  return absl::OkStatus();
}

bool UnwrittenRegions::Mark(hid_t wanted, hid_t places, uint8_t* flags) const {
  if (dataset_.valid()) return MarkChunks(wanted, places, flags);
  if (!SetFlags(places, 1, flags)) return false;
  return std::ranges::all_of(mappings_, [&](const Mapping& mapping) {
    const Hdf5Handle mapped = Project(wanted, places, mapping.own.get());
    if (!SetFlags(mapped.get(), 0, flags)) return false;
    return mapping.unwritten == nullptr || H5Sget_select_npoints(mapped.get()) == 0 ||
           mapping.unwritten->Mark(Project(mapping.own.get(), mapping.source.get(), wanted).get(),
                                   mapped.get(), flags);
  });
}

bool UnwrittenRegions::HasChunk(const hsize_t* corner) const {
  // Some releases of HDF5 fail for a chunk that is not there, and others give 0.
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(dataset_.get(), corner, &bytes) < 0 || bytes == 0) return false;
  if (is_filtered_) return true;
  // With no filter, HDF5 gives even a missing chunk a size, so the chunk is read to find out.
  // Asking for its address would walk the whole index.
  const auto chunk = std::make_unique_for_overwrite<std::byte[]>(bytes);
  uint32_t filters = 0;
  return H5Dread_chunk(dataset_.get(), H5P_DEFAULT, corner, &filters, chunk.get()) >= 0;
}

bool UnwrittenRegions::MarkChunks(hid_t wanted, hid_t places, uint8_t* flags) const {
  std::array<hsize_t, H5S_MAX_RANK> first = {};
  std::array<hsize_t, H5S_MAX_RANK> last = {};
  if (H5Sget_select_bounds(wanted, first.data(), last.data()) < 0) return false;
  const int rank = static_cast<int>(chunk_.size());
  for (int i = 0; i < rank; ++i) first[i] -= first[i] % chunk_[i];
  for (auto corner = first;;) {
    if (!HasChunk(corner.data())) {
      Box chunk{{corner.begin(), corner.begin() + rank}, chunk_};
      for (int i = 0; i < rank; ++i) {
        chunk.count[i] = std::min<int64_t>(chunk_[i], last[i] + 1 - corner[i]);
      }
      const Hdf5Handle unwritten = Project(wanted, places, SelectBox(space_.get(), chunk).get());
      if (!SetFlags(unwritten.get(), 1, flags)) return false;
    }
    int axis = rank - 1;
    for (; axis >= 0 && (corner[axis] += chunk_[axis]) > last[axis]; --axis) {
      corner[axis] = first[axis];
    }
    if (axis < 0) return true;
  }
}

}  // namespace reticle::formats
