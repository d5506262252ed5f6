#include "client/session/gpu_input.h"

#include "absl/strings/str_cat.h"
#include "core/model/strides.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

absl::StatusOr<int> FindGpu(const GpuMemory& gpus, Bytes memory, absl::string_view what) {
  RETICLE_ASSIGN_OR_RETURN(const std::optional<int> gpu, gpus.Locate(memory));
  if (gpu) return *gpu;
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", what, " were said to be on a GPU, but the ", memory.size(), " bytes at 0x",
      absl::Hex(reinterpret_cast<uintptr_t>(memory.data())),
      " are not all in one GPU's memory; is that the host's pointer, or too small an array?"));
}

}  // namespace

absl::StatusOr<GpuInput> GpuInput::Of(const GpuImages& images, std::optional<int> engines_gpu,
                                      const char* name) {
  if (images.memory == nullptr)
    return absl::InvalidArgumentError("images on a GPU must be described by OnGpu");
  RETICLE_ASSIGN_OR_RETURN(const int64_t frames, CountFrames(images.strides));
  GpuInput input(images, frames, name);
  if (frames == 0) return input;
  RETICLE_ASSIGN_OR_RETURN(input.extent_, ExtentOf(images));
  RETICLE_ASSIGN_OR_RETURN(input.gpu_, FindGpu(*images.memory, input.extent_, name));
  if (engines_gpu && *engines_gpu != input.gpu_) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the ", name, " are on CUDA device ", input.gpu_, ", but the engine computes on device ",
        *engines_gpu, "; move them there, or make the client with device ", input.gpu_));
  }
  RETICLE_RETURN_IF_ERROR(images.memory->Await(input.gpu_, images.stream));
  return input;
}

absl::Status GpuInput::CheckRoom(std::span<double> result, int64_t count, const char* name) const {
  if (std::ssize(result) != count) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is room for ", result.size(), " ", name, ", and not ", count));
  }
  if (count == 0) return absl::OkStatus();
  if (reinterpret_cast<uintptr_t>(result.data()) % sizeof(double) != 0)
    return absl::InvalidArgumentError(
        absl::StrCat("the ", name, "' address must be a multiple of 8"));
  RETICLE_ASSIGN_OR_RETURN(const int gpu, FindGpu(*images_->memory, std::as_bytes(result), name));
  if (gpu == gpu_) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the ", name_, " are on CUDA device ", gpu_,
                                                 ", but the ", name, " are on device ", gpu));
}

}  // namespace reticle::client
