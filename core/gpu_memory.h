// What a client asks of the GPUs that hold its caller's arrays, whether or not it computes on them.
#ifndef RETICLE_CORE_GPU_MEMORY_H_
#define RETICLE_CORE_GPU_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "reticle/gpu_images.h"
#include "util/byte_rope.h"

namespace reticle {

// What a look at every pixel of some masks has found.
struct MaskSurvey {
  bool are_finite = true;
  int32_t int8_bound = 0;  // As in DeviceSet.
};

// Thread-safe. No call changes the thread's current device, and each is complete when it returns.
// All but Locate trust their caller to have found the memory on `gpu`.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  // The number of the GPU that has both ends of this memory, or nullopt if none has.
  virtual absl::StatusOr<std::optional<int>> Locate(Bytes memory) const = 0;

  // Waits for the work that is queued on a stream.
  virtual absl::Status Await(int gpu, void* stream) const = 0;

  // Fills `to`, on the host, with whole images from `first`, row after row.
  virtual absl::Status Read(int gpu, const GpuImages& images, int64_t first,
                            std::span<std::byte> to) const = 0;

  // Copies from the host.
  virtual absl::Status Write(int gpu, Bytes from, std::byte* to) const = 0;

  // Whether every pixel of one image is finite.
  virtual absl::StatusOr<bool> AreFinite(int gpu, const GpuImages& image) const = 0;

  // The pixels are of uint8, int8 or float32, with no gaps.
  virtual absl::StatusOr<MaskSurvey> Survey(int gpu, Bytes pixels, PixelType type) const = 0;
};

}  // namespace reticle

#endif  // RETICLE_CORE_GPU_MEMORY_H_
