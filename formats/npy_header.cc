#include "formats/npy_header.h"

#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

static_assert(std::endian::native == std::endian::little, "Pixels are read and written in place.");

constexpr int64_t kLongestNpyHeader = 1 << 20;

absl::Status Damaged(absl::string_view key) {
  return Invalid("the .npy header has no valid '", key, "'");
}

// Returns the text after `'key':` in a Python dictionary, or "" if there is no such key.
absl::string_view After(absl::string_view dictionary, absl::string_view key) {
  for (const char* quote : {"'", "\""}) {
    const size_t at = dictionary.find(absl::StrCat(quote, key, quote));
    if (at == absl::string_view::npos) continue;
    absl::string_view rest = absl::StripAsciiWhitespace(dictionary.substr(at + key.size() + 2));
    if (absl::ConsumePrefix(&rest, ":")) return absl::StripAsciiWhitespace(rest);
  }
  return {};
}

absl::Status ParseType(absl::string_view text, NpyHeader& header) {
  header.type_name = "not numbers";
  if (absl::StartsWith(text, "[")) {
    return Invalid("the array is structured: save one field, as in np.save(path, a['name'])");
  }
  const size_t end = text.find_first_of("'\"", 1);
  if (end == absl::string_view::npos || end < 2) return Damaged("descr");
  const absl::string_view name = text.substr(1, end - 1);
  header.big_endian = name[0] == '>';
  const absl::string_view code = name.substr(absl::StrContains("<>|=", name[0]) ? 1 : 0);
  if (absl::StartsWith(code, "c")) {
    header.is_numeric = true;
    header.type_name = "complex";
    return Invalid("the array is complex: save np.abs(a), np.abs(a)**2 or a.real");
  }
  constexpr absl::string_view kKinds = "buif";  // The letters are in the order of StoredType::Kind.
  if (!code.empty() && absl::StrContains(kKinds, code[0]) &&
      absl::SimpleAtoi(code.substr(1), &header.type.bytes)) {
    header.type.kind = static_cast<StoredType::Kind>(kKinds.find(code[0]));
    header.is_numeric = IsSupported(header.type);
  }
  if (header.is_numeric) {
    header.type_name = TypeName(header.type);
    return absl::OkStatus();
  }
  return Invalid("the array's type, ", Excerpt(name),
                 ", is not a real number: save a.astype(float)");
}

absl::StatusOr<std::vector<int64_t>> ParseShape(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, "(") || !absl::StrContains(text, ')')) return Damaged("shape");
  std::vector<int64_t> shape;
  for (const absl::string_view side :
       absl::StrSplit(text.substr(0, text.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers as 512L.
    if (!absl::SimpleAtoi(absl::StripSuffix(side, "L"), &shape.emplace_back()) ||
        shape.back() < 0) {
      return Damaged("shape");
    }
  }
  return shape;
}

}  // namespace

absl::StatusOr<NpyHeader> ReadNpyHeader(
    absl::FunctionRef<absl::Status(int64_t offset, std::span<std::byte>)> read, int64_t size) {
  std::string start(8, '\0');
  RETICLE_RETURN_IF_ERROR(read(0, std::as_writable_bytes(std::span(start))));
  if (!start.starts_with("\x93NUMPY")) return Invalid("this is no NumPy array");
  const int version = NumberAt<uint8_t>(start, 6);
  if (version < 1 || version > 3) return Invalid(".npy version ", version, " is unknown");
  const int length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  RETICLE_RETURN_IF_ERROR(
      read(8, std::as_writable_bytes(std::span(&length, 1)).first(length_bytes)));

  NpyHeader header;
  header.data_offset = int64_t{8} + length_bytes + length;
  if (header.data_offset > size) return Invalid("the file is truncated in its header");
  if (length > kLongestNpyHeader) return Invalid("a .npy header of ", length, " bytes is too long");
  std::string dictionary(length, '\0');
  RETICLE_RETURN_IF_ERROR(read(8 + length_bytes, std::as_writable_bytes(std::span(dictionary))));

  header.type_error = ParseType(After(dictionary, "descr"), header);
  const absl::string_view order = After(dictionary, "fortran_order");
  header.fortran_order = absl::StartsWith(order, "True");
  if (!header.fortran_order && !absl::StartsWith(order, "False")) return Damaged("fortran_order");
  RETICLE_ASSIGN_OR_RETURN(header.shape, ParseShape(After(dictionary, "shape")));
  return header;
}

std::string NpyFloatHeader(int value_bytes, const std::vector<int64_t>& shape) {
  // The dictionary pads the header to a multiple of 64 bytes. Any three axes fit in 64 bytes.
  const size_t length = 54 + 64 * ((shape.size() + 2) / 3);
  std::string dictionary =
      absl::StrCat("{'descr': '<f", value_bytes, "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(shape, ", "), "), }");
  dictionary.resize(length - 1, ' ');
  const std::string start = {1, 0, static_cast<char>(length % 256),
                             static_cast<char>(length / 256)};
  return absl::StrCat("\x93NUMPY", start, dictionary, "\n");
}

}  // namespace reticle::formats
