#include "formats/images/envi.h"

#include <map>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "formats/images/decoding/calibration.h"
#include "formats/images/gzip.h"
#include "formats/text_cells.h"
#include "formats/text_file.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::formats {
namespace {

constexpr absl::string_view kEnviDataSuffixes[] = {"",     ".img", ".dat", ".raw", ".bin",
                                                   ".bsq", ".bil", ".bip", ".sli", ".hyspex"};

// The header's lines of `key = value`. A value in braces may run over several lines.
class EnviHeader {
 public:
  static absl::StatusOr<EnviHeader> Parse(absl::string_view text) {
    EnviHeader header;
    int64_t open_brace = 0;  // The line of a brace that is still open, or 0.
    std::string* last = nullptr;
    for (LineReader lines(text); lines.Next();) {
      const absl::string_view line = absl::StripAsciiWhitespace(lines.line());
      const size_t equals = line.find('=');
      if (open_brace != 0 && !absl::StartsWith(line, ";")) absl::StrAppend(last, " ", line);
      if (open_brace == 0 && equals != absl::string_view::npos && !absl::StartsWith(line, ";")) {
        const std::string key = absl::AsciiStrToLower(absl::StrJoin(
            absl::StrSplit(line.substr(0, equals), absl::ByAnyChar(" \t_"), absl::SkipEmpty()),
            " "));
        const absl::string_view value = absl::StripAsciiWhitespace(line.substr(equals + 1));
        last = &header.values_.emplace(key, absl::AsciiStrToLower(value))->second;
        if (absl::StartsWith(value, "{")) open_brace = lines.number();
      }
      if (absl::StrContains(line, '}')) open_brace = 0;
    }
    if (open_brace != 0) return InvalidLine(open_brace, "the brace is never closed");
    return header;
  }

  absl::StatusOr<std::string> Text(const std::string& key,
                                   const std::optional<std::string>& absent = {}) const {
    const auto [first, end] = values_.equal_range(key);
    if (first == end && absent) return *absent;
    if (first == end) return Invalid("the ENVI header has no line \"", key, " = ...\"");
    if (std::any_of(first, end, [&](const auto& other) { return other != *values_.find(key); })) {
      return Invalid("the ENVI header gives two values for \"", key, "\"");
    }
    return first->second;
  }

  absl::StatusOr<int64_t> Count(const std::string& key,
                                const std::optional<std::string>& absent = {}) const {
    RETICLE_ASSIGN_OR_RETURN(const std::string text, Text(key, absent));
    int64_t count = 0;
    if (absl::SimpleAtoi(text, &count) && count >= 0) return count;
    return Invalid("in the ENVI header, \"", key, "\" is ", Excerpt(text), ", not a whole number");
  }

  // Returns one number, or those of a list in braces, or none if the header has no such line.
  absl::StatusOr<std::vector<long double>> Numbers(const std::string& key) const {
    RETICLE_ASSIGN_OR_RETURN(const std::string text, Text(key, ""));
    std::vector<long double> numbers;
    for (const absl::string_view word :
         absl::StrSplit(text, absl::ByAnyChar("{}, \t"), absl::SkipEmpty())) {
      RETICLE_ASSIGN_OR_RETURN(numbers.emplace_back(), ParseHeaderNumber(word, key));
    }
    return numbers;
  }

