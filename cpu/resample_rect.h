// The CPU's kernel for making a reticle's pixels from a template.
#ifndef RETICLE_CPU_RESAMPLE_RECT_H_
#define RETICLE_CPU_RESAMPLE_RECT_H_

#include "core/numerics/resampling.h"

namespace reticle::cpu {

// Writes the rows of `rect`, a part of the reticle at `degrees`, one after another, with this
// machine's best instruction set.
void ResampleRect(const Resampling& resampling, double degrees, Rect rect, float* pixels);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_RESAMPLE_RECT_H_
