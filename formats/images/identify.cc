#include "formats/images/identify.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "formats/errors.h"
#include "formats/images/envi.h"
#include "formats/images/gzip.h"
#include "formats/images/unsupported.h"
#include "formats/input_file.h"
#include "formats/output_file.h"
#include "reticle/limits.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr Format kBmp = {"BMP", Format::kChannel, nullptr, OpenBmp};
constexpr Format kEnvi = {"ENVI", Format::kChannelAndAxes, nullptr, OpenEnvi};
constexpr Format kFits = {"FITS", Format::kChannelAndAxes, "yxf", nullptr, OpenFits};
constexpr Format kHdf5 = {"HDF5", Format::kChannelAndAxes, "yxf", nullptr, OpenHdf5};
constexpr Format kJpeg = {"JPEG", Format::kChannel, nullptr, OpenJpeg};
constexpr Format kMatlab = {"MATLAB", Format::kChannelAndAxes, "fyx", nullptr, OpenMat};
constexpr Format kMatlab73 = {"MATLAB", Format::kChannelAndAxes, "fyx", nullptr, OpenMat73};
constexpr Format kMrc = {"MRC", Format::kChannelAndAxes, "yxf", OpenMrc};
constexpr Format kNpy = {"NumPy", Format::kChannelAndAxes, "yxf", OpenNpy};
constexpr Format kNpz = {"NumPy archive", Format::kChannelAndAxes, "yxf", nullptr, OpenNpz};
constexpr Format kPgm = {"PGM", Format::kNeither, nullptr, OpenPgm};
constexpr Format kPng = {"PNG", Format::kChannel, nullptr, OpenPng};
constexpr Format kRaw = {"raw", Format::kChannelAndAxes, nullptr, OpenRaw};
constexpr Format kText = {"text", Format::kNeither, nullptr, OpenTextMatrix};
constexpr Format kTiff = {"TIFF", Format::kChannel, "yxf", OpenTiff};

constexpr int64_t kSignatureBytes = 256;

std::optional<int64_t> FindHdf5Superblock(const InputFile& file) {
  constexpr absl::string_view kSignature = "\x89HDF\r\n\x1A\n";
  // HDF5's signature may follow a user block of 512 bytes times a power of two.
  for (int64_t offset = 0; offset < file.size(); offset = std::max<int64_t>(512, 2 * offset)) {
    if (file.ReadUpTo(offset, kSignature.size()).value_or("") == kSignature) return offset;
  }
  return std::nullopt;
}

template <typename... Signatures>
bool HasAt(absl::string_view start, size_t offset, Signatures... signatures) {
  return (absl::StartsWith(absl::ClippedSubstr(start, offset), signatures) || ...);
}

bool IsNetpbm(absl::string_view start) {
  return HasAt(start, 0, "P1", "P2", "P3", "P4", "P5", "P6", "P7") &&
         HasAt(start, 2, " ", "\t", "\r", "\n", "#");
}

const Format* BySignature(const InputFile& file, absl::string_view start) {
  using View = absl::string_view;
  if (HasAt(start, 0, "\x93NUMPY")) return &kNpy;
  if (HasAt(start, 0, "\x89PNG")) return &kPng;
  if (HasAt(start, 0, "SIMPLE  =")) return &kFits;
  if (HasAt(start, 0, "II*", "II+", View("MM\0*", 4), View("MM\0+", 4))) return &kTiff;
  if (HasAt(start, 0, "P2", "P5") && IsNetpbm(start)) return &kPgm;
  if (HasAt(start, 0, "\xFF\xD8\xFF")) return &kJpeg;
  if (HasAt(start, 0, "PK\3\4", "PK\5\6")) return &kNpz;
  if (HasAt(start, 0, "BM") && HasAt(start, 15, View("\0\0\0", 3))) return &kBmp;
  if (HasAt(start, 124, View("\0\1IM", 4), View("\1\0MI", 4))) return &kMatlab;
  if (HasAt(start, 124, View("\0\2IM", 4), View("\2\0MI", 4))) return &kMatlab73;
  if (HasAt(start, 208, "MAP ", View("MAP\0", 4)) && absl::StrContains(start, '\0')) return &kMrc;
  if (IsEnviHeader(start)) return &kEnvi;
  return FindHdf5Superblock(file) ? &kHdf5 : nullptr;
}