 private:
  std::multimap<std::string, std::string> values_;  // Keys and values are in lower case.
};

absl::StatusOr<StoredType> EnviType(const EnviHeader& header) {
  using enum StoredType::Kind;
  constexpr std::pair<int, StoredType> kEnviTypes[] = {
      {1, {kUnsigned, 1}},  {2, {kSigned, 2}},  {3, {kSigned, 4}},
      {4, {kFloat, 4}},     {5, {kFloat, 8}},   {12, {kUnsigned, 2}},
      {13, {kUnsigned, 4}}, {14, {kSigned, 8}}, {15, {kUnsigned, 8}}};
  RETICLE_ASSIGN_OR_RETURN(const int64_t code, header.Count("data type"));
  for (const auto& [known, type] : kEnviTypes) {
    if (code == known) return type;
  }
  return code == 6 || code == 9 ? ComplexError()
                                : Invalid("ENVI's data type ", code, " is unknown");
}

// Returns the stored axes of the band, the line and the sample.
absl::StatusOr<std::vector<int>> EnviAxes(const EnviHeader& header, int64_t bands) {
  RETICLE_ASSIGN_OR_RETURN(
      const std::string interleave,
      header.Text("interleave", bands == 1 ? std::optional<std::string>("bsq") : std::nullopt));
  if (interleave == "bsq") return std::vector{0, 1, 2};
  if (interleave == "bil") return std::vector{1, 0, 2};
  if (interleave == "bip") return std::vector{2, 0, 1};
  return Invalid("the interleave ", Excerpt(interleave), " is not bsq, bil or bip");
}

absl::StatusOr<Array> EnviArray(const EnviHeader& header, InputFile data) {
  RETICLE_ASSIGN_OR_RETURN(const int64_t samples, header.Count("samples"));
  RETICLE_ASSIGN_OR_RETURN(const int64_t lines, header.Count("lines"));
  RETICLE_ASSIGN_OR_RETURN(const int64_t bands, header.Count("bands"));
  RETICLE_ASSIGN_OR_RETURN(const int64_t offset, header.Count("header offset", "0"));
  RETICLE_ASSIGN_OR_RETURN(const int64_t order, header.Count("byte order", "0"));
  RETICLE_ASSIGN_OR_RETURN(const StoredType type, EnviType(header));
  RETICLE_ASSIGN_OR_RETURN(const std::vector<int> axes, EnviAxes(header, bands));
  if (order > 1) return Invalid("the byte order is ", order, ", not 0 or 1");
  for (const char* key : {"major frame offsets", "minor frame offsets"}) {
    RETICLE_ASSIGN_OR_RETURN(const std::string gaps, header.Text(key, "0"));
    if (gaps.find_first_of("123456789") != std::string::npos) return Invalid(key, " are not read");
  }
  Sides sides(3);
  sides[axes[0]] = bands;
  sides[axes[1]] = lines;
  sides[axes[2]] = samples;
  Array array = ArrayInFile(std::move(data), offset, std::move(sides), type, order == 1);
  array.axis_order = axes;
  array.convention = Array::kBandsFirst;
  return array;
}

absl::StatusOr<Calibration> EnviCalibration(const EnviHeader& header, const Array& array) {
  Calibration calibration = {.axis = array.axis_order[0]};
  const int64_t bands = array.sides[calibration.axis];
  for (const auto& [key, step] : {std::pair("data gain values", &Scaling::scale),
                                  {"data offset values", &Scaling::offset},
                                  {"reflectance scale factor", &Scaling::divisor}}) {
    RETICLE_ASSIGN_OR_RETURN(const std::vector<long double> numbers, header.Numbers(key));
    if (numbers.empty()) continue;
    if (numbers.size() > 1 && std::ssize(numbers) != bands) {
      return Invalid("the ENVI header has ", numbers.size(), " ", key, " for ",
                     Counted(bands, "band"), kRawHint);
    }
    if (step == &Scaling::divisor && std::ranges::count(numbers, 0) > 0) {
      return Invalid("the ", key, " is 0", kRawHint);
    }
    std::vector<Scaling>& scalings = calibration.scalings;
    scalings.resize(std::max(scalings.size(), numbers.size()), Scaling(scalings.front()));
    for (size_t i = 0; i < scalings.size(); ++i) {
      scalings[i].*step = static_cast<double>(numbers[i % numbers.size()]);
    }
  }
  RETICLE_ASSIGN_OR_RETURN(calibration.absent_values.each, header.Numbers("data ignore value"));
  return calibration;
}

absl::StatusOr<std::filesystem::path> EnviDataBeside(const std::filesystem::path& header) {
  const std::string stem = std::filesystem::path(header).replace_extension();
  std::vector<std::string> found;
  for (const absl::string_view suffix : kEnviDataSuffixes) {
    for (const std::string& path :
         {absl::StrCat(stem, suffix), absl::StrCat(stem, absl::AsciiStrToUpper(suffix))}) {
      std::error_code ignored;
      if (path == header || !std::filesystem::is_regular_file(path, ignored)) continue;
      found.push_back(path);
      break;
    }
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return Invalid("no file of pixels, such as ", stem, ".img, lies beside this ENVI header; if ",
                   "it has another suffix, name that file");
  }
  return Invalid("the pixels may be in ", absl::StrJoin(found, " or "), ": name that file");
}

}  // namespace

bool IsEnviHeader(absl::string_view start) {
  LineReader lines(absl::StripPrefix(start, kByteOrderMark));
  return lines.Next() && absl::StripAsciiWhitespace(lines.line()) == "ENVI" &&
         absl::StrContains(start, '=');
}

bool IsEnviDataSuffix(const std::string& suffix) {
  return absl::c_linear_search(kEnviDataSuffixes, suffix);
}

std::optional<std::filesystem::path> EnviHeaderBeside(const std::filesystem::path& data) {
  for (const std::filesystem::path& stem :
       {data, std::filesystem::path(data).replace_extension()}) {
    for (const char* suffix : {".hdr", ".HDR"}) {
      const absl::StatusOr<InputFile> file = InputFile::Open(stem.native() + suffix);
      if (file.ok() && IsEnviHeader(file->ReadUpTo(0, 256).value_or(""))) return file->path();
    }
  }
  return std::nullopt;
}

DecoderOr OpenEnvi(InputFile&& file, const ImageRequest& request) {
  RETICLE_ASSIGN_OR_RETURN(const std::string start, file.ReadUpTo(0, 256));
  const bool is_header = IsEnviHeader(start);
  const std::filesystem::path& named = request.name.path;
  const std::filesystem::path header_path =
      is_header ? file.path() : EnviHeaderBeside(named).value_or(named);
  RETICLE_ASSIGN_OR_RETURN(const std::string text, ReadText(header_path));
  RETICLE_ASSIGN_OR_RETURN(const EnviHeader header, EnviHeader::Parse(text));
  std::filesystem::path other = header_path;
  if (is_header) {
    RETICLE_ASSIGN_OR_RETURN(other, EnviDataBeside(named));
    RETICLE_ASSIGN_OR_RETURN(file, Within(other.native(), InputFile::Open(other)));
    RETICLE_ASSIGN_OR_RETURN(const int64_t compression, header.Count("file compression", "0"));
    if (compression != 0 && IsGzip(file)) {
      RETICLE_ASSIGN_OR_RETURN(file, Gunzip(file, [](InputFile) { return absl::OkStatus(); }));
    }
  }
  RETICLE_ASSIGN_OR_RETURN(Array array, EnviArray(header, std::move(file)));
  array.values.other_files = {other};
  Calibration calibration;
  if (!request.name.is_raw()) {
    RETICLE_ASSIGN_OR_RETURN(calibration, EnviCalibration(header, array));
  }
  return DecodeArray(Calibrate(std::move(array), std::move(calibration), request), request);
}

}  // namespace reticle::formats
