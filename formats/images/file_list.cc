#include "formats/images/file_list.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "formats/errors.h"
#include "formats/images/gzip.h"
#include "formats/images/identify.h"
#include "formats/images/unsupported.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

using Paths = std::vector<std::filesystem::path>;

// A file with one of these suffixes is a frame even if it is damaged, so none is silently skipped.
constexpr absl::string_view kImageSuffixes[] = {
    ".bmp", ".emd",  ".fit", ".fits", ".fts", ".fz",  ".h5",  ".hdf5", ".jpeg", ".jpg", ".mat",
    ".mrc", ".mrcs", ".nc",  ".npy",  ".npz", ".nxs", ".pgm", ".png",  ".tif",  ".tiff"};
constexpr absl::string_view kTextSuffixes[] = {".asc", ".csv", ".dat", ".tsv", ".txt"};
// Files with these suffixes often lie beside raw files to describe them.
constexpr absl::string_view kSidecarSuffixes[] = {".csv", ".db",  ".hdr", ".ini",  ".json", ".log",
                                                  ".md",  ".txt", ".xml", ".yaml", ".yml"};

// Removes the digits at the start, and returns them without their leading zeros.
absl::string_view ConsumeDigits(absl::string_view& text) {
  const absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return absl::ClippedSubstr(digits, digits.find_first_not_of('0'));
}

struct Difference {
  bool before = false;
  bool sorts_otherwise_as_text = false;  // True for numbers such as 10 and 2.
};

std::optional<Difference> FirstDifference(absl::string_view a, absl::string_view b) {
  while (!a.empty() && !b.empty()) {
    if (absl::ascii_isdigit(a[0]) && absl::ascii_isdigit(b[0])) {
      const bool before_as_text = a < b;
      const absl::string_view left = ConsumeDigits(a);
      const absl::string_view right = ConsumeDigits(b);
      if (left == right) continue;
      const bool before = std::pair(left.size(), left) < std::pair(right.size(), right);
      return Difference{before, before != before_as_text};
    }
    const unsigned char left = absl::ascii_tolower(a[0]);
    const unsigned char right = absl::ascii_tolower(b[0]);
    if (left != right) return Difference{left < right};
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() && b.empty()) return std::nullopt;
  return Difference{a.empty()};
}

// Compares runs of digits as whole numbers, so that frame2 comes before frame10, and letters in any
// case. Names that are equal that way are compared as bytes.
bool IsBeforeInNumericOrder(absl::string_view a, absl::string_view b) {
  const std::optional<Difference> difference = FirstDifference(a, b);
  return difference ? difference->before : a < b;
}

// Finds the first name that precedes the next only because they were sorted as text, as by a shell.
std::optional<size_t> FindSortedAsText(std::span<const std::string> names) {
  // Names that count down, as in 11, 10, 9, were put in that order on purpose.
  if (names.size() > 2 && std::is_sorted(names.rbegin(), names.rend(), IsBeforeInNumericOrder)) {
    return std::nullopt;
  }
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    const std::optional<Difference> difference = FirstDifference(names[i], names[i + 1]);
    if (difference && !difference->before && difference->sorts_otherwise_as_text) return i;
  }
  return std::nullopt;
}

absl::StatusOr<Paths> VisibleFiles(const std::filesystem::path& folder) {
  Paths files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsZarrMetadata(name)) return ZarrError();
    // An editor's backup ends in a tilde.
    if (name.starts_with('.') || name.ends_with('~')) continue;
    if (std::error_code ignored; !entry->is_directory(ignored)) files.push_back(entry->path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list the folder");
  std::ranges::sort(files, [](const auto& a, const auto& b) {
    return IsBeforeInNumericOrder(a.native(), b.native());
  });
  return files;
}

// Text and raw files have no signature, so the files with the commonest suffix are taken as the
// frames. Suffixes that are numbers, as in frame.001, count as one.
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
  Paths unsupported;   // Opening one of these files gives an error that names its format.
  Paths no_signature;  // These files may be text, or raw pixels if type= is given.
  for (const std::filesystem::path& file : files) {
    const std::string suffix = SuffixUnderGzip(file);
    // Raw pixels may start like any format.
    if (absl::c_linear_search(kImageSuffixes, suffix) ||
        (!folder.type && HasImageSignature(file))) {
      images.push_back(file);
    } else if (!folder.type && !CheckIsNotUnsupported("", suffix).ok()) {
      unsupported.push_back(file);
    } else if (folder.type ? !absl::c_linear_search(kSidecarSuffixes, suffix)
                           : absl::c_linear_search(kTextSuffixes, suffix)) {
      no_signature.push_back(file);
    }
  }
  Paths others = WithCommonestSuffix(no_signature);
  if (folder.shape || folder.labels || folder.header) return others;
  if (unsupported.size() > std::max(images.size(), others.size())) return unsupported;
  if (images.empty()) return others;
  if (others.size() > images.size()) {
    warnings.Add(WarningKind::kTextLeftOut, folder.typed,
                 absl::StrCat("it holds images, so its ", others.size(),
                              " text files are left out; if they are the frames, name them"));
  }
  return images;
}

// Each name that is returned has the folder's NAME and keys. There is at least one.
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

}  // namespace

absl::StatusOr<std::vector<ImageName>> ListImageFiles(std::span<const std::string> typed,
                                                      const OpenOptions& options) {
  std::vector<ImageName> names;
  std::vector<std::string> paths;
  for (const std::string& one : typed) {
    RETICLE_ASSIGN_OR_RETURN(names.emplace_back(), Within(one, ParseImageName(one)));
    paths.push_back(names.back().path);
  }
  if (options.order == FileOrder::kNumeric) {
    std::ranges::stable_sort(names, IsBeforeInNumericOrder, [](const ImageName& name) {
      return absl::string_view(name.path.native());
    });
  } else if (const auto early = FindSortedAsText(paths);
             early && options.order == FileOrder::kUnspecified) {
    return Invalid(paths[*early], " is given before ", paths[*early + 1], ", as a shell sorts ",
                   "them: add --order numeric, or --order given if that is meant");
  }
  std::vector<ImageName> files;
  for (const ImageName& name : names) {
    if (std::error_code ignored; !std::filesystem::is_directory(name.path, ignored)) {
      files.push_back(name);
      continue;
    }
    RETICLE_ASSIGN_OR_RETURN(const auto inside,
                             Within(name.typed, ImagesInFolder(name, *options.warnings)));
    files.insert(files.end(), inside.begin(), inside.end());
  }
  return files;
}

}  // namespace reticle::formats
