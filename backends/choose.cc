// Opens the back end that the options name, and says why that one was chosen.
#include "backends/choose.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "cpu/cpu_backend.h"
#include "gpu/cuda_backend.h"
#include "util/host.h"

namespace reticle {
namespace {

// Dask, joblib and batch systems set OMP_NUM_THREADS, so that their workers share a host's cores.
// Its value may be a list, whose first number is for the outermost level.
int UsualThreads() {
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const int64_t wanted = variable != nullptr ? std::strtoll(variable, nullptr, 10) : 0;
  return wanted > 0 ? static_cast<int>(std::min<int64_t>(wanted, HostCores())) : HostCores();
}

}  // namespace

absl::StatusOr<ChosenBackend> ChooseBackend(const BackendOptions& options) {
  std::string reason = "it was asked for";
  if (options.name == "auto" || options.name == "cuda") {
    absl::StatusOr<std::unique_ptr<Backend>> cuda = gpu::NewBackend(
        options.device, options.owns_process ? gpu::Waiting::kYield : gpu::Waiting::kAsHostChose);
    if (cuda.ok()) {
      if (options.name == "auto") reason = absl::StrCat("CUDA device ", options.device, " works");
      return ChosenBackend{*std::move(cuda), reason};
    }
    reason = absl::StrCat("CUDA cannot be used: ", cuda.status().message());
    if (options.name == "cuda") return absl::FailedPreconditionError(reason);
  } else if (options.name != "cpu") {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no back end ", options.name, "; there are auto, cuda and cpu"));
  }
  return ChosenBackend{cpu::NewBackend(options.threads > 0 ? options.threads : UsualThreads()),
                       reason};
}

const GpuMemory& MemoryOfGpus() { return gpu::CallersMemory(); }

}  // namespace reticle
