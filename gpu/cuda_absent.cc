// This stands in for the CUDA back end in a build with no nvcc.

#include "gpu/cuda_backend.h"

namespace reticle::gpu {

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int /*device*/, Waiting /*waiting*/) {
  return absl::FailedPreconditionError("this program was built without CUDA");
}

}  // namespace reticle::gpu
