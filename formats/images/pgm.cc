// Reads Netpbm's PGM files, both plain and raw.
#include <algorithm>
#include <charconv>
#include <cstring>
#include <functional>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kLongestPgmHeader = 1 << 16;

void SkipSpaceAndComments(absl::string_view& text) {
  while (absl::StartsWith(text = absl::StripLeadingAsciiWhitespace(text), "#")) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

std::optional<int64_t> ConsumeNumber(absl::string_view& text) {
  SkipSpaceAndComments(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

// A plain (P2) file holds one image, in decimal.
absl::Status ReadPlainPgm(const InputFile& file, const Layout& layout, int64_t header_bytes,
                          int64_t /*frame*/, std::span<std::byte> values) {
  RETICLE_ASSIGN_OR_RETURN(const std::string text, file.ReadUpTo(0, file.size()));
  absl::string_view rest = absl::ClippedSubstr(text, header_bytes);
  const auto line = [&] { return 1 + std::count(text.begin(), text.end() - rest.size(), '\n'); };
  const int bytes = layout.type.bytes;
  for (size_t at = 0; at < values.size(); at += bytes) {
    const std::optional<int64_t> value = ConsumeNumber(rest);
    if (!value && rest.empty()) return Invalid("the file is truncated");
    if (!value || static_cast<double>(*value) > *layout.white) {
      return InvalidLine(line(), "a pixel is not a whole number from 0 to ", *layout.white);
    }
    std::memcpy(&values[at], &*value, bytes);
  }
  SkipSpaceAndComments(rest);
  if (!rest.empty()) return InvalidLine(line(), "there are more pixels than the header says");
  return absl::OkStatus();
}

template <typename T>
int GreatestValue(std::span<const std::byte> values) {
  return std::ranges::max(
      std::span(reinterpret_cast<const T*>(values.data()), values.size() / sizeof(T)));
}

// A raw (P5) file holds images one after another, each under the same header.
absl::Status ReadRawPgm(const InputFile& file, const Layout& layout,
                        const std::string& first_header, int64_t frame,
                        std::span<std::byte> values) {
  const int64_t start = frame * (first_header.size() + values.size());
  RETICLE_ASSIGN_OR_RETURN(const std::string header, file.ReadUpTo(start, first_header.size()));
  if (header != first_header) return Invalid("its header differs from the first image's");
  RETICLE_RETURN_IF_ERROR(file.Read(start + first_header.size(), values));
  SwapBytes(values, layout.type.bytes);
  const int greatest =
      layout.type.bytes == 1 ? GreatestValue<uint8_t>(values) : GreatestValue<uint16_t>(values);
  if (greatest <= *layout.white) return absl::OkStatus();
  return Invalid("a pixel of ", greatest, " exceeds the header's maximum, ", *layout.white);
}

}  // namespace

DecoderOr OpenPgm(InputFile&& file, const ImageRequest& /*request*/) {
  RETICLE_ASSIGN_OR_RETURN(const std::string start, file.ReadUpTo(0, kLongestPgmHeader));
  absl::string_view rest = absl::ClippedSubstr(start, 2);
  const std::optional<int64_t> width = ConsumeNumber(rest);
  const std::optional<int64_t> height = ConsumeNumber(rest);
  const std::optional<int64_t> maximum = ConsumeNumber(rest);
  if (!width || !height || !maximum || rest.empty() || !absl::ascii_isspace(rest[0])) {
    return Invalid("the PGM header is truncated or damaged: it needs a width, a height and a ",
                   "maximum value");
  }
  if (*maximum < 1 || *maximum > 65535) {
    return Invalid("the maximum value, ", *maximum, ", is not from 1 to 65535");
  }
  const int bytes = *maximum < 256 ? 1 : 2;
  Layout layout = {.type = {StoredType::kUnsigned, bytes},
                   .type_name = TypeName(StoredType::kUnsigned, 8 * bytes),
                   .white = static_cast<double>(*maximum)};
  RETICLE_ASSIGN_OR_RETURN(layout.shape, CheckedShape(*height, *width));

  int64_t header_bytes = rest.data() - start.data();
  if (start[1] == '2') {
    // Each value takes at least a space and a digit.
    RETICLE_RETURN_IF_ERROR(file.CheckHolds(header_bytes, layout.shape.pixels(), 2));
    return MakeDecoder(layout,
                       std::bind_front(ReadPlainPgm, std::move(file), layout, header_bytes));
  }
  // One character ends the header, but Windows programs write two.
  const bool crlf =
      absl::StartsWith(rest, "\r\n") && file.size() >= header_bytes + 2 + layout.frame_bytes();
  header_bytes += crlf ? 2 : 1;
  RETICLE_RETURN_IF_ERROR(file.CheckHolds(header_bytes, 1, layout.frame_bytes()));
  const int64_t image_bytes = header_bytes + layout.frame_bytes();
  layout.frames = file.size() / image_bytes;
  RETICLE_ASSIGN_OR_RETURN(const std::string tail,
                           file.ReadUpTo(layout.frames * image_bytes, kLongestPgmHeader));
  if (!absl::StripAsciiWhitespace(tail).empty()) {
    return Invalid(file.size() % image_bytes, " bytes follow the last whole image: the file is ",
                   "truncated, or its images have different headers");
  }
  return MakeDecoder(
      layout, std::bind_front(ReadRawPgm, std::move(file), layout, start.substr(0, header_bytes)));
}

}  // namespace reticle::formats
