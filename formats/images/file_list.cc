#include "formats/images/file_list.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>

#include "absl/algorithm/container.h"
#include "formats/errors.h"
#include "formats/images/file_order.h"
#include "formats/images/gzip.h"
#include "formats/images/identify.h"
#include "formats/images/unsupported.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

using Paths = std::vector<std::filesystem::path>;

// A file with one of these is a frame even if it is damaged, so that none is left out unseen.
constexpr absl::string_view kImageSuffixes[] = {
    ".bmp", ".emd",  ".fit", ".fits", ".fts", ".fz",  ".h5",  ".hdf5", ".jpeg", ".jpg", ".mat",
    ".mrc", ".mrcs", ".nc",  ".npy",  ".npz", ".nxs", ".pgm", ".png",  ".tif",  ".tiff"};
constexpr absl::string_view kTextSuffixes[] = {".asc", ".csv", ".dat", ".tsv", ".txt"};
// What lies beside raw files to describe them.
constexpr absl::string_view kRemarkSuffixes[] = {".csv", ".db",  ".hdr", ".ini",  ".json", ".log",
                                                 ".md",  ".txt", ".xml", ".yaml", ".yml"};

absl::StatusOr<Paths> VisibleFiles(const std::filesystem::path& folder) {
  Paths files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsZarrMetadata(name)) return ZarrError();
    // An editor's backup ends in a tilde.
    if (name.starts_with('.') || name.ends_with('~')) continue;
    if (std::error_code absent; !entry->is_directory(absent)) files.push_back(entry->path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list the folder");
  std::ranges::sort(files, [](const auto& a, const auto& b) {
    return IsBeforeInNumericOrder(a.native(), b.native());
  });
  return files;
}

// Text and raw files have no signature, so it is those with the commonest suffix that are frames.
// Suffixes that are numbers, as in frame.001, count as one.
Paths WithCommonestSuffix(const Paths& files) {
  std::map<std::string, Paths> by_suffix;
  for (const std::filesystem::path& file : files) {
    const std::string suffix = SuffixUnderGzip(file);
    by_suffix[suffix.find_first_not_of(".0123456789") == std::string::npos ? "" : suffix].push_back(
        file);
  }
  Paths most;
  for (const auto& [suffix, alike] : by_suffix) {
    if (alike.size() > most.size()) most = alike;
  }
  return most;
}

Paths FramesAmong(const Paths& files, const ImageName& folder, Warnings& warnings) {
  Paths images;
  Paths foreign;         // They are refused as they are opened, by the name of their format.
  Paths unsigned_files;  // Those that may be text, or with type= raw.
  for (const std::filesystem::path& file : files) {
    const std::string suffix = SuffixUnderGzip(file);
    // Raw pixels may start like any format.
    if (absl::c_linear_search(kImageSuffixes, suffix) ||
        (!folder.type && HasImageSignature(file))) {
      images.push_back(file);
    } else if (!folder.type && !CheckIsNotForeign("", suffix).ok()) {
      foreign.push_back(file);
    } else if (folder.type ? !absl::c_linear_search(kRemarkSuffixes, suffix)
                           : absl::c_linear_search(kTextSuffixes, suffix)) {
      unsigned_files.push_back(file);
    }
  }
  Paths others = WithCommonestSuffix(unsigned_files);
  if (folder.shape || folder.labels || folder.header) return others;
  if (foreign.size() > std::max(images.size(), others.size())) return foreign;
  if (images.empty()) return others;
  if (others.size() > images.size()) {
    warnings.Add(Ambiguity::kTextLeftOut, folder.typed,
                 absl::StrCat("it holds images, so its ", others.size(),
                              " text files are left out; if they are the frames, name them"));
  }
  return images;
}

}  // namespace

absl::StatusOr<std::vector<ImageName>> ImagesInFolder(const ImageName& folder, Warnings& warnings) {
  RETICLE_ASSIGN_OR_RETURN(const Paths files, VisibleFiles(folder.path));
  std::vector<ImageName> names;
  for (const std::filesystem::path& file : FramesAmong(files, folder, warnings)) {
    ImageName& name = names.emplace_back(folder);
    name.path = file;
    name.typed = Printable(file.native()) + folder.typed.substr(folder.path.native().size());
  }
  if (!names.empty()) return names;
  return Invalid("the folder has no image files; for raw ones add :shape=HxW:type=TYPE");
}

}  // namespace reticle::formats
