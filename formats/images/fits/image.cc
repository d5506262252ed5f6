#include "formats/images/fits/image.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Returns CFITSIO's code for a type.
int DataType(StoredType type) {
  if (type.kind == StoredType::kFloat) return type.bytes == 4 ? TFLOAT : TDOUBLE;
  constexpr int kSigned[] = {TSBYTE, TSHORT, TINT, TLONGLONG};
  constexpr int kUnsigned[] = {TBYTE, TUSHORT, TUINT, TULONGLONG};
  const int width = std::countr_zero(static_cast<unsigned>(type.bytes));
  return type.kind == StoredType::kSigned ? kSigned[width] : kUnsigned[width];
}

// How an image's values are stored, which decides how they are read.
struct FitsStorage {
  int stored_bytes = 0;
  bool is_tiled = false;
  bool blanks = false;  // Whether some stored value stands for NaN.
  bool rounds = false;  // Whether 64-bit integers are read as float64.
};

class FitsValues {
 public:
  FitsValues(std::shared_ptr<FitsFile> file, StoredType type, FitsStorage storage)
      : file_(std::move(file)), type_(type), storage_(storage) {}

  absl::Status ReadRun(int64_t offset, std::span<std::byte> values) {
    int any_blank = 0;
    int code = 0;
    fits_read_img(file_->fits.get(), DataType(type_), 1 + offset / type_.bytes,
                  std::ssize(values) / type_.bytes, Blank(), values.data(), &any_blank, &code);
    RETICLE_RETURN_IF_ERROR(FitsStatus(code));
    return CheckExact(values);
  }

  absl::Status ReadTiles(const Box& box, std::span<std::byte> values) {
    // CFITSIO counts the corners from 1, and takes the fastest axis first.
    std::vector<long> first;
    std::vector<long> last;
    for (size_t axis = box.start.size(); axis-- > 0;) {
      first.push_back(box.start[axis] + 1);
      last.push_back(box.start[axis] + box.count[axis]);
    }
    std::vector<long> steps(first.size(), 1);
    int any_blank = 0;
    int code = 0;
    fits_read_subset(file_->fits.get(), DataType(type_), first.data(), last.data(), steps.data(),
                     Blank(), values.data(), &any_blank, &code);
    if (FitsStatus(code).ok()) return CheckExact(values);
    return Invalid(
        "its tiles are damaged, or of a kind that CFITSIO cannot unpack, such as 64-bit ",
        "integers: save it with no compression");
  }

 private:
  // A value for blanks is passed only if the file has them, because with one CFITSIO also replaces
  // infinities and denormals.
  void* Blank() {
    if (!storage_.blanks) return nullptr;
    return type_.bytes == 4 ? static_cast<void*>(&nan32_) : &nan64_;
  }

  absl::Status CheckExact(std::span<const std::byte> values) const {
    const std::span wide(reinterpret_cast<const double*>(values.data()),
                         storage_.rounds ? values.size() / 8 : 0);
    if (std::ranges::none_of(wide, [](double value) { return std::abs(value) >= 0x1p53; })) {
      return absl::OkStatus();
    }
    return InexactError();
  }

