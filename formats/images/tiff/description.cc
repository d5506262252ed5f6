#include "formats/images/tiff/description.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "formats/errors.h"
#include "formats/images/tiff/xml.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Returns the text after `start`, up to any character in `ends`, or "" if there is no `start`.
absl::string_view Between(absl::string_view text, absl::string_view start, const char* ends) {
  const size_t at = text.find(start);
  if (at == absl::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find_first_of(ends));
}

// Returns the whole number that the text starts with, or 1 if that is missing or less than 1.
int64_t CountIn(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  int64_t count = 1;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return std::max<int64_t>(count, 1);
}

// ImageJ's description is lines of key=value. Its channel varies fastest.
TiffDescription DescribeImageJ(absl::string_view text) {
  return {.images = CountIn(Between(text, "\nimages=", "\n")),
          .may_share_directory = true,
          .channels = CountIn(Between(text, "\nchannels=", "\n"))};
}

// libtiff knows GDAL's tags only from 4.5.1 on, and passes a count with any tag it does not know.
absl::string_view TextTag(TIFF* tiff, uint32_t tag) {
  const TIFFField* field = TIFFFindField(tiff, tag, TIFF_ANY);
  if (field == nullptr || TIFFFieldDataType(field) != TIFF_ASCII) return {};
  if (TIFFFieldPassCount(field) == 0) return absl::NullSafeStringView(Tag<const char*>(tiff, tag));
  uint32_t count = 0;
  const char* text = nullptr;
  if (TIFFGetField(tiff, tag, &count, &text) == 0 || text == nullptr) return {};
  return {text, strnlen(text, count)};
}

// ImageJ's calibration function number 0 is c0 + c1 x. ImageJ saves signed pixels that way too.
absl::StatusOr<Scaling> ImageJScaling(absl::string_view text, StoredType type) {
  const auto value = [&](const char* key) {
    return absl::StripAsciiWhitespace(Between(text, absl::StrCat("\n", key, "="), "\n"));
  };
  if (value("cf").empty()) return Scaling{};
  if (value("cf") != "0" || value("zeroclip") == "true") {
    return Invalid("its ImageJ calibration is not a straight line: convert it to 32-bit in ImageJ",
                   kRawHint);
  }
  RETICLE_ASSIGN_OR_RETURN(const long double offset, ParseHeaderNumber(value("c0"), "ImageJ's c0"));
  RETICLE_ASSIGN_OR_RETURN(const long double scale, ParseHeaderNumber(value("c1"), "ImageJ's c1"));
  // The function applies to ImageJ's internal pixels, which are unsigned.
  const double shift = type == StoredType{StoredType::kSigned, 2} ? 32768 : 0;
  return Scaling{shift, static_cast<double>(scale), static_cast<double>(offset)};
}

// GDAL's metadata is XML, such as <Item name="SCALE" sample="0" role="scale">0.01</Item>.
absl::Status AddGdalScalings(absl::string_view text, std::vector<Scaling>& scalings) {
  if (!absl::StrContains(text, "role=")) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(const std::vector<XmlElement> items, ParseXml(text));
  for (const XmlElement& item : items) {
    const std::string role = item["role"];
    size_t sample = 0;
    if ((role != "scale" && role != "offset") || !absl::SimpleAtoi(item["sample"], &sample) ||
        sample >= scalings.size()) {
      continue;
    }
    RETICLE_ASSIGN_OR_RETURN(const long double number,
                             ParseHeaderNumber(item.text, "GDAL's " + role));
    (role == "scale" ? scalings[sample].scale : scalings[sample].offset) =
        static_cast<double>(number);
  }
  return absl::OkStatus();
}

constexpr absl::string_view kTruncatedMark = "\"truncated\": true";

// tifffile writes JSON, such as {"shape": [4, 2, 6, 10], "axes": "TCYX"}, the slowest axis first.
TiffDescription DescribeTifffile(absl::string_view text, int64_t samples) {
  std::vector<int64_t> shape;
  for (const absl::string_view side : absl::StrSplit(Between(text, "\"shape\": [", "]"), ',')) {
    shape.push_back(CountIn(side));
  }
  TiffDescription stack = {.images = CappedProduct(shape) / samples,
                           .may_share_directory = absl::StrContains(text, kTruncatedMark)};
  const absl::string_view axes = Between(text, "\"axes\": \"", "\"");
  if (const size_t at = axes.find('C'); at < shape.size()) {
    const int64_t step = CappedProduct(std::span(shape).subspan(at + 1)) / samples;
    if (step > 0) {
      stack.channels = shape[at];
      stack.channel_step = step;
    }
  }
  return stack;
}

}  // namespace

absl::string_view DescriptionOf(TIFF* tiff) { return TextTag(tiff, TIFFTAG_IMAGEDESCRIPTION); }

bool IsByImageJ(TIFF* tiff) { return absl::StartsWith(DescriptionOf(tiff), "ImageJ="); }

bool IsByTifffile(TIFF* tiff) {
  return absl::StartsWith(TextTag(tiff, TIFFTAG_SOFTWARE), "tifffile") ||
         absl::StartsWith(DescriptionOf(tiff), "{\"shape\"");
}

absl::StatusOr<Calibration> CalibrationOf(TIFF* tiff, const TiffPage& page) {
  constexpr uint32_t kGdalMetadata = 42112;
  constexpr uint32_t kGdalNoData = 42113;
  Calibration calibration;
  if (IsByImageJ(tiff)) {
    RETICLE_ASSIGN_OR_RETURN(calibration.scalings[0],
                             ImageJScaling(DescriptionOf(tiff), page.layout.type));
  }
  calibration.scalings.resize(page.channels.count, Scaling(calibration.scalings[0]));
  RETICLE_RETURN_IF_ERROR(AddGdalScalings(TextTag(tiff, kGdalMetadata), calibration.scalings));
  const absl::string_view no_data = TextTag(tiff, kGdalNoData);
  if (no_data.empty()) return calibration;
  RETICLE_ASSIGN_OR_RETURN(const long double absent, ParseHeaderNumber(no_data, "GDAL_NODATA"));
  // GDAL_NODATA names a palette index, but the decoder gives that index's grey.
  if (page.palette) return Invalid("GDAL_NODATA cannot be applied through a palette", kRawHint);
  calibration.absent_values.each = {absent};
  return calibration;
}

bool IsMarkedTruncated(TIFF* tiff) {
  return absl::StrContains(DescriptionOf(tiff), kTruncatedMark);
}

TiffDescription DescribeStack(TIFF* tiff, int64_t samples) {
  const absl::string_view text = DescriptionOf(tiff);
  if (IsByImageJ(tiff)) return DescribeImageJ(text);
  if (absl::StartsWith(text, "{\"shape\"") || absl::StrContains(text, kTruncatedMark)) {
    return DescribeTifffile(text, samples);
  }
  // MetaMorph's tag has an entry for each plane, and libtiff passes a count with any unknown tag.
  constexpr uint32_t kMetaMorphPlanes = 33629;
  uint32_t planes = 0;
  if (void* entries = nullptr; TIFFFindField(tiff, kMetaMorphPlanes, TIFF_ANY) != nullptr) {
    TIFFGetField(tiff, kMetaMorphPlanes, &planes, &entries);
  }
  return {.images = planes, .may_share_directory = true};
}

}  // namespace reticle::formats
