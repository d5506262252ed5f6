#ifndef RETICLE_CLIENT_SESSION_GPU_INPUT_H_
#define RETICLE_CLIENT_SESSION_GPU_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "core/gpu_memory.h"

namespace reticle::client {

// A caller's images, once they have been found in a GPU's memory and the work on their stream has
// ended. They must outlive it.
class GpuInput {
 public:
  // It is an error if the engine has a GPU, and the images are on another. Errors call them `name`.
  static absl::StatusOr<GpuInput> Of(const GpuImages& images, std::optional<int> engines_gpu = {},
                                     const char* name = "pixels");

  int64_t frames() const { return frames_; }
  // These two are only for one frame or more.
  int gpu() const { return gpu_; }
  Bytes extent() const { return extent_; }

  // Checks that there is room for exactly `count` numbers of a result, on the same GPU.
  absl::Status CheckRoom(std::span<double> result, int64_t count,
                         const char* name = "radiances") const;

  // As in GpuMemory.
  absl::Status Read(int64_t first, std::span<std::byte> to) const {
    return images_->memory->Read(gpu_, *images_, first, to);
  }
  absl::Status Write(std::span<const double> from, double* to) const {
    if (from.empty()) return absl::OkStatus();
    return images_->memory->Write(gpu_, std::as_bytes(from), reinterpret_cast<std::byte*>(to));
  }

 private:
  GpuInput(const GpuImages& images, int64_t frames, const char* name)
      : images_(&images), frames_(frames), name_(name) {}

  const GpuImages* images_;
  int64_t frames_;
  const char* name_;
  int gpu_ = 0;
  Bytes extent_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_GPU_INPUT_H_