bool HasRawSuffix(const std::string& suffix) { return suffix == ".raw" || suffix == ".bin"; }

// Whether `start` has control characters that no text has. UTF-16 counts as text, since the text
// reader has better advice for it.
bool IsBinary(absl::string_view start, const std::string& suffix) {
  if (HasAt(start, 0, "\xFF\xFE", "\xFE\xFF")) return HasRawSuffix(suffix);
  const auto controls = std::ranges::count_if(
      start, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
  return absl::StrContains(start, '\0') || controls > 4;
}

absl::StatusOr<const Format*> WithoutSignature(absl::string_view start, const ImageName& name) {
  const std::string suffix = SuffixOf(name.path);
  const bool binary = IsBinary(start, suffix);
  if ((binary || IsEnviDataSuffix(suffix)) && EnviHeaderBeside(name.path)) return &kEnvi;
  if (IsZarrMetadata(name.path.filename().native())) return ZarrError();
  // Text files may have an unsupported format's suffix. EDF's header is text too, but in braces.
  const bool is_text = !binary && !HasAt(absl::StripLeadingAsciiWhitespace(start), 0, "{");
  RETICLE_RETURN_IF_ERROR(CheckIsNotUnsupported(start, is_text ? "" : SuffixUnderGzip(name.path)));
  if (IsNetpbm(start)) {
    return Invalid("of the Netpbm formats only PGM is read: convert it (magick IN OUT.pgm)");
  }
  if (!binary) return &kText;
  // MRC had no signature until 2000, and some microscopes still write none.
  constexpr absl::string_view kMrcSuffixes[] = {".mrc", ".mrcs", ".st", ".ali", ".rec"};
  if (absl::c_linear_search(kMrcSuffixes, suffix)) return &kMrc;
  if (suffix == ".mat") {
    return Invalid("this is no MAT-file of version 5 or later: save it again with -v7");
  }
  return Invalid("the format is unknown; if it is raw pixels, add :shape=HxW:type=TYPE to the ",
                 "name, and :skip=BYTES for any header");
}

absl::StatusOr<const Format*> FormatOf(const InputFile& file, const ImageName& name) {
  RETICLE_ASSIGN_OR_RETURN(const std::string start, file.ReadUpTo(0, kSignatureBytes));
  if (start.empty()) return Invalid("the file is empty");
  const Format* format = BySignature(file, start);
  if (!name.type && !name.skip && !name.big_endian) {
    return format != nullptr ? format : WithoutSignature(start, name);
  }
  const std::string suffix = SuffixOf(name.path);
  if (format == nullptr && (suffix == ".csv" || suffix == ".txt") && !IsBinary(start, suffix)) {
    format = &kText;
  }
  if (format == nullptr || name.skip || HasRawSuffix(suffix)) return &kRaw;
  return Invalid("type= and order= are for raw files, and this is ", format->name,
                 "; to read its bytes as pixels even so, add :skip=0");
}

absl::Status CheckKeys(const Format& format, const ImageName& name) {
  if (!name.array.empty() && format.open_container == nullptr) {
    if (absl::StrContains(name.array, '=')) return UnknownKey(name.array);
    return Invalid(format.name, " files have no named arrays, so ", Excerpt(name.array),
                   " picks nothing");
  }
  if (format.open_container == nullptr) RETICLE_RETURN_IF_ERROR(CheckKeysOfDense(format, name));
  if ((name.labels || name.header) && &format != &kText) {
    return Invalid(name.labels ? "labels" : "header", "= is for text, and this is ", format.name);
  }
  return absl::OkStatus();
}

// Refuses a gzipped image whose header is past the limits, before the rest is decompressed. Other
// errors are ignored, since they may be due only to the missing rest.
absl::Status CheckUnpackedStart(InputFile start, const ImageName& name) {
  const Format* format = FormatOf(start, name).value_or(nullptr);
  // Only these formats have their whole header at the start.
  if (format != &kNpy && format != &kMrc && format != &kFits) return absl::OkStatus();
  const ImageRequest request = {.name = name, .warn = [](WarningKind, const std::string&) {}};
  const DecoderOr decoder = OpenDecoder(std::move(start), *format, request);
  if (!decoder.ok())
    return absl::IsOutOfRange(decoder.status()) ? decoder.status() : absl::OkStatus();
  const Shape shape = (*decoder)->layout().shape;
  if (shape.pixels() <= Limits{}.scene_pixels) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat("an image of ", ToString(shape), " exceeds the limit of ", Limits{}.scene_pixels,
                   " pixels in a gzipped file: for a node that takes more, gunzip it first"));
}

}  // namespace

