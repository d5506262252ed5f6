#include "formats/images/fits/screen.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kCardBytes = 80;

bool ParseCardCount(absl::string_view value, uint64_t least, uint64_t greatest, uint64_t& count) {
  return absl::SimpleAtoi(value.substr(0, value.find('/')), &count) && count >= least &&
         count <= greatest;
}

// The cards that must follow a table's first.
absl::Status CheckTableSizes(const InputFile& file, int64_t at) {
  constexpr uint64_t kLarge = uint64_t{1} << 48;
  constexpr std::pair<const char*, uint64_t> kCards[] = {
      {"BITPIX  =", 8},      {"NAXIS   =", 2}, {"NAXIS1  =", kLarge}, {"NAXIS2  =", kLarge},
      {"PCOUNT  =", kLarge}, {"GCOUNT  =", 1}, {"TFIELDS =", 999}};
  for (const auto& [start, greatest] : kCards) {
    at += kCardBytes;
    RETICLE_ASSIGN_OR_RETURN(const std::string card, file.ReadUpTo(at, kCardBytes));
    absl::string_view text = card;
    if (uint64_t count = 0;
        !absl::ConsumePrefix(&text, start) || !ParseCardCount(text, 0, greatest, count)) {
      return Invalid("a FITS table's header is damaged at ", Quoted(card));
    }
  }
  return absl::OkStatus();
}

// The sizes of a tile-compressed image and of its tiles.
class TileSizes {
 public:
  absl::Status Take(absl::string_view card) {
    const std::string key = absl::AsciiStrToUpper(card.substr(0, 8));
    const absl::string_view value = absl::ClippedSubstr(card, 9);
    if (key.starts_with("ZCMPTYPE")) is_rice_ = absl::StrContains(value, "RICE");
    uint64_t count = 0;
    const bool is_count = ParseCardCount(value, 1, INT32_MAX, count);
    if (key.starts_with("ZVAL1 ") && !is_count) has_block_size_ = false;
    if (!key.starts_with("ZNAXIS") && !key.starts_with("ZTILE")) return absl::OkStatus();
    if (!is_count) return Invalid("a compressed image's header is damaged at ", Quoted(card));
    if (key.starts_with("ZTILE")) tile_.push_back(static_cast<int64_t>(count));
    return absl::OkStatus();
  }

  absl::Status Check(const InputFile& file) const {
    if (is_rice_ && !has_block_size_) return Invalid("a compressed image's block size is damaged");
    return CheckCompression(file, CappedProduct(tile_), kBestRatio);
  }

 private:
  bool is_rice_ = false;
  bool has_block_size_ = true;
  std::vector<int64_t> tile_;
};

}  // namespace

absl::Status ScreenFitsExtension(const InputFile& file, int64_t header_start) {
  if (header_start < 0) return Invalid("the FITS header is damaged: its data has no valid size");
  TileSizes tiles;
  absl::Status tile_error;  // A table that holds no image may use those keys as it likes.
  bool is_compressed = false;
  for (int64_t at = header_start;; at += kCardBytes) {
    RETICLE_ASSIGN_OR_RETURN(const std::string card, file.ReadUpTo(at, kCardBytes));
    const bool is_blank = card.find_first_not_of('\0') == std::string::npos;
    if (is_blank || card.starts_with("END     ")) break;
    if (at == header_start && card.find("TABLE") < card.find('/')) {
      RETICLE_RETURN_IF_ERROR(CheckTableSizes(file, at));
    }
    is_compressed = is_compressed || absl::StartsWithIgnoreCase(card, "ZIMAGE");
    tile_error.Update(tiles.Take(card));
  }
  if (!is_compressed) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(tile_error);
  return tiles.Check(file);
}

}  // namespace reticle::formats
