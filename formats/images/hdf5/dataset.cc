#include "formats/images/hdf5/dataset.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "formats/images/hdf5/handle.h"
#include "formats/images/hdf5/sources.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

Sides SidesOfDataset(hid_t dataset) { return SidesOfSpace(SpaceOf(dataset).get()); }

// h5py and MATLAB store a complex number as a pair of floats.
bool IsComplexPair(hid_t type) {
  return H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2 &&
         H5Tget_member_class(type, 0) == H5T_FLOAT && H5Tget_member_class(type, 1) == H5T_FLOAT;
}

struct ValueType {
  StoredType type;
  Hdf5Handle in_memory;  // The type to which HDF5 is to convert the values.
};

ValueType FloatTypeOf(hid_t stored) {
  const size_t bytes = H5Tget_size(stored);
  if (bytes == 2 && H5Tget_ebias(stored) == 15) {
    // HDF5 has no float16 of its own, and would widen it slowly.
    Hdf5Handle half(H5Tcopy(stored));
    H5Tset_order(half.get(), H5T_ORDER_LE);
    return ValueType{{StoredType::kFloat, 2}, std::move(half)};
  }
  const hid_t native = bytes <= 4   ? H5T_NATIVE_FLOAT
                       : bytes <= 8 ? H5T_NATIVE_DOUBLE
                                    : H5T_NATIVE_LDOUBLE;
  return ValueType{{StoredType::kFloat, static_cast<int>(H5Tget_size(native))},
                   Hdf5Handle(H5Tcopy(native))};
}

absl::StatusOr<ValueType> ValueTypeOf(hid_t stored) {
  const H5T_class_t kind = H5Tget_class(stored);
  if (kind == H5T_FLOAT) return FloatTypeOf(stored);
  if (IsComplexPair(stored)) return ComplexError();
  if (kind != H5T_INTEGER && kind != H5T_ENUM && kind != H5T_BITFIELD) {
    return Invalid("the dataset's values are not numbers");
  }
  ValueType values = {.in_memory = Hdf5Handle(H5Tget_native_type(stored, H5T_DIR_ASCEND))};
  if (!values.in_memory.valid()) return Hdf5Error();
  values.type.bytes = static_cast<int>(H5Tget_size(values.in_memory.get()));
  if (kind != H5T_BITFIELD && H5Tget_sign(stored) == H5T_SGN_2)
    values.type.kind = StoredType::kSigned;
  // h5py stores a bool as an enum of one byte.
  if (int8_t one = 0; kind == H5T_ENUM && values.type.bytes == 1 &&
                      H5Tenum_valueof(stored, "TRUE", &one) >= 0 && one == 1) {
    values.type.kind = StoredType::kBool;
  }
  if (!IsSupported(values.type)) return Invalid("the dataset's integers are too wide");
  return values;
}

// Returns the most bytes of values that the dataset may claim. Some chunks may never have been
// written, but a dataset with none at all may claim nothing.
int64_t MaxBytesOfDataset(hid_t dataset, hid_t creation, const InputFile& file,
                          const Hdf5Sources& sources) {
  if (H5Pget_external_count(creation) > 0) return sources.external_bytes;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) return INT64_MAX;
  const int64_t stored = std::min<hsize_t>(H5Dget_storage_size(dataset), file.size());
  if (stored == 0 || H5Pget_layout(creation) != H5D_CHUNKED) return stored;
  constexpr int64_t kHarmlessBytes = int64_t{1} << 30;
  return std::max(CappedProduct(stored, kBestRatio), kHarmlessBytes);
}

struct OpenedDataset {
  Hdf5Handle dataset;
  Hdf5Handle in_memory;
  // With H5D_FILL_TIME_NEVER, HDF5 leaves the buffer as it is where nothing was written.
  bool needs_clearing = false;

  absl::Status Read(const Box& box, std::span<std::byte> values) const {
    SilenceHdf5();
    const Hdf5Handle from = SelectBox(SpaceOf(dataset.get()).get(), box);
    const Hdf5Handle to = SpaceOfBox(box);
    if (needs_clearing) std::ranges::fill(values, std::byte{0});
    if (H5Dread(dataset.get(), in_memory.get(), to.get(), from.get(), H5P_DEFAULT, values.data()) <
        0) {
      return Hdf5Error();
    }
    return absl::OkStatus();
  }
};

// Sizes the chunk cache. Each chunk is read once, so the cache usually only adds a copy. But with
// no cache, a chunk that is narrower than the array would be read a row at a time.
Hdf5Handle AccessFor(const Array& array) {
  Hdf5Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  if (array.chunk.empty()) return access;
  const size_t rank = array.sides.size();
  const bool has_whole_frames =
      rank >= 2 && std::equal(array.chunk.end() - 2, array.chunk.end(), array.sides.end() - 2);
  const int64_t bytes = CappedProduct(array.chunk, array.values.type.bytes);
  H5Pset_chunk_cache(access.get(), H5D_CHUNK_CACHE_NSLOTS_DEFAULT,
                     has_whole_frames && bytes <= MostBlockBytes() ? 0 : bytes,
                     H5D_CHUNK_CACHE_W0_DEFAULT);
  return access;
}

// Finds a dataset's chunks in its file. They must be unfiltered, and in this machine's byte order.
class ChunkPlaces {
 public:
  ChunkPlaces(InputFile file, Sides sides, Sides chunk, int value_bytes)
      : file_(std::make_shared<InputFile>(std::move(file))),
        sides_(std::move(sides)),
        chunk_(std::move(chunk)),
        value_bytes_(value_bytes) {}

