#include "formats/images/decoding/calibration.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Values are converted in pieces of this many, so that each pass over them stays in a cache.
constexpr int64_t kPieceValues = 4096;

class CalibratedReader {
 public:
  CalibratedReader(Array stored, Calibration calibration, PixelType type, bool is_scaled,
                   bool is_mask)
      : stored_(std::move(stored)),
        calibration_(std::move(calibration)),
        type_(type),
        is_scaled_(is_scaled),
        is_mask_(is_mask) {}

  absl::Status Read(const Box& box, std::span<std::byte> values) {
    const int64_t count = CappedProduct(box.count);
    const StoredType type = stored_.values.type;
    raw_.resize(count * type.bytes);
    RETICLE_RETURN_IF_ERROR(stored_.read(box, raw_));
    is_absent_.assign(count, 0);
    for (const FindAbsent& find : calibration_.absent_places) {
      RETICLE_RETURN_IF_ERROR(find(box, is_absent_));
    }
    // The values of a run have one scaling.
    const std::vector<Scaling>& scalings = calibration_.scalings;
    const int axis = calibration_.axis;
    const int64_t run = scalings.size() == 1 ? count : StridesOf(box.count, 1)[axis];
    for (int64_t first = 0, size = 0; first < count; first += size) {
      size = std::min(kPieceValues, run - first % run);
      const int64_t index = box.start[axis] + first / run % box.count[axis];
      RETICLE_RETURN_IF_ERROR(WithPixelType(type_, [&]<typename T>(T /*pixel*/) {
        return Convert(&raw_[first * type.bytes], std::span(is_absent_).subspan(first, size),
                       scalings[index % scalings.size()],
                       reinterpret_cast<T*>(values.data()) + first);
      }));
    }
    return absl::OkStatus();
  }

 private:
  template <typename T>
  absl::Status Convert(std::byte* raw, std::span<uint8_t> is_absent, const Scaling& scaling,
                       T* pixels) const {
    const StoredType type = stored_.values.type;
    const auto count = static_cast<int32_t>(is_absent.size());
    calibration_.absent_values.Mark(raw, type, is_absent);
    const bool any = std::memchr(is_absent.data(), 1, count) != nullptr;
    if (any && is_mask_) {
      return Invalid("the file marks some pixels as absent, and a mask needs them all", kRawHint);
    }
    // Absent values are cleared first, since float64 may not hold a fill value exactly.
    for (int32_t i = 0; any && type.bytes >= 8 && i < count; ++i) {
      if (is_absent[i] != 0) std::memset(raw + int64_t{i} * type.bytes, 0, type.bytes);
    }
    const std::span piece(pixels, count);
    if (!ConvertToScene({raw, type, {1, count}}, type_, std::as_writable_bytes(piece)).ok()) {
      return InexactError();
    }
    for (int32_t i = 0; is_scaled_ && i < count; ++i)
      pixels[i] = static_cast<T>(scaling.Of(pixels[i]));
    for (int32_t i = 0; any && i < count; ++i) {
      if (is_absent[i] != 0) pixels[i] = std::numeric_limits<T>::quiet_NaN();
    }
    return absl::OkStatus();
  }

  const Array stored_;
  const Calibration calibration_;
  const PixelType type_;
  const bool is_scaled_;
  const bool is_mask_;
  std::vector<std::byte> raw_;
  std::vector<uint8_t> is_absent_;
};

bool IsScaled(const Calibration& calibration) {
  return std::ranges::count(calibration.scalings, Scaling{}) < std::ssize(calibration.scalings);
}

bool ChangesNothing(const Calibration& calibration, StoredType type) {
  return !IsScaled(calibration) && calibration.absent_places.empty() &&
         calibration.absent_values.AreNone(type);
}

}  // namespace

Array Calibrate(Array stored, Calibration calibration, const ImageRequest& request) {
  const bool is_scaled = IsScaled(calibration);
  // Maps often call the 0 of a mask "no data", which is just what opaque means.
  if (request.is_mask && !is_scaled) std::erase(calibration.absent_values.each, 0);
  const StoredType stored_type = stored.values.type;
  if (ChangesNothing(calibration, stored_type)) return stored;
  PixelType type = std::max(SceneTypeFor(stored_type), PixelType::kFloat32);
  // A mask has no NaN, so its values may stay integers.
  if (request.is_mask) type = SceneTypeFor(stored_type);
  if (is_scaled) type = PixelType::kFloat64;
  Array array = stored;
  array.values.type = StoredTypeOf(type);
  if (is_scaled) array.values.white.reset();
  const int64_t most_values = stored.max_bytes / stored_type.bytes;
  if (stored.max_bytes < INT64_MAX) array.max_bytes = CappedProduct(most_values, PixelBytes(type));
  array.locate = nullptr;
  array.read =
      std::bind_front(&CalibratedReader::Read,
                      std::make_shared<CalibratedReader>(std::move(stored), std::move(calibration),
                                                         type, is_scaled, request.is_mask));
  return array;
}

DecoderOr CalibrateFrames(std::unique_ptr<Decoder> stored, Calibration calibration,
                          const ImageRequest& request) {
  if (ChangesNothing(calibration, stored->layout().type)) return stored;
  return DecodeArray(Calibrate(ArrayOfFrames(std::move(stored)), std::move(calibration), request),
                     {.name = {.axes = "fyx"}});
}

absl::StatusOr<long double> ParseHeaderNumber(absl::string_view text, absl::string_view what) {
  // A double would round the ends of the 64-bit integers, which are usual fill values.
  if (int64_t whole = 0; absl::SimpleAtoi(text, &whole)) return static_cast<long double>(whole);
  if (uint64_t whole = 0; absl::SimpleAtoi(text, &whole)) return static_cast<long double>(whole);
  if (double number = 0; absl::SimpleAtod(text, &number)) return static_cast<long double>(number);
  return Invalid(what, " is ", Excerpt(text), ", not a number", kRawHint);
}

}  // namespace reticle::formats
