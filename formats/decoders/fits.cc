#include <fitsio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "formats/decoders/container.h"
#include "formats/decoders/fits_screen.h"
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

struct FitsFile {
  InputFile input;
  std::unique_ptr<fitsfile, CloseFits> fits;
};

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
  bool blanks = false;               // Some stored value stands for NaN.
  bool rounds = false;               // 64-bit integers are read as float64.
  std::vector<int64_t> tiled_sides;  // Of a tile-compressed image, the width last.
};

class FitsDecoder final : public Decoder {
 public:
  FitsDecoder(Layout layout, std::shared_ptr<FitsFile> file, Reading reading)
      : Decoder(std::move(layout)), file_(std::move(file)), reading_(std::move(reading)) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    float nan32 = std::numeric_limits<float>::quiet_NaN();
    double nan64 = std::numeric_limits<double>::quiet_NaN();
    // A value for blanks is passed only if the file has them, because with one CFITSIO also
    // replaces infinities and denormals.
    void* blank = nullptr;
    if (reading_.blanks) blank = layout().type.bytes == 4 ? static_cast<void*>(&nan32) : &nan64;
    const int64_t pixels = layout().shape.pixels();
    RETICLE_RETURN_IF_ERROR(ReadFrame(frame, blank, values.data()));
    if (reading_.rounds &&
        std::ranges::any_of(std::span(reinterpret_cast<const double*>(values.data()), pixels),
                            [](double value) { return std::abs(value) >= 0x1p53; })) {
      return Invalid("float64 cannot hold every value exactly: if rounding will do, save the ",
                     "image as float64");
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadFrame(int64_t frame, void* blank, void* values) const {
    fitsfile* fits = file_->fits.get();
    const int type = DataType(layout().type);
    int any_blank = 0;
    int code = 0;
    if (reading_.tiled_sides.empty()) {
      const int64_t pixels = layout().shape.pixels();
      fits_read_img(fits, type, 1 + frame * pixels, pixels, blank, values, &any_blank, &code);
      return FitsStatus(code);
    }
    // That call would unpack no more than three axes. These corners count from 1, the width first.
    std::vector<long> last(reading_.tiled_sides.rbegin(), reading_.tiled_sides.rend());
    std::vector<long> first(last.size(), 1);
    std::vector<long> steps = first;
    for (size_t axis = 2; axis < last.size(); ++axis) {
      first[axis] = frame % last[axis] + 1;
      frame /= std::exchange(last[axis], first[axis]);
    }
    fits_read_subset(fits, type, first.data(), last.data(), steps.data(), blank, values, &any_blank,
                     &code);
    return FitsStatus(code);
  }

  std::shared_ptr<FitsFile> file_;
  Reading reading_;
};

absl::StatusOr<std::optional<double>> ReadKeyword(fitsfile* fits, const char* name) {
  double value = 0;
  int code = 0;
  fits_read_key(fits, TDOUBLE, name, &value, nullptr, &code);
  if (code == 0) return value;
  fits_clear_errmsg();
  if (code == KEY_NO_EXIST) return std::nullopt;
  return Invalid("the FITS keyword ", name, " is not a number");
}

// Whether tiles have a value for undefined pixels, as quantized floats do for NaN.
bool TilesHaveBlanks(fitsfile* fits) {
  std::string name = "ZBLANK";
  int column = 0;
  int code = 0;
  fits_get_colnum(fits, CASEINSEN, name.data(), &column, &code);
  fits_clear_errmsg();
  return code == 0 || ReadKeyword(fits, "ZBLANK").value_or(std::nullopt).has_value();
}

// Fills in the layout's type.
absl::StatusOr<Reading> ChooseType(fitsfile* fits, int bitpix, bool is_tiled, Layout& layout) {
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
  Reading reading = {.blanks = is_tiled && TilesHaveBlanks(fits)};
  layout.type_name = TypeName(stored.kind, bits);
  layout.type = stored;
  if (bitpix > 0) {
    RETICLE_ASSIGN_OR_RETURN(const auto blank, ReadKeyword(fits, "BLANK"));
    reading.blanks = reading.blanks || blank.has_value();
    reading.rounds = reading.blanks && !scaled && bits == 64;
    if (reading.blanks) layout.type = {StoredType::kFloat, bits <= 16 ? 4 : 8};
  }
  if (scaled) layout.type = {StoredType::kFloat, 8};
  return reading;
}

// A header and its data.
struct FitsUnit {
  std::string name;  // Its EXTNAME, if it has one.
  Part part;
};

absl::StatusOr<FitsUnit> DescribeUnit(fitsfile* fits, int type) {
  FitsUnit unit = {.part = {.type = "table"}};
  std::array<char, FLEN_VALUE> name = {};
  if (int absent = 0; fits_read_key(fits, TSTRING, "EXTNAME", name.data(), nullptr, &absent) == 0) {
    unit.name = name.data();
  }
  fits_clear_errmsg();
  if (type != IMAGE_HDU) return unit;
  int code = 0;
  int count = 0;
  int bitpix = 0;
  fits_get_img_dim(fits, &count, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  std::vector<LONGLONG> axes(count);
  if (count > 0) fits_get_img_sizell(fits, count, axes.data(), &code);
  fits_get_img_type(fits, &bitpix, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  unit.part = {.sides = {axes.rbegin(), axes.rend()},
               .type = "no data",
               .is_image = count >= 2 && std::ranges::min(axes) > 0};
  if (Layout layout; count > 0) {
    const bool is_known = ChooseType(fits, bitpix, /*is_tiled=*/false, layout).ok();
    unit.part.type = is_known ? layout.type_name : "damaged";
  }
  return unit;
}

class FitsUnits final : public Container {
 public:
  explicit FitsUnits(std::shared_ptr<FitsFile> file) : file_(std::move(file)) {
    damage_ = FindUnits();
  }

  bool DefaultsToFirst() const override { return true; }

  // Damage matters only if it may hide what is wanted.
  absl::StatusOr<std::vector<Part>> List() override {
    std::vector<Part> parts;
    for (const FitsUnit& unit : units_) parts.push_back(unit.part);
    if (std::ranges::none_of(parts, &Part::is_image)) RETICLE_RETURN_IF_ERROR(damage_);
    return parts;
  }

  DecoderOr Open(const std::string& part, const Request& /*request*/) override {
    size_t number = 0;
    if (!absl::SimpleAtoi(part, &number)) {
      const auto named = by_name_.find(absl::AsciiStrToUpper(part));
      number = named != by_name_.end() ? named->second : units_.size();
    }
    if (number >= units_.size()) return damage_.ok() ? absl::NotFoundError(part) : damage_;
    const Part& found = units_[number].part;
    if (!found.is_image) return Invalid("that is no image of two or more axes: ", Describe(found));
    int code = 0;
    fits_movabs_hdu(file_->fits.get(), static_cast<int>(number + 1), nullptr, &code);
    RETICLE_RETURN_IF_ERROR(FitsStatus(code));
    return OpenCurrent(found.sides);
  }

 private:
  absl::Status FindUnits() {
    fitsfile* fits = file_->fits.get();
    int code = 0;
    for (int type = IMAGE_HDU; code == 0; fits_movrel_hdu(fits, 1, &type, &code)) {
      RETICLE_ASSIGN_OR_RETURN(FitsUnit unit, DescribeUnit(fits, type));
      const size_t number = units_.size();
      if (number == 0) by_name_.emplace("PRIMARY", 0);
      // A name picks the first that has it.
      const bool name_picks = by_name_.emplace(absl::AsciiStrToUpper(unit.name), number).second &&
                              std::ranges::any_of(unit.name, absl::ascii_isalpha);
      unit.part.name = name_picks ? unit.name : absl::StrCat(number);
      units_.push_back(std::move(unit));
      LONGLONG next = 0;
      fits_get_hduaddrll(fits, nullptr, nullptr, &next, &code);
      RETICLE_RETURN_IF_ERROR(ScreenFitsExtension(file_->input, next));
    }
    const absl::Status status = FitsStatus(code);
    return code == END_OF_FILE ? absl::OkStatus() : status;
  }

  DecoderOr OpenCurrent(const std::vector<int64_t>& sides) const {
    Layout layout;
    RETICLE_ASSIGN_OR_RETURN(layout.shape, CheckedShape(sides[sides.size() - 2], sides.back()));
    // Radio images have axes of length 1 for frequency and polarization, which are not frames.
    layout.leading_axes.assign(sides.begin(), sides.end() - 2);
    std::erase(layout.leading_axes, 1);
    layout.frames = CappedProduct(layout.leading_axes);

    fitsfile* fits = file_->fits.get();
    const InputFile& input = file_->input;
    int code = 0;
    int bitpix = 0;
    LONGLONG data_start = 0;
    LONGLONG data_end = 0;
    fits_get_img_type(fits, &bitpix, &code);
    fits_get_hduaddrll(fits, nullptr, &data_start, &data_end, &code);
    const bool is_tiled = fits_is_compressed_image(fits, &code) != 0;
    RETICLE_RETURN_IF_ERROR(FitsStatus(code));
    RETICLE_ASSIGN_OR_RETURN(Reading reading, ChooseType(fits, bitpix, is_tiled, layout));
    if (is_tiled) reading.tiled_sides = sides;
    RETICLE_RETURN_IF_ERROR(is_tiled
                                ? CheckCompression(input, CappedProduct(sides), kBestRatio)
                                : input.CheckHolds(data_start, layout.frames,
                                                   layout.shape.pixels() * (std::abs(bitpix) / 8)));
    if (data_end > input.size()) {
      return Invalid("the file is truncated: FITS pads its data to a multiple of 2880 bytes");
    }
    return std::make_unique<FitsDecoder>(std::move(layout), file_, std::move(reading));
  }

  const std::shared_ptr<FitsFile> file_;
  std::vector<FitsUnit> units_;
  std::map<std::string, size_t> by_name_;  // In upper case.
  absl::Status damage_;                    // What follows the last unit, if not the end.
};

}  // namespace

ContainerOr OpenFits(InputFile file) {
  // Even the disk-file call gives a meaning to a leading space or tilde.
  const std::filesystem::path path = std::filesystem::path(".") / file.path();
  fitsfile* opened = nullptr;
  int code = 0;
  fits_open_diskfile(&opened, path.c_str(), READONLY, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  return std::make_unique<FitsUnits>(
      std::make_shared<FitsFile>(FitsFile{std::move(file), {opened, CloseFits{}}}));
}

}  // namespace reticle::formats
