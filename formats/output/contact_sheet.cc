#include "formats/output/contact_sheet.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/numerics/summation.h"
#include "formats/output/png_encoder.h"

namespace reticle::formats {
namespace {

constexpr int32_t kLongestSide = 4096;
constexpr int32_t kGutter = 4;
constexpr uint8_t kGutterGrey = 128;

Shape GridFor(int32_t count) {
  const auto across = static_cast<int32_t>(std::ceil(std::sqrt(count)));
  return {static_cast<int32_t>(CeilDiv(count, across)), across};
}

int32_t ShrinkFor(Shape image, Shape grid) {
  const auto along = [](int32_t side, int32_t cells) {
    return CeilDiv(side, std::max((kLongestSide + kGutter) / cells - kGutter, 1));
  };
  return static_cast<int32_t>(
      std::max(along(image.height, grid.height), along(image.width, grid.width)));
}

// Returns the mean of the finite pixels in `rect`, or NaN if there are none.
float FiniteMean(std::span<const double> image, int64_t width, Rect rect) {
  constexpr double kGreatest = std::numeric_limits<float>::max();
  double sum = 0;
  double count = 0;
  for (int64_t r = rect.top; r < rect.top + rect.height; ++r) {
    for (const double value : image.subspan(r * width + rect.left, rect.width)) {
      if (!std::isfinite(value)) continue;
      sum += std::clamp(value, -kGreatest, kGreatest);
      ++count;
    }
  }
  return count == 0 ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(sum / count);
}

}  // namespace

ContactSheet::ContactSheet(ImageKind kind, Shape image, int32_t count)
    : kind_(kind),
      image_(image),
      grid_(GridFor(count)),
      shrink_(ShrinkFor(image, grid_)),
      cell_{static_cast<int32_t>(CeilDiv(image.height, shrink_)),
            static_cast<int32_t>(CeilDiv(image.width, shrink_))} {
  cells_.reserve(cell_.pixels() * count);
}

void ContactSheet::Add(std::span<const double> image) {
  for (int32_t top = 0; top < image_.height; top += shrink_) {
    for (int32_t left = 0; left < image_.width; left += shrink_) {
      const Rect rect = {top, left, std::min(shrink_, image_.height - top),
                         std::min(shrink_, image_.width - left)};
      cells_.push_back(FiniteMean(image, image_.width, rect));
    }
  }
}

GreyScale ContactSheet::Scale() const {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (const double value : cells_) {
    if (std::isnan(value)) continue;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  if (kind_ == ImageKind::kScenes && least < greatest) return {least, greatest};
  least = std::min(least, 0.0);
  greatest = std::max(greatest, kind_ == ImageKind::kReticles ? 1.0 : 0.0);
  return least < greatest ? GreyScale{least, greatest} : GreyScale{};
}

absl::StatusOr<std::string> ContactSheet::EncodePng() const {
  const auto [black, white] = Scale();
  const Shape pitch = {cell_.height + kGutter, cell_.width + kGutter};
  const Shape sheet = {grid_.height * pitch.height - kGutter, grid_.width * pitch.width - kGutter};
  std::vector<uint8_t> greys(sheet.pixels(), kGutterGrey);
  for (int64_t i = 0; i < std::ssize(cells_); ++i) {
    const int64_t cell = i / cell_.pixels();
    const int64_t row = cell / grid_.width * pitch.height + i % cell_.pixels() / cell_.width;
    const int64_t column = cell % grid_.width * pitch.width + i % cell_.width;
    const double value = std::isnan(cells_[i]) ? black : cells_[i];
    greys[row * sheet.width + column] = std::lround(255 * (value - black) / (white - black));
  }

  return formats::EncodePng(sheet, greys);
}

}  // namespace reticle::formats
