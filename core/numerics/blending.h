// The arithmetic of offsets between pixels: how one is rounded, and how the radiances of its
// neighbours are blended. docs/numerics.md defines both to the bit.
#ifndef RETICLE_CORE_NUMERICS_BLENDING_H_
#define RETICLE_CORE_NUMERICS_BLENDING_H_

#include <cmath>
#include <cstdint>

#include "core/numerics/host_device.h"
#include "core/numerics/summation.h"
#include "reticle/geometry.h"

namespace reticle {

// Rounds to the nearest multiple of 2^-32, with ties to even, whatever the thread's rounding mode.
RETICLE_HOST_DEVICE double RoundOffset(double offset) {
  // From 2^20 up, every float64 is a multiple of 2^-32. Below that, each step here is exact.
  if (!(std::abs(offset) < 0x1p20)) return offset;
  const double steps = std::abs(offset) * 0x1p32;
  const auto below = static_cast<int64_t>(steps);
  const double rest = steps - static_cast<double>(below);
  // The random bits of a fraction would defeat the prediction of a branch.
  const int64_t up = int64_t{rest > 0.5} | (int64_t{rest == 0.5} & below);
  return std::copysign(static_cast<double>(below + up) * 0x1p-32, offset);
}

struct OffsetParts {
  int32_t whole;
  double fraction;  // At least 0, and less than 1.
};

// Rounds a finite offset, and splits it. One that is far outside any scene is brought nearer, so
// that sums of coordinates are safe.
RETICLE_HOST_DEVICE OffsetParts SplitOffset(double offset) {
  constexpr double kFarOutside = 1 << 23;
  const double near = std::abs(offset) < kFarOutside ? offset : std::copysign(kFarOutside, offset);
  if (const auto whole = static_cast<int32_t>(near); whole == near) return {whole, 0};
  const double rounded = RoundOffset(near);
  const auto towards_zero = static_cast<int32_t>(rounded);
  const int32_t whole = towards_zero - int32_t{rounded < towards_zero};
  return {whole, rounded - whole};
}

RETICLE_HOST_DEVICE double BlendTwo(double share, const double* first, int64_t to_second) {
  return share == 0 ? *first : (1 - share) * *first + share * first[to_second];
}

// Blends the neighbours of a sample whose offset has the fractions `s` and `t`. The first is at
// `whole`, the next in x is `across` from it, and the next in y is `up`. A host's thread must be in
// the standard floating-point environment.
RETICLE_HOST_DEVICE double BlendAt(double s, double t, const double* whole, int64_t across,
                                   int64_t up) {
  const double rows[] = {BlendTwo(s, whole, across), t == 0 ? 0 : BlendTwo(s, whole + up, across)};
  // Adding +0 mends a -0 from products that underflowed.
  return WithCanonicalNan(BlendTwo(t, rows, 1) + 0.0);
}

// A frame of a stack that has an offset of its own. Each of its views moves all the samples, which
// are placed at the whole parts of their own offsets, by whole pixels.
struct FrameViews {
  SubpixelOffset offset;
  Rect shifts;  // A view for each point, in reading order: down by its row, right by its column.
  int64_t first = 0;  // How many views the frames before it have.

  constexpr int64_t end() const { return first + shifts.pixels(); }
};

// How the samples at one offset get their radiances on one frame from the sums of its views.
class ViewBlend {
 public:
  // A frame's sums have a row for each view, of `count` samples.
  RETICLE_HOST_DEVICE ViewBlend(SubpixelOffset own, const FrameViews& frame, int64_t count)
      : x_(SplitOffset(own.dx + frame.offset.dx)),
        y_(SplitOffset(own.dy + frame.offset.dy)),
        across_(count),
        up_(-frame.shifts.width * count),
        first_((x_.whole - SplitOffset(own.dx).whole - frame.shifts.left) * across_ +
               (y_.whole - SplitOffset(own.dy).whole + frame.shifts.top) * up_) {}

  // `sum` is a sample's, in the frame's first row.
  RETICLE_HOST_DEVICE double operator()(const double* sum) const {
    return BlendAt(x_.fraction, y_.fraction, sum + first_, across_, up_);
  }

 private:
  OffsetParts x_;
  OffsetParts y_;
  int64_t across_;
  int64_t up_;
  int64_t first_;
};

}  // namespace reticle

#endif  // RETICLE_CORE_NUMERICS_BLENDING_H_
