#include "reticle/reticle_set.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/float_environment.h"
#include "core/limit_checks.h"
#include "core/set_hasher.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

std::vector<float> Rounded(std::span<const double> pixels) {
  const StandardFloatEnvironment environment;
  return {pixels.begin(), pixels.end()};
}

}  // namespace

absl::StatusOr<ReticleSet> ReticleSet::FromPixels(Shape shape, std::vector<float> pixels) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, 1, WidestLimits()));
  if (std::ssize(pixels) % shape.pixels() != 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        pixels.size(), " pixels are not a whole number of ", ToString(shape), " reticles"));
  }
  const auto count =
      static_cast<int32_t>(std::min<int64_t>(std::ssize(pixels) / shape.pixels(), INT32_MAX));
  return FromLoader(shape, count,
                    [all = std::make_shared<const std::vector<float>>(std::move(pixels))](
                        int32_t index, std::span<float> out) {
                      std::copy_n(all->data() + index * out.size(), out.size(), out.begin());
                      return absl::OkStatus();
                    });
}

absl::StatusOr<ReticleSet> ReticleSet::FromPixels(Shape shape, std::span<const double> pixels) {
  return FromPixels(shape, Rounded(pixels));
}

absl::StatusOr<ReticleSet> ReticleSet::FromLoader(Shape shape, int32_t count, Loader loader) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape, count, WidestLimits()));
  SetHasher hasher({shape, count});
  std::vector<float> pixels(shape.pixels());
  for (int32_t index = 0; index < count; ++index) {
    RETICLE_RETURN_IF_ERROR(loader(index, pixels));
    RETICLE_RETURN_IF_ERROR(hasher.Add(pixels));
  }
  return ReticleSet(shape, count, hasher.Finish(), std::move(loader));
}

absl::Status ReticleSetBuilder::Set(int32_t index, std::span<const float> pixels) {
  RETICLE_RETURN_IF_ERROR(CheckSetShape(shape_, count_, WidestLimits()));
  if (index < 0 || index >= count_) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no reticle ", index, "; the set has 0 to ", count_ - 1));
  }
  if (std::ssize(pixels) != shape_.pixels()) {
    return absl::InvalidArgumentError(
        absl::StrCat("reticle ", index, " has ", pixels.size(), " pixels, not ", ToString(shape_)));
  }
  reticles_.resize(count_);
  reticles_[index] = std::make_shared<const std::vector<float>>(pixels.begin(), pixels.end());
  return absl::OkStatus();
}

absl::Status ReticleSetBuilder::Set(int32_t index, std::span<const double> pixels) {
  return Set(index, Rounded(pixels));
}

absl::StatusOr<ReticleSet> ReticleSetBuilder::Build() const {
  const int64_t missing = std::ranges::find(reticles_, nullptr) - reticles_.begin();
  if (missing < count_) {
    return absl::FailedPreconditionError(absl::StrCat("reticle ", missing, " was never given"));
  }
  return ReticleSet::FromLoader(shape_, count_,
                                [reticles = reticles_](int32_t index, std::span<float> out) {
                                  std::ranges::copy(*reticles[index], out.begin());
                                  return absl::OkStatus();
                                });
}

}  // namespace reticle
