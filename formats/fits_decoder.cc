#include <fitsio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "formats/decoder.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

struct CloseFits {
  void operator()(fitsfile* fits) const {
    int code = 0;
    fits_close_file(fits, &code);
  }
};
using FitsFile = std::unique_ptr<fitsfile, CloseFits>;

absl::Status FitsStatus(int code) {
  if (code == 0) return absl::OkStatus();
  std::array<char, FLEN_STATUS> text = {};
  fits_get_errstatus(code, text.data());
  fits_clear_errmsg();
  return Invalid("the FITS file is truncated or damaged: ", text.data());
}

// CFITSIO's name for a type.
int DataType(StoredType type) {
  if (type.kind == StoredType::kFloat) return type.bytes == 4 ? TFLOAT : TDOUBLE;
  constexpr int kSigned[] = {TSBYTE, TSHORT, TINT, TLONGLONG};
  constexpr int kUnsigned[] = {TBYTE, TUSHORT, TUINT, TULONGLONG};
  const int width = std::countr_zero(static_cast<unsigned>(type.bytes));
  return type.kind == StoredType::kSigned ? kSigned[width] : kUnsigned[width];
}

// How values are to be read.
struct Reading {
  bool blanks = false;  // Some stored value stands for NaN.
  bool rounds = false;  // 64-bit integers are read as float64.
};

class FitsDecoder final : public Decoder {
 public:
  FitsDecoder(Layout layout, FitsFile fits, Reading reading)
      : Decoder(std::move(layout)), fits_(std::move(fits)), reading_(reading) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    float nan32 = std::numeric_limits<float>::quiet_NaN();
    double nan64 = std::numeric_limits<double>::quiet_NaN();
    // A value for blanks is passed only if the file has them, because with one CFITSIO also
    // replaces infinities and denormals.
    void* blank = nullptr;
    if (reading_.blanks) blank = layout().type.bytes == 4 ? static_cast<void*>(&nan32) : &nan64;
    const int64_t pixels = layout().shape.pixels();
    int any_blank = 0;
    int code = 0;
    fits_read_img(fits_.get(), DataType(layout().type), 1 + frame * pixels, pixels, blank,
                  values.data(), &any_blank, &code);
    RETICLE_RETURN_IF_ERROR(FitsStatus(code));
    if (reading_.rounds &&
        std::ranges::any_of(std::span(reinterpret_cast<const double*>(values.data()), pixels),
                            [](double value) { return std::abs(value) >= 0x1p53; })) {
      return Invalid("float64 cannot hold every value exactly: if rounding will do, save the ",
                     "image as float64");
    }
    return absl::OkStatus();
  }

 private:
  FitsFile fits_;
  Reading reading_;
};

constexpr int64_t kCardBytes = 80;

// The cards that must follow a table's first.
absl::Status CheckTableSizes(const InputFile& file, int64_t at) {
  constexpr uint64_t kLarge = uint64_t{1} << 48;
  constexpr std::pair<const char*, uint64_t> kCards[] = {
      {"BITPIX  =", 8},      {"NAXIS   =", 2}, {"NAXIS1  =", kLarge}, {"NAXIS2  =", kLarge},
      {"PCOUNT  =", kLarge}, {"GCOUNT  =", 1}, {"TFIELDS =", 999}};
  for (const auto& [start, greatest] : kCards) {
    at += kCardBytes;
    RETICLE_ASSIGN_OR_RETURN(const std::string card, file.ReadUpTo(at, kCardBytes));
    absl::string_view text = absl::ClippedSubstr(card, 0, card.find('/'));
    uint64_t value = 0;
    if (!absl::ConsumePrefix(&text, start) || !absl::SimpleAtoi(text, &value) || value > greatest) {
      return Invalid("a FITS table's header is damaged at ", Quoted(card));
    }
  }
  return absl::OkStatus();
}

// CFITSIO allocates whatever a damaged table or tile-compressed image asks for, some of it as soon
// as it moves there. So each extension is looked at first.
absl::Status ScreenExtension(const InputFile& file, int64_t header_start) {
  if (header_start < 0) return Invalid("the FITS header is damaged: its data has no valid size");
  for (int64_t at = header_start;; at += kCardBytes) {
    RETICLE_ASSIGN_OR_RETURN(const std::string card, file.ReadUpTo(at, kCardBytes));
    if (card.empty() || card.starts_with("END     ")) return absl::OkStatus();
    if (at == header_start && card.find("TABLE") < card.find('/')) {
      RETICLE_RETURN_IF_ERROR(CheckTableSizes(file, at));
    }
    if (card.starts_with("ZIMAGE")) {
      return Invalid("the image is tile-compressed: funpack it first");
    }
  }
}