absl::Status CheckKeysOfDense(const Format& format, const ImageName& name) {
  if (name.shape && format.open != OpenRaw && format.open != OpenTextMatrix) {
    return Invalid("shape= is for raw files and text, or a sparse matrix, and this is ",
                   format.name);
  }
  return name.pixels ? Invalid("pixels= is for sparse matrices") : absl::OkStatus();
}

DecoderOr OpenDecoder(InputFile file, const Format& format, const ImageRequest& request) {
  if (format.open != nullptr) return format.open(std::move(file), request);
  RETICLE_ASSIGN_OR_RETURN(const auto container, format.open_container(std::move(file)));
  return OpenArray(*container, request);
}

absl::StatusOr<IdentifiedFile> Identify(const ImageName& name) {
  RETICLE_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(name.path));
  // Raw pixels may start with any bytes.
  const bool gzipped = IsGzip(file) && (!name.type || SuffixOf(name.path) == ".gz");
  if (gzipped) {
    const auto check = [&](InputFile start) { return CheckUnpackedStart(std::move(start), name); };
    RETICLE_ASSIGN_OR_RETURN(file, Gunzip(file, check));
  }
  RETICLE_ASSIGN_OR_RETURN(const Format* format, FormatOf(file, name));
  // HDF5 cannot open a file that has no name.
  if (gzipped && FindHdf5Superblock(file))
    return Invalid("the file is compressed: gunzip it first");
  RETICLE_RETURN_IF_ERROR(CheckKeys(*format, name));
  return IdentifiedFile{std::move(file), *format};
}

bool HasImageSignature(const std::filesystem::path& path) {
  if (HasRawSuffix(SuffixOf(path))) return false;
  const absl::StatusOr<InputFile> file = InputFile::Open(path);
  if (!file.ok()) return false;
  const Format* format = BySignature(*file, file->ReadUpTo(0, kSignatureBytes).value_or(""));
  return format != nullptr && format != &kNpz;
}

bool MayGrowWhileRead(const Format& format, const std::filesystem::path& path) {
  constexpr int kVersionAt = 8;
  constexpr int kFlagsAt = 11;
  constexpr int kSwmrWriting = 4;
  if (format.open_container != OpenHdf5) return false;
  const absl::StatusOr<InputFile> file = InputFile::Open(path);
  const std::optional<int64_t> offset = file.ok() ? FindHdf5Superblock(*file) : std::nullopt;
  const std::string start = offset ? file->ReadUpTo(*offset, kFlagsAt + 1).value_or("") : "";
  return start.size() > kFlagsAt && start[kVersionAt] >= 3 && (start[kFlagsAt] & kSwmrWriting) != 0;
}

}  // namespace reticle::formats
