#include "formats/contact_sheet.h"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/summation.h"

namespace reticle::formats {
namespace {

constexpr int32_t kLongestSide = 4096;
constexpr int32_t kGutter = 4;
constexpr uint8_t kGutterGrey = 128;

Shape GridFor(int32_t count) {
  const auto across = static_cast<int32_t>(std::ceil(std::sqrt(count)));
  return {static_cast<int32_t>(CeilDiv(count, across)), across};
}

int32_t ShrinkFor(Shape reticle, Shape grid) {
  const auto along = [](int32_t side, int32_t cells) {
    return CeilDiv(side, std::max((kLongestSide + kGutter) / cells - kGutter, 1));
  };
  return static_cast<int32_t>(
      std::max(along(reticle.height, grid.height), along(reticle.width, grid.width)));
}

double Mean(std::span<const float> image, int64_t width, Rect rect) {
  double sum = 0;
  for (int64_t r = rect.top; r < rect.top + rect.height; ++r) {
    for (const float value : image.subspan(r * width + rect.left, rect.width)) sum += value;
  }
  return sum / static_cast<double>(rect.pixels());
}

}  // namespace

ContactSheet::ContactSheet(Shape reticle, int32_t count)
    : reticle_(reticle),
      grid_(GridFor(count)),
      shrink_(ShrinkFor(reticle, grid_)),
      cell_{static_cast<int32_t>(CeilDiv(reticle.height, shrink_)),
            static_cast<int32_t>(CeilDiv(reticle.width, shrink_))} {
  cells_.reserve(cell_.pixels() * count);
}

void ContactSheet::Add(std::span<const float> reticle) {
  for (int32_t top = 0; top < reticle_.height; top += shrink_) {
    for (int32_t left = 0; left < reticle_.width; left += shrink_) {
      const Rect rect = {top, left, std::min(shrink_, reticle_.height - top),
                         std::min(shrink_, reticle_.width - left)};
      const double mean = Mean(reticle, reticle_.width, rect);
      cells_.push_back(std::isfinite(mean) ? static_cast<float>(mean) : 0);
    }
  }
}

absl::StatusOr<std::string> ContactSheet::EncodePng() const {
  const double black = std::min(std::ranges::min(cells_), 0.0F);
  const double white = std::max(std::ranges::max(cells_), 1.0F);
  const Shape pitch = {cell_.height + kGutter, cell_.width + kGutter};
  const Shape sheet = {grid_.height * pitch.height - kGutter, grid_.width * pitch.width - kGutter};
  std::vector<uint8_t> greys(sheet.pixels(), kGutterGrey);
  for (int64_t i = 0; i < std::ssize(cells_); ++i) {
    const int64_t cell = i / cell_.pixels();
    const int64_t row = cell / grid_.width * pitch.height + i % cell_.pixels() / cell_.width;
    const int64_t column = cell % grid_.width * pitch.width + i % cell_.width;
    greys[row * sheet.width + column] = std::lround(255 * (cells_[i] - black) / (white - black));
  }

  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(sheet.width),
                     .height = static_cast<png_uint_32>(sheet.height),
                     .format = PNG_FORMAT_GRAY};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, greys.data(), 0, nullptr) == 0) {
    return absl::InternalError(absl::StrCat("cannot encode a PNG: ", image.message));
  }
  png.resize(size);
  return png;
}

}  // namespace reticle::formats