  // Implements Array::locate. It finds nothing with an HDF5 before 1.14.4, which has no quick way
  // to list the chunks or leaves the user block out of their addresses.
  std::optional<FileRegion> Locate(hid_t dataset, const Sides& index) {
    // A chunk's values are contiguous along `axis` and all the axes after it.
    size_t axis = sides_.size() - 1;
    while (axis > 0 && chunk_[axis] == sides_[axis]) --axis;
    if (axis > 0 && axis + 2 >= sides_.size()) return std::nullopt;  // No frame is contiguous.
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

 private:
  void ListChunks([[maybe_unused]] hid_t dataset) {
    offsets_.emplace();
#if H5_VERSION_GE(1, 14, 4)
    // HDF5 gives chunks the wrong places if an axis other than the first can grow.
    std::array<hsize_t, H5S_MAX_RANK> most = {};
    H5Sget_simple_extent_dims(SpaceOf(dataset).get(), nullptr, most.data());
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

  const std::shared_ptr<const InputFile> file_;
  const Sides sides_;
  const Sides chunk_;
  const int value_bytes_;
  // Maps the offset that a chunk's first value would have in a flat array to that in the file.
  std::optional<std::map<int64_t, int64_t>> offsets_;
};

}  // namespace

ArrayEntry DescribeDataset(std::string name, hid_t dataset) {
  const Hdf5Handle stored(H5Dget_type(dataset));
  const absl::StatusOr<ValueType> values = ValueTypeOf(stored.get());
  if (!values.ok() && !IsComplexPair(stored.get())) {
    return {std::move(name), SidesOfDataset(dataset), "not numbers"};
  }
  return NumericEntry(std::move(name), SidesOfDataset(dataset),
                      values.ok() ? TypeName(values->type) : "complex");
}

absl::StatusOr<Dataset> OpenDataset(hid_t file, const std::string& path) {
  SilenceHdf5();
  Hdf5Handle dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
  if (!dataset.valid()) return absl::NotFoundError(Hdf5Error().message());
  const Hdf5Handle stored(H5Dget_type(dataset.get()));
  const Hdf5Handle creation(H5Dget_create_plist(dataset.get()));
  if (!creation.valid()) return Hdf5Error();
  RETICLE_ASSIGN_OR_RETURN(ValueType values, ValueTypeOf(stored.get()));
  const Sides sides = SidesOfDataset(dataset.get());
  Array array = FlatArray(sides, values.type, /*big_endian=*/false, nullptr);
  array.chunk = ChunkOf(creation.get());
  if (!array.chunk.empty() && array.chunk.size() != sides.size()) return Hdf5Error();
  dataset = Hdf5Handle();  // HDF5 sizes the chunk cache only when a dataset is first opened.
  dataset = Hdf5Handle(H5Dopen2(file, path.c_str(), AccessFor(array).get()));

  RETICLE_ASSIGN_OR_RETURN(const Hdf5Sources sources, FindSources(dataset.get()));
  array.values.other_files.assign(sources.files.begin(), sources.files.end());
  RETICLE_ASSIGN_OR_RETURN(InputFile own_file, InputFile::Open(FileOf(dataset.get())));
  // HDF5 does not check the length of a file that is open in SWMR mode.
  if (H5Pget_external_count(creation.get()) <= 0 &&
      std::cmp_greater(H5Dget_storage_size(dataset.get()), own_file.size())) {
    return Invalid("the file is truncated");
  }
  const int64_t max_bytes = MaxBytesOfDataset(dataset.get(), creation.get(), own_file, sources);
  if (max_bytes == 0 && CappedProduct(sides) > 0) {
    return Invalid("the dataset has a shape, but none of its values was ever written");
  }
  const bool is_native = H5Tequal(stored.get(), values.in_memory.get()) > 0;
  if (const haddr_t offset = H5Dget_offset(dataset.get());
      is_native && std::cmp_less(offset, own_file.size())) {
    Array flat = ArrayInFile(std::move(own_file), static_cast<int64_t>(offset), sides, values.type,
                             /*big_endian=*/false);
    flat.values = array.values;
    flat.max_bytes = std::min(flat.max_bytes, max_bytes);
    return Dataset{std::move(flat), nullptr};
  }

  array.max_bytes =
      CappedProduct(max_bytes, values.type.bytes) / static_cast<int64_t>(H5Tget_size(stored.get()));
  RETICLE_RETURN_IF_ERROR(CheckCompression(own_file, CappedProduct(array.chunk), kBestRatio));
  H5D_fill_time_t fill_time = H5D_FILL_TIME_IFSET;
  H5Pget_fill_time(creation.get(), &fill_time);
  const auto opened = std::make_shared<OpenedDataset>(OpenedDataset{
      std::move(dataset), std::move(values.in_memory), fill_time == H5D_FILL_TIME_NEVER});
  array.read = std::bind_front(&OpenedDataset::Read, opened);
  if (is_native && !array.chunk.empty() && H5Pget_nfilters(creation.get()) == 0) {
    array.locate = [opened, places = std::make_shared<ChunkPlaces>(std::move(own_file), sides,
                                                                   array.chunk, values.type.bytes)](
                       const Sides& index) { return places->Locate(opened->dataset.get(), index); };
  }
  if (sources.unwritten == nullptr) return Dataset{std::move(array), nullptr};
  return Dataset{std::move(array), std::bind_front(&UnwrittenRegions::Find, sources.unwritten)};
}

}  // namespace reticle::formats
