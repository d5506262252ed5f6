// Opens a CUDA device, and gives the engine its memory and its lanes.
#include "gpu/cuda_backend.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "core/numerics/summation.h"
#include "gpu/cuda_handles.h"
#include "gpu/cuda_lane.h"
#include "gpu/kernels/kernels.h"
#include "gpu/notice.h"
#include "util/host.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// A lane spends longer staging pixels and delivering answers than running kernels, so it takes
// several to keep the GPU busy. Under overload the pixels have left the caches, staging is slower,
// and more lanes pay if there are cores for them.
int LaneCount() { return std::clamp(HostCores() * 9 / 16, 6, 9); }

// A session's turn takes about 0.1 ms on an H100.
constexpr int64_t kTurnWorkPerMultiprocessor = 512 << 10;
constexpr int64_t kTurnsPerBatch = 8;
// How many times as fast a stack is as lone frames, with and without tensor cores.
constexpr int64_t kTensorCoreSpeedup = 24;
constexpr int64_t kBundleSpeedup = 3;
// With smaller reticles a frame takes little more than its launches, so kept sums save nothing.
constexpr int32_t kMinKeptTiles = 64;

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::shared_ptr<const CudaDevice> device, int ordinal,
              const cudaDeviceProp& properties, const DeviceTraits& traits)
      : device_(std::move(device)),
        traits_(traits),
        info_{.name = "cuda",
              .device = properties.name,
              .lanes = LaneCount(),
              .turn_work = properties.multiProcessorCount * kTurnWorkPerMultiprocessor,
              .batch_work =
                  properties.multiProcessorCount * kTurnWorkPerMultiprocessor * kTurnsPerBatch,
              .stack_speedup = traits.has_float64_cores ? kTensorCoreSpeedup : kBundleSpeedup,
              .min_kept_tiles = kMinKeptTiles,
              .notice = NoticeFor(traits),
              .gpu = ordinal},
        scratch_(device_) {}

  const BackendInfo& info() const override { return info_; }

  std::optional<int64_t> FreeBytes() const override {
    size_t free = 0;
    size_t total = 0;
    const CudaDevice::Scope scope(*device_);
    if (!scope.status().ok() || cudaMemGetInfo(&free, &total) != cudaSuccess) return 0;
    return free;
  }

  // The driver hands out pages of 2 MiB, and divides them only among small allocations.
  int64_t Footprint(int64_t bytes) const override {
    return RoundUp(bytes, bytes > 1 << 20 ? 2 << 20 : 512);
  }

  absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) override {
    const CudaDevice::Scope scope(*device_);
    RETICLE_RETURN_IF_ERROR(scope.status());
    RETICLE_ASSIGN_OR_RETURN(DeviceBytes memory, AllocateOnDevice(bytes));
    return DeviceMemory(memory.release(), [device = device_](std::byte* address) {
      const CudaDevice::Scope freeing(*device);
      if (freeing.status().ok()) cudaFree(address);
    });
  }

  absl::Status Zero(std::byte* destination, int64_t bytes) override {
    return RunAndWait(
        [&](cudaStream_t stream) { return cudaMemsetAsync(destination, 0, bytes, stream); });
  }

  absl::Status Write(std::byte* destination, Bytes source) override {
    return RunAndWait([&](cudaStream_t stream) {
      return cudaMemcpyAsync(destination, source.data(), source.size(), cudaMemcpyHostToDevice,
                             stream);
    });
  }

  absl::Status Read(const std::byte* source, std::span<std::byte> destination) override {
    return RunAndWait([&](cudaStream_t stream) {
      return cudaMemcpyAsync(destination.data(), source, destination.size(), cudaMemcpyDeviceToHost,
                             stream);
    });
  }

  absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row, int64_t rows,
                      float* set) override {
    if (rows == 0) return absl::OkStatus();
    return RunAndWait([&](cudaStream_t stream) {
      return LaunchRender({resampling, count, first_row, first_row + rows, set}, stream);
    });
  }

  int64_t PackedBytes(const StackScan& stack) const override {
    return PackedSetBytes(stack, traits_);
  }

  absl::Status Pack(const DeviceSet& set, std::byte* copy) override {
    const ProductLaunch launch = PlanPacking(set, copy);
    return RunAndWait([&](cudaStream_t stream) {
      return LaunchProductPack(launch, 0, launch.tiles_at_once, stream);
    });
  }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    return NewCudaLane(device_, traits_, scratch_, copier_);
  }

 private:
  absl::Status RunAndWait(absl::FunctionRef<cudaError_t(cudaStream_t)> enqueue) {
    const CudaDevice::Scope scope(*device_);
    return scope.status().ok() ? gpu::RunAndWait(enqueue) : scope.status();
  }

  const std::shared_ptr<const CudaDevice> device_;
  const DeviceTraits traits_;
  const BackendInfo info_;
  HostCopier copier_;
  SharedScratch scratch_;
};

std::string VersionText(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

absl::StatusOr<std::unique_ptr<Backend>> Open(int ordinal, Waiting waiting,
                                              std::optional<ProductKernel> only_kernel) {
  int driver = 0;
  RETICLE_RETURN_IF_ERROR(Check(cudaDriverGetVersion(&driver)));
  if (driver == 0) return absl::NotFoundError("no NVIDIA driver is installed");
  if (driver / 1000 < CUDART_VERSION / 1000) {
    return absl::NotFoundError(absl::StrCat("the NVIDIA driver supports CUDA ", VersionText(driver),
                                            ", and this build needs ",
                                            VersionText(CUDART_VERSION / 1000 * 1000)));
  }
  int devices = 0;
  RETICLE_RETURN_IF_ERROR(Check(cudaGetDeviceCount(&devices)));
  if (ordinal < 0 || ordinal >= devices) {
    return absl::NotFoundError(
        absl::StrCat("there is no CUDA device ", ordinal, "; this host has 0 to ", devices - 1));
  }
  cudaDeviceProp properties{};
  RETICLE_RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, ordinal)));
  RETICLE_ASSIGN_OR_RETURN(const auto device, CudaDevice::Open(ordinal));
  const CudaDevice::Scope scope(*device);
  RETICLE_RETURN_IF_ERROR(scope.status());
  if (waiting == Waiting::kYield) {
    RETICLE_RETURN_IF_ERROR(Check(cudaSetDeviceFlags(cudaDeviceScheduleYield)));
  }
  RETICLE_ASSIGN_OR_RETURN(DeviceTraits traits, LoadKernels(properties));
  traits.only_kernel = only_kernel;
  return std::make_unique<CudaBackend>(device, ordinal, properties, traits);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int device, Waiting waiting,
                                                    std::optional<ProductKernel> only_kernel) {
  absl::StatusOr<std::unique_ptr<Backend>> backend = Open(device, waiting, only_kernel);
  if (!backend.ok()) return absl::FailedPreconditionError(backend.status().message());
  return backend;
}

}  // namespace reticle::gpu