// Moves to the first header with an image, and gives its axes, the width first.
absl::StatusOr<std::vector<LONGLONG>> FindImage(fitsfile* fits, const InputFile& file) {
  int code = 0;
  for (int type = IMAGE_HDU; code == 0; fits_movrel_hdu(fits, 1, &type, &code)) {
    int count = 0;
    if (type == IMAGE_HDU) fits_get_img_dim(fits, &count, &code);
    if (code == 0 && count >= 2) {
      std::vector<LONGLONG> axes(count);
      fits_get_img_sizell(fits, count, axes.data(), &code);
      if (code == 0 && std::ranges::min(axes) > 0) return axes;
    }
    LONGLONG next = 0;
    fits_get_hduaddrll(fits, nullptr, nullptr, &next, &code);
    RETICLE_RETURN_IF_ERROR(ScreenExtension(file, next));
  }
  if (code != END_OF_FILE) return FitsStatus(code);
  fits_clear_errmsg();
  return Invalid("the FITS file has no image of two or more axes");
}

absl::StatusOr<std::optional<double>> ReadKeyword(fitsfile* fits, const char* name) {
  double value = 0;
  int code = 0;
  fits_read_key(fits, TDOUBLE, name, &value, nullptr, &code);
  if (code == 0) return value;
  fits_clear_errmsg();
  if (code == KEY_NO_EXIST) return std::nullopt;
  return Invalid("the FITS keyword ", name, " is not a number");
}

// Fills in the layout's type.
absl::StatusOr<Reading> ChooseType(fitsfile* fits, int bitpix, Layout& layout) {
  RETICLE_ASSIGN_OR_RETURN(const auto bscale, ReadKeyword(fits, "BSCALE"));
  RETICLE_ASSIGN_OR_RETURN(const auto bzero, ReadKeyword(fits, "BZERO"));
  const int bits = std::abs(bitpix);
  StoredType stored = {bitpix == 8 ? StoredType::kUnsigned : StoredType::kSigned, bits / 8};
  if (bitpix < 0) stored.kind = StoredType::kFloat;
  if (bits % 8 != 0 || !IsSupported(stored) || bitpix == -16 || bits > 64) {
    return Invalid("BITPIX cannot be ", bitpix);
  }

  bool scaled = bscale.value_or(1) != 1 || bzero.value_or(0) != 0;
  // An offset of half the range is how FITS stores the other signedness.
  if (bitpix > 0 && bscale.value_or(1) == 1 && bzero == std::ldexp(bits == 8 ? -1 : 1, bits - 1)) {
    stored.kind = bits == 8 ? StoredType::kSigned : StoredType::kUnsigned;
    scaled = false;
  }
  Reading reading;
  if (bitpix > 0) {
    RETICLE_ASSIGN_OR_RETURN(const auto blank, ReadKeyword(fits, "BLANK"));
    reading.blanks = blank.has_value();
    reading.rounds = reading.blanks && !scaled && bits == 64;
  }
  layout.type_name = TypeName(stored.kind, bits);
  layout.type = stored;
  if (reading.blanks) layout.type = {StoredType::kFloat, bits <= 16 ? 4 : 8};
  if (scaled) layout.type = {StoredType::kFloat, 8};
  return reading;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): every format opens the same way.
DecoderOr OpenFits(InputFile file) {
  // Even the disk-file call gives a meaning to a leading space or tilde.
  const std::filesystem::path path = std::filesystem::path(".") / file.path();
  fitsfile* opened = nullptr;
  int code = 0;
  fits_open_diskfile(&opened, path.c_str(), READONLY, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  FitsFile fits(opened);

  RETICLE_ASSIGN_OR_RETURN(const std::vector<LONGLONG> axes, FindImage(fits.get(), file));
  Layout layout;
  RETICLE_ASSIGN_OR_RETURN(layout.shape, CheckedShape(axes[1], axes[0]));
  for (const LONGLONG length : std::span(axes).subspan(2)) {
    if (length > 1 && layout.frames > 1) {
      return Invalid("the image has more than three axes: save it as a cube of frames");
    }
    layout.frames *= length;
  }

  int bitpix = 0;
  LONGLONG data_start = 0;
  LONGLONG data_end = 0;
  fits_get_img_type(fits.get(), &bitpix, &code);
  fits_get_hduaddrll(fits.get(), nullptr, &data_start, &data_end, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  RETICLE_ASSIGN_OR_RETURN(const Reading reading, ChooseType(fits.get(), bitpix, layout));
  const int64_t stored_bytes = layout.shape.pixels() * (std::abs(bitpix) / 8);
  RETICLE_RETURN_IF_ERROR(file.CheckHolds(data_start, layout.frames, stored_bytes));
  if (data_end > file.size()) {
    return Invalid("the file is truncated: FITS pads its data to a multiple of 2880 bytes");
  }
  return std::make_unique<FitsDecoder>(std::move(layout), std::move(fits), reading);
}

}  // namespace reticle::formats
