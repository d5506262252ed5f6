#ifndef RETICLE_LAYER_MODE_H_
#define RETICLE_LAYER_MODE_H_

#include <cstdint>

namespace reticle {

// What a layer whose value is v makes of a scene's pixel p.
enum class LayerMode : int32_t {
  kAdd,      // p + gain * v: a source of light.
  kOcclude,  // p * (1 - gain * v): something in the way, whose opacity is v.
};

}  // namespace reticle

#endif  // RETICLE_LAYER_MODE_H_
