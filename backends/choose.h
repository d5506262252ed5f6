// Chooses between the CPU and CUDA. This is the one place that knows every back end.
#ifndef RETICLE_BACKENDS_CHOOSE_H_
#define RETICLE_BACKENDS_CHOOSE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "core/gpu_memory.h"

namespace reticle {

struct BackendOptions {
  std::string name = "auto";  // Or "cuda", or "cpu".
  int device = 0;
  int threads = 0;  // For the CPU; 0 is every core, or OMP_NUM_THREADS if that is less.
  // Whether the back end may change CUDA's settings for the whole process. A library must not.
  bool owns_process = false;
};

struct ChosenBackend {
  std::unique_ptr<Backend> backend;
  std::string reason;  // Why this back end was chosen, for a log.
};

// "auto" takes CUDA if it works, and the CPU otherwise.
absl::StatusOr<ChosenBackend> ChooseBackend(const BackendOptions& options);

// Reaches callers' arrays on this host's GPUs. It starts nothing until it is used.
const GpuMemory& MemoryOfGpus();

}  // namespace reticle

#endif  // RETICLE_BACKENDS_CHOOSE_H_
