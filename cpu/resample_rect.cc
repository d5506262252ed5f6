// Resamples a template in runs of pixels that are long enough to vectorise.
#include "cpu/resample_rect.h"

#include <cstring>

#include "cpu/highway_targets.h"

// Highway compiles this file once for each instruction set. The arithmetic is shared with the GPU,
// so it is the compiler that vectorises it.
#define HWY_TARGET_INCLUDE "cpu/resample_rect.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// This many pixels are computed together. The number is tuning, and changes no result.
constexpr int kResampledTogether = 32;

// Fills a row from `column` in runs of kCount, and returns the column where no more fit.
template <Interpolation kMethod, int kCount>
HWY_INLINE int32_t AddRuns(const Resampler& resampler, Rect rect, int32_t row, int32_t column,
                           float* pixels) {
  for (; column + kCount <= rect.width; column += kCount) {
    float run[kCount];
    resampler.Pixels<kMethod>(rect.top + row, rect.left + column, run);
    std::memcpy(pixels + int64_t{row} * rect.width + column, run, sizeof(run));
  }
  return column;
}

template <Interpolation kMethod>
void ResampleWith(const Resampling& resampling, double degrees, Rect rect, float* pixels) {
  const Resampler resampler(resampling, degrees);
  for (int32_t row = 0; row < rect.height; ++row) {
    const int32_t rest = AddRuns<kMethod, kResampledTogether>(resampler, rect, row, 0, pixels);
    AddRuns<kMethod, 1>(resampler, rect, row, rest, pixels);
  }
}

void ResampleRectHere(const Resampling& resampling, double degrees, Rect rect, float* pixels) {
  WithMethod(MethodOf(resampling), [&](auto method) {
    ResampleWith<decltype(method)::value>(resampling, degrees, rect, pixels);
  });
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(ResampleRectHere);

void ResampleRect(const Resampling& resampling, double degrees, Rect rect, float* pixels) {
  HWY_DYNAMIC_DISPATCH(ResampleRectHere)(resampling, degrees, rect, pixels);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
