// Lists and validates the header-data units of a FITS file, and finds them by number or by name.
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"
#include "formats/images/decoding/container.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/fits/image.h"
#include "formats/input_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kCardBytes = 80;

bool ParseCardCount(absl::string_view value, uint64_t least, uint64_t greatest, uint64_t& count) {
  return absl::SimpleAtoi(value.substr(0, value.find('/')), &count) && count >= least &&
         count <= greatest;
}

// Checks the cards that must follow the first card of a table, which is at offset `at`.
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
      return Invalid("a FITS table's header is damaged at ", Excerpt(card));
    }
  }
  return absl::OkStatus();
}

// Checks the sizes of a tile-compressed image and of its tiles.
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
    if (!is_count) return Invalid("a compressed image's header is damaged at ", Excerpt(card));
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

// CFITSIO allocates whatever a damaged table or tile-compressed image asks for, and divides by its
// sizes, as soon as it moves to the extension. So each extension's header is validated first.
absl::Status ValidateFitsExtension(const InputFile& file, int64_t header_start) {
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

// A header-data unit (HDU).
struct FitsUnit {
  std::string name;  // The unit's EXTNAME, or empty.
  ArrayEntry entry;
};

absl::StatusOr<FitsUnit> DescribeUnit(fitsfile* fits, int type) {
  FitsUnit unit = {.entry = {.type = "table"}};
  std::array<char, FLEN_VALUE> name = {};
  if (int absent = 0; fits_read_key(fits, TSTRING, "EXTNAME", name.data(), nullptr, &absent) == 0) {
    unit.name = name.data();
  }
  fits_clear_errmsg();
  if (type != IMAGE_HDU) return unit;
  int code = 0;
  int count = 0;
  fits_get_img_dim(fits, &count, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  std::vector<LONGLONG> axes(count);
  if (count > 0) fits_get_img_sizell(fits, count, axes.data(), &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  unit.entry = {.sides = {axes.rbegin(), axes.rend()},
                .type = "no data",
                .is_image = count >= 2 && std::ranges::min(axes) > 0,
                .is_list = count >= 1 && std::ranges::min(axes) > 0};
  if (count > 0) unit.entry.type = FitsTypeName(fits).value_or("damaged");
  return unit;
}

class FitsUnits final : public Container {
 public:
  explicit FitsUnits(std::shared_ptr<FitsFile> file) : file_(std::move(file)) {
    listing_error_ = FindUnits();
  }

  std::optional<std::string> MainImage() const override {
    if (units_.front().entry.is_image) return units_.front().entry.name;
    const auto is_science = [](const FitsUnit& unit) {
      return unit.entry.is_image && absl::EqualsIgnoreCase(unit.name, "SCI");
    };
    if (std::ranges::count_if(units_, is_science) != 1) return std::nullopt;
    return std::ranges::find_if(units_, is_science)->entry.name;
  }

  // Damage later in the file is an error only if no image was found before it.
  absl::StatusOr<std::vector<ArrayEntry>> List() override {
    std::vector<ArrayEntry> entries;
    for (const FitsUnit& unit : units_) entries.push_back(unit.entry);
    if (std::ranges::none_of(entries, &ArrayEntry::is_image))
      RETICLE_RETURN_IF_ERROR(listing_error_);
    return entries;
  }

  DecoderOr Open(const std::string& name, const ImageRequest& request) override {
    size_t number = 0;
    if (!absl::SimpleAtoi(name, &number)) {
      const auto named = by_name_.find(absl::AsciiStrToUpper(name));
      number = named != by_name_.end() ? named->second : units_.size();
    }
    if (number >= units_.size())
      return listing_error_.ok() ? absl::NotFoundError(name) : listing_error_;
    const ArrayEntry& found = units_[number].entry;
    if (!(request.is_signal ? found.is_list : found.is_image)) {
      return Invalid("that is no image", request.is_signal ? "" : " of two or more axes", ": ",
                     Describe(found));
    }
    int code = 0;
    fits_movabs_hdu(file_->fits.get(), static_cast<int>(number + 1), nullptr, &code);
    RETICLE_RETURN_IF_ERROR(FitsStatus(code));
    return DecodeFitsImage(file_, found.sides, request);
  }

 private:
  absl::Status FindUnits() {
    fitsfile* fits = file_->fits.get();
    int code = 0;
    for (int type = IMAGE_HDU; code == 0; fits_movrel_hdu(fits, 1, &type, &code)) {
      RETICLE_ASSIGN_OR_RETURN(FitsUnit unit, DescribeUnit(fits, type));
      const size_t number = units_.size();
      if (number == 0) by_name_.emplace("PRIMARY", 0);
      // A name selects the first unit that has it. Any other unit is listed by its number.
      const bool name_picks = by_name_.emplace(absl::AsciiStrToUpper(unit.name), number).second &&
                              std::ranges::any_of(unit.name, absl::ascii_isalpha);
      unit.entry.name = name_picks ? unit.name : absl::StrCat(number);
      units_.push_back(std::move(unit));
      LONGLONG next = 0;
      fits_get_hduaddrll(fits, nullptr, nullptr, &next, &code);
      RETICLE_RETURN_IF_ERROR(ValidateFitsExtension(file_->input, next));
    }
    const absl::Status status = FitsStatus(code);
    return code == END_OF_FILE ? absl::OkStatus() : status;
  }

  const std::shared_ptr<FitsFile> file_;
  std::vector<FitsUnit> units_;
  std::map<std::string, size_t> by_name_;  // The names are in upper case.
  absl::Status listing_error_;             // Any damage that follows the last unit.
};

}  // namespace

ContainerOr OpenFits(InputFile&& file) {
  // Even fits_open_diskfile gives a meaning to a leading space or tilde.
  const std::filesystem::path path = std::filesystem::path(".") / file.path();
  fitsfile* opened = nullptr;
  int code = 0;
  fits_open_diskfile(&opened, path.c_str(), READONLY, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  return std::make_unique<FitsUnits>(
      std::make_shared<FitsFile>(FitsFile{std::move(file), {opened, {}}}));
}

}  // namespace reticle::formats
