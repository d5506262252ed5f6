#ifndef RETICLE_CORE_PLANNING_SHIFT_H_
#define RETICLE_CORE_PLANNING_SHIFT_H_

#include <cstdint>

namespace reticle {

// Moves every placement, for one frame of a stack.
struct Shift {
  int32_t down = 0;
  int32_t right = 0;
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_SHIFT_H_
