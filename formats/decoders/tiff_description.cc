#include "formats/decoders/tiff_description.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/decoders/decoder.h"
#include "formats/decoders/tiff_page.h"

namespace reticle::formats {
namespace {

// What follows `start`, up to the first of the characters in `ends`. Empty if there is no `start`.
absl::string_view Between(absl::string_view text, absl::string_view start, const char* ends) {
  const size_t at = text.find(start);
  if (at == absl::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find_first_of(ends));
}

// 1, unless it is a larger whole number.
int64_t CountIn(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  int64_t count = 1;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return std::max<int64_t>(count, 1);
}

// Lines of key=value. The channel varies fastest.
TiffDescription DescribeImageJ(absl::string_view text) {
  return {.images = CountIn(Between(text, "\nimages=", "\n")),
          .may_share_directory = true,
          .channels = CountIn(Between(text, "\nchannels=", "\n"))};
}

// The attributes of an element such as <Pixels DimensionOrder="XYZCT" SizeC="2" ...>, whose order
// has the fastest first.
TiffDescription DescribeOmeSeries(absl::string_view attributes, int channels) {
  const auto attribute = [&](absl::string_view name) {
    for (absl::string_view word : absl::StrSplit(attributes, absl::ByAnyChar(" \t\r\n"))) {
      if (absl::ConsumePrefix(&word, name) && absl::ConsumePrefix(&word, "=")) {
        return Between(absl::ClippedSubstr(word, 1), "", "\"'");
      }
    }
    return absl::string_view();
  };
  TiffDescription stack = {.images = 1, .may_repeat = true};
  for (const char axis : absl::ClippedSubstr(attribute("DimensionOrder"), 2, 3)) {
    int64_t size = CountIn(attribute(std::string("Size") + axis));
    if (axis == 'C') {
      size = std::max<int64_t>(size / channels, 1);  // SizeC counts those within a pixel too.
      stack.channels = size;
      stack.channel_step = stack.images;
    }
    stack.images = CappedProduct({&size, 1}, stack.images);
  }
  return stack;
}

// XML, with a Pixels element for each series. If they differ, no page's channel is known.
TiffDescription DescribeOme(absl::string_view text, int channels) {
  std::optional<TiffDescription> first;
  for (const absl::string_view element : absl::StrSplit(text, '<')) {
    if (!absl::StrContains(element, "DimensionOrder=")) continue;
    const TiffDescription series = DescribeOmeSeries(element, channels);
    if (series != first.value_or(series)) return {};
    first = series;
  }
  return *first;
}

absl::string_view DescriptionOf(TIFF* tiff) {
  return absl::NullSafeStringView(Tag<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION));
}

constexpr absl::string_view kTruncatedMark = "\"truncated\": true";

// JSON, such as {"shape": [4, 2, 6, 10], "axes": "TCYX", "truncated": true}, the slowest first.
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

bool IsMarkedTruncated(TIFF* tiff) {
  return absl::StrContains(DescriptionOf(tiff), kTruncatedMark);
}

TiffDescription DescribeStack(TIFF* tiff, int64_t samples, int channels) {
  const absl::string_view text = DescriptionOf(tiff);
  if (absl::StartsWith(text, "ImageJ=")) return DescribeImageJ(text);
  if (absl::StrContains(text, "DimensionOrder=")) return DescribeOme(text, channels);
  if (absl::StartsWith(text, "{\"shape\"") || absl::StrContains(text, kTruncatedMark)) {
    return DescribeTifffile(text, samples);
  }
  // MetaMorph's tag has an entry for each plane. libtiff counts those of any tag that it does not
  // know.
  constexpr uint32_t kMetaMorphPlanes = 33629;
  uint32_t planes = 0;
  if (void* entries = nullptr; TIFFFindField(tiff, kMetaMorphPlanes, TIFF_ANY) != nullptr) {
    TIFFGetField(tiff, kMetaMorphPlanes, &planes, &entries);
  }
  return {.images = planes, .may_share_directory = true};
}

}  // namespace reticle::formats
