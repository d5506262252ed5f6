// How to say where images lie: with any strides, and in a GPU's memory.
#ifndef RETICLE_GPU_IMAGES_H_
#define RETICLE_GPU_IMAGES_H_

#include <cstdint>
#include <vector>

#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle {

// Where each pixel of some images is. Strides are in bytes, and may be negative or 0.
struct ImageStrides {
  struct Axis {
    int64_t length = 0;
    int64_t stride = 0;
  };

  const void* first_pixel = nullptr;
  std::vector<Axis> frames;  // Such as scan rows and scan columns. The last varies fastest.
  int64_t row = 0;
  int64_t column = 0;
};

// A view of images in a GPU's memory: a Scene, a Stack, or the masks of a ReticleSet. OnGpu, in
// embedded.h, makes one. A call that takes it first waits for the work that is queued on its
// stream, and has finished with the memory when it returns.
struct GpuImages {
  PixelType type = PixelType::kFloat32;
  Shape shape;
  ImageStrides strides;                     // Each pixel must be aligned for its type.
  void* stream = nullptr;                   // A cudaStream_t. Null is CUDA's legacy default stream.
  const class GpuMemory* memory = nullptr;  // How the library reaches them. OnGpu sets it.
};

}  // namespace reticle

#endif  // RETICLE_GPU_IMAGES_H_
