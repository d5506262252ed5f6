// This stands in for the CUDA back end in a build with no nvcc.

#include "gpu/cuda_backend.h"

namespace reticle::gpu {
namespace {

absl::Status NoCuda() {
  return absl::FailedPreconditionError("this program was built without CUDA");
}

class NoGpuMemory final : public GpuMemory {
 public:
  absl::StatusOr<std::optional<int>> Locate(Bytes /*memory*/) const override { return NoCuda(); }
  absl::Status Await(int /*gpu*/, void* /*stream*/) const override { return NoCuda(); }
  absl::Status Read(int /*gpu*/, const GpuImages& /*images*/, int64_t /*first*/,
                    std::span<std::byte> /*to*/) const override {
    return NoCuda();
  }
  absl::Status Write(int /*gpu*/, Bytes /*from*/, std::byte* /*to*/) const override {
    return NoCuda();
  }
  absl::StatusOr<bool> AreFinite(int /*gpu*/, const GpuImages& /*image*/) const override {
    return NoCuda();
  }
  absl::StatusOr<MaskSurvey> Survey(int /*gpu*/, Bytes /*pixels*/,
                                    PixelType /*type*/) const override {
    return NoCuda();
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int /*device*/, Waiting /*waiting*/,
                                                    std::optional<ProductKernel> /*only_kernel*/) {
  return NoCuda();
}

const GpuMemory& CallersMemory() {
  static const auto* const memory = new NoGpuMemory;
  return *memory;
}

}  // namespace reticle::gpu