  const std::shared_ptr<FitsFile> file_;
  const StoredType type_;
  const FitsStorage storage_;
  float nan32_ = std::numeric_limits<float>::quiet_NaN();
  double nan64_ = std::numeric_limits<double>::quiet_NaN();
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

// Fills in the layout's type from the current header.
absl::StatusOr<FitsStorage> ChooseType(fitsfile* fits, Layout& layout, bool is_raw = false) {
  int code = 0;
  int bitpix = 0;
  fits_get_img_type(fits, &bitpix, &code);
  const bool is_tiled = fits_is_compressed_image(fits, &code) != 0;
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  const auto stated = [&](const char* name) -> absl::StatusOr<std::optional<double>> {
    if (is_raw) return std::nullopt;
    return ReadKeyword(fits, name);
  };
  RETICLE_ASSIGN_OR_RETURN(const auto bscale, stated("BSCALE"));
  RETICLE_ASSIGN_OR_RETURN(const auto bzero, stated("BZERO"));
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
  FitsStorage storage = {.stored_bytes = bits / 8,
                         .is_tiled = is_tiled,
                         .blanks = is_tiled && (bitpix < 0 || !is_raw) && TilesHaveBlanks(fits)};
  layout.type_name = TypeName(stored.kind, bits);
  layout.type = stored;
  if (bitpix > 0) {
    RETICLE_ASSIGN_OR_RETURN(const auto blank, stated("BLANK"));
    storage.blanks = storage.blanks || blank.has_value();
    storage.rounds = storage.blanks && !scaled && bits == 64;
    if (storage.blanks) layout.type = {StoredType::kFloat, bits <= 16 ? 4 : 8};
  }
  if (scaled) layout.type = {StoredType::kFloat, 8};
  return storage;
}

absl::StatusOr<Sides> TileOf(fitsfile* fits, const Sides& sides) {
  Sides tile(sides.size(), 1);
  tile.back() = sides.back();
  for (size_t i = 0; i < sides.size(); ++i) {
    const std::string key = absl::StrCat("ZTILE", sides.size() - i);
    RETICLE_ASSIGN_OR_RETURN(const std::optional<double> length, ReadKeyword(fits, key.c_str()));
    if (length)
      tile[i] = static_cast<int64_t>(std::clamp(*length, 1.0, static_cast<double>(sides[i])));
  }
  return tile;
}

}  // namespace

void FitsFile::Close::operator()(fitsfile* fits) const {
  int code = 0;
  fits_close_file(fits, &code);
}

absl::Status FitsStatus(int code) {
  if (code == 0) return absl::OkStatus();
  std::array<char, FLEN_STATUS> text = {};
  fits_get_errstatus(code, text.data());
  fits_clear_errmsg();
  return Invalid("the FITS file is truncated or damaged: ", text.data());
}

absl::StatusOr<std::string> FitsTypeName(fitsfile* fits) {
  Layout layout;
  RETICLE_RETURN_IF_ERROR(ChooseType(fits, layout).status());
  return layout.type_name;
}

DecoderOr DecodeFitsImage(const std::shared_ptr<FitsFile>& file, Sides sides,
                          const ImageRequest& request) {
  fitsfile* fits = file->fits.get();
  const int64_t size = file->input.size();
  int code = 0;
  LONGLONG start = 0;
  LONGLONG end = 0;
  fits_get_hduaddrll(fits, nullptr, &start, &end, &code);
  if (request.name.is_raw()) fits_set_bscale(fits, 1, 0, &code);
  RETICLE_RETURN_IF_ERROR(FitsStatus(code));
  Layout layout;
  RETICLE_ASSIGN_OR_RETURN(const FitsStorage storage,
                           ChooseType(fits, layout, request.name.is_raw()));

  const auto values = std::make_shared<FitsValues>(file, layout.type, storage);
  Array array = FlatArray(std::move(sides), layout.type, /*big_endian=*/false,
                          std::bind_front(&FitsValues::ReadRun, values));
  array.values = layout;
  // Radio images have axes of length 1 for frequency and polarization, which are not frames.
  array.keeps_single_axes = false;
  array.max_bytes = std::max<int64_t>(size - start, 0) / storage.stored_bytes * layout.type.bytes;
  if (storage.is_tiled) {
    RETICLE_ASSIGN_OR_RETURN(array.chunk, TileOf(fits, array.sides));
    array.read = std::bind_front(&FitsValues::ReadTiles, values);
    array.max_bytes = CappedProduct(size, kBestRatio * layout.type.bytes);
  }
  DecoderOr decoder = DecodeArray(std::move(array), request);
  if (!decoder.ok() || end <= size) return decoder;
  return Invalid("the file is truncated: FITS pads its data to a multiple of 2880 bytes");
}

}  // namespace reticle::formats
