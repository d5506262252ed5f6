// The CPU's kernel for drawing layers.
#ifndef RETICLE_CPU_DRAW_STRIP_H_
#define RETICLE_CPU_DRAW_STRIP_H_

#include "core/backend.h"

namespace reticle::cpu {

// Draws one of the drawing's strips, with this machine's best instruction set.
void DrawStrip(const Drawing& drawing, const Strip& strip);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_DRAW_STRIP_H_
