#include "formats/images/hdf5/handle.h"

#include <array>
#include <cstring>
#include <functional>
#include <mutex>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "formats/errors.h"
#include "formats/images/decoding/calibration.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// HDF5 looks in HDF5_PLUGIN_PATH first. A bundle has its own copies of the filters' plugins, and
// any other build uses those of the packages that it was built with.
void AddPluginFolders() {
  std::error_code ignored;
  const std::filesystem::path bundled =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() /
      "../lib/hdf5-plugins";
  std::vector<std::string> folders = {bundled};
  if (!std::filesystem::is_directory(bundled, ignored)) {
    folders = absl::StrSplit(RETICLE_HDF5_PLUGIN_FOLDERS, ':');
  }
  for (const std::string& folder : folders) {
    if (std::filesystem::is_directory(folder, ignored)) H5PLappend(folder.c_str());
  }
}

constexpr int64_t kMostAttributeNumbers = 256;

int64_t ValuesInAttribute(const Hdf5Handle& attribute) {
  return H5Sget_simple_extent_npoints(Hdf5Handle(H5Aget_space(attribute.get())).get());
}

}  // namespace

Hdf5Handle OpenObject(hid_t parent, const std::string& path) {
  return Hdf5Handle(H5Oopen(parent, path.c_str(), H5P_DEFAULT));
}

Hdf5Handle SpaceOf(hid_t dataset) { return Hdf5Handle(H5Dget_space(dataset)); }

int64_t ValuesIn(hid_t dataset) { return H5Sget_simple_extent_npoints(SpaceOf(dataset).get()); }

Sides SidesOfSpace(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> lengths = {};
  const int rank = H5Sget_simple_extent_dims(space, lengths.data(), nullptr);
  Sides sides;
  for (int i = 0; i < rank; ++i) sides.push_back(std::min<hsize_t>(lengths[i], INT64_MAX));
  return sides;
}

Sides ChunkOf(hid_t creation) {
  if (H5Pget_layout(creation) != H5D_CHUNKED) return {};
  std::array<hsize_t, H5S_MAX_RANK> lengths = {};
  const int rank = H5Pget_chunk(creation, H5S_MAX_RANK, lengths.data());
  Sides chunk;
  for (int i = 0; i < rank; ++i) chunk.push_back(std::clamp<hsize_t>(lengths[i], 1, UINT32_MAX));
  return chunk;
}

Hdf5Handle SelectBox(hid_t space, const Box& box) {
  const std::vector<hsize_t> start(box.start.begin(), box.start.end());
  const std::vector<hsize_t> count(box.count.begin(), box.count.end());
  Hdf5Handle selected(H5Scopy(space));
  const bool is_selected = H5Sselect_hyperslab(selected.get(), H5S_SELECT_SET, start.data(),
                                               nullptr, count.data(), nullptr) >= 0;
  return is_selected ? std::move(selected) : Hdf5Handle();
}

Hdf5Handle SpaceOfBox(const Box& box) {
  const std::vector<hsize_t> count(box.count.begin(), box.count.end());
  return Hdf5Handle(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
}

std::string FileOf(hid_t object) { return Hdf5String(std::bind_front(H5Fget_name, object)); }

absl::StatusOr<Hdf5Handle> OpenHdf5File(const std::filesystem::path& path) {
  SilenceHdf5();
  static std::once_flag added;
  std::call_once(added, AddPluginFolders);
  // In SWMR mode a wrong checksum is read again, after waits that double from a nanosecond. These
  // come to a tenth of a second; the usual 100 would never end on a damaged file.
  constexpr unsigned kReadAttempts = 28;
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_metadata_read_attempts(access.get(), kReadAttempts);
  Hdf5Handle opened(H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access.get()));
  if (!opened.valid()) return Hdf5Error();
  return opened;
}

void SilenceHdf5() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

absl::Status Hdf5Error() {
  std::string cause;
  const auto take_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0) *static_cast<std::string*>(text) = error->desc != nullptr ? error->desc : "";
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
  if (cause.starts_with("unable to lock")) {
    return Invalid("HDF5 cannot lock the file: close it in the program that writes it, or set ",
                   "HDF5_USE_FILE_LOCKING=FALSE");
  }
  if (absl::StrContains(cause, "already open for")) {
    return Invalid("the HDF5 file is marked as open for writing: close it in the program that ",
                   "writes it, or if that has crashed, run h5clear -s on it");
  }
  if (cause.starts_with("bad version number") || cause.starts_with("bad superblock version")) {
    return absl::FailedPreconditionError(
        absl::StrCat("the file is from a newer HDF5 than this program's ", H5_VERS_MAJOR, ".",
                     H5_VERS_MINOR, " (", Printable(cause), "): write it again in an older form, ",
                     "as with h5py's libver=\"earliest\""));
  }
  return Invalid("the HDF5 file is truncated or damaged: ", Printable(cause));
}

std::string TextAttribute(hid_t object, const char* name) {
  if (H5Aexists(object, name) <= 0) return "";
  const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Hdf5Handle type(H5Aget_type(attribute.get()));
  if (H5Tget_class(type.get()) != H5T_STRING || ValuesInAttribute(attribute) != 1) return "";
  std::string text;
  if (H5Tis_variable_str(type.get()) <= 0) {
    text.resize(H5Tget_size(type.get()));
    H5Aread(attribute.get(), type.get(), text.data());
    text.resize(std::strlen(text.c_str()));
  } else if (char* held = nullptr;
             H5Aread(attribute.get(), type.get(), static_cast<void*>(&held)) >= 0 &&
             held != nullptr) {
    text = held;
    H5free_memory(held);
  }
  return text;
}

absl::StatusOr<std::vector<long double>> NumbersInAttribute(hid_t object, const char* name) {
  std::vector<long double> numbers;
  if (H5Aexists(object, name) <= 0) return numbers;
  if (const std::string text = TextAttribute(object, name); !text.empty()) {
    RETICLE_ASSIGN_OR_RETURN(numbers.emplace_back(), ParseHeaderNumber(text, name));
    return numbers;
  }
  const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const int64_t count = ValuesInAttribute(attribute);
  if (count == 0) return numbers;
  if (count > 0 && count <= kMostAttributeNumbers) {
    numbers.resize(count);
    if (H5Aread(attribute.get(), H5T_NATIVE_LDOUBLE, numbers.data()) >= 0) return numbers;
  }
  return Invalid("the attribute ", name, " is not a number", kRawHint);
}

}  // namespace reticle::formats
