#include "formats/decoders/hdf5_sources.h"

#include <algorithm>
#include <array>
#include <climits>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "formats/errors.h"
#include "formats/input_file.h"

namespace reticle::formats {
namespace {

bool HasDataset(const std::filesystem::path& path, const std::string& dataset) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  const Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  return file.valid() && Hdf5Handle(H5Dopen2(file.get(), dataset.c_str(), H5P_DEFAULT)).valid();
}

}  // namespace

absl::Status CheckVirtualSources(hid_t creation, const std::filesystem::path& own_file) {
  size_t count = 0;
  H5Pget_virtual_count(creation, &count);
  std::set<std::pair<std::string, std::string>> sources;
  for (size_t i = 0; i < count; ++i) {
    sources.emplace(Hdf5String(std::bind_front(H5Pget_virtual_filename, creation, i)),
                    Hdf5String(std::bind_front(H5Pget_virtual_dsetname, creation, i)));
  }
  for (const auto& [file, dataset] : sources) {
    // A percent sign makes it a pattern, for as many as there happen to be.
    if (absl::StrContains(file + dataset, '%')) continue;
    const std::filesystem::path source = file == "." ? own_file.native() : file;
    const std::filesystem::path tail = source.is_absolute() ? source.filename() : source;
    if (!HasDataset(source, dataset) && !HasDataset(own_file.parent_path() / tail, dataset)) {
      return Invalid("the virtual dataset draws on ", Printable(file),
                     ", which is missing or lacks ", Printable(dataset));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> BytesInExternalFiles(hid_t creation) {
  int64_t bytes = 0;
  for (int i = 0; i < H5Pget_external_count(creation); ++i) {
    std::array<char, PATH_MAX> name = {};
    off_t offset = 0;
    hsize_t size = 0;
    H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size);
    const absl::StatusOr<InputFile> file = InputFile::Open(name.data());
    if (!file.ok()) {
      return Invalid("the dataset's values are in ", Printable(name.data()), ": ",
                     file.status().message());
    }
    const int64_t held = file->size() - std::clamp<int64_t>(offset, 0, file->size());
    bytes += static_cast<int64_t>(std::min<hsize_t>(size, held));
    if (std::cmp_less(held, size)) break;
  }
  return bytes;
}

}  // namespace reticle::formats
