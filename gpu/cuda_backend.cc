#include "gpu/cuda_backend.h"

#include "absl/strings/str_cat.h"
#include "core/summation.h"
#include "gpu/cuda_handles.h"
#include "gpu/cuda_lane.h"
#include "gpu/kernels.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// Staging pixels and handing answers over take a lane longer than its kernels do.
constexpr int kLanes = 6;
// About 0.1 ms on an H100.
constexpr int64_t kTurnProductsPerMultiprocessor = 512 << 10;
constexpr int64_t kTurnsPerBatch = 8;

class CudaBackend final : public Backend {
 public:
  CudaBackend(int device, const cudaDeviceProp& properties)
      : device_(device),
        cache_bytes_(properties.l2CacheSize),
        info_{.name = "cuda",
              .device = properties.name,
              .lanes = kLanes,
              .turn_products = properties.multiProcessorCount * kTurnProductsPerMultiprocessor,
              .batch_products = properties.multiProcessorCount * kTurnProductsPerMultiprocessor *
                                kTurnsPerBatch} {}

  const BackendInfo& info() const override { return info_; }

  std::optional<int64_t> FreeBytes() const override {
    size_t free = 0;
    size_t total = 0;
    if (!Select().ok() || cudaMemGetInfo(&free, &total) != cudaSuccess) return 0;
    return free;
  }

  // The driver hands out pages of 2 MiB, and divides them only among small allocations.
  int64_t Footprint(int64_t bytes) const override {
    return RoundUp(bytes, bytes > 1 << 20 ? 2 << 20 : 512);
  }

  absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) override {
    RETICLE_RETURN_IF_ERROR(Select());
    RETICLE_ASSIGN_OR_RETURN(DeviceBytes memory, AllocateOnDevice(bytes));
    // The freeing thread may be new to CUDA, and would otherwise open a context on device 0.
    return DeviceMemory(memory.release(), [device = device_](std::byte* address) {
      cudaSetDevice(device);
      cudaFree(address);
    });
  }

  absl::Status Zero(std::byte* destination, int64_t bytes) override {
    RETICLE_RETURN_IF_ERROR(Select());
    RETICLE_RETURN_IF_ERROR(Check(cudaMemsetAsync(destination, 0, bytes, cudaStreamPerThread)));
    return Check(cudaStreamSynchronize(cudaStreamPerThread));
  }

  absl::Status Write(std::byte* destination, Bytes source) override {
    RETICLE_RETURN_IF_ERROR(Select());
    RETICLE_RETURN_IF_ERROR(Check(cudaMemcpyAsync(destination, source.data(), source.size(),
                                                  cudaMemcpyHostToDevice, cudaStreamPerThread)));
    return Check(cudaStreamSynchronize(cudaStreamPerThread));
  }

  absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row, int64_t rows,
                      float* set) override {
    if (rows == 0) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(Select());
    RETICLE_RETURN_IF_ERROR(Check(
        LaunchRender({resampling, count, first_row, first_row + rows, set}, cudaStreamPerThread)));
    return Check(cudaStreamSynchronize(cudaStreamPerThread));
  }

  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    return NewCudaLane(device_, cache_bytes_);
  }

 private:
  absl::Status Select() const { return Check(cudaSetDevice(device_)); }

  const int device_;
  const int64_t cache_bytes_;
  const BackendInfo info_;
};

std::string VersionText(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

absl::StatusOr<std::unique_ptr<Backend>> Open(int device) {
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
  if (device < 0 || device >= devices) {
    return absl::NotFoundError(
        absl::StrCat("there is no CUDA device ", device, "; this host has 0 to ", devices - 1));
  }
  cudaDeviceProp properties{};
  RETICLE_RETURN_IF_ERROR(Check(cudaSetDevice(device)));
  // A waiting lane gives way to gRPC's threads. Sleeping instead would add 0.1 ms to a frame.
  RETICLE_RETURN_IF_ERROR(Check(cudaSetDeviceFlags(cudaDeviceScheduleYield)));
  RETICLE_RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, device)));
  RETICLE_RETURN_IF_ERROR(Check(LoadScanKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadFoldKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadPatchKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadTemplateKernels()));
  RETICLE_RETURN_IF_ERROR(Check(LoadSlabKernels()));
  return std::make_unique<CudaBackend>(device, properties);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int device) {
  absl::StatusOr<std::unique_ptr<Backend>> backend = Open(device);
  if (!backend.ok()) return absl::FailedPreconditionError(backend.status().message());
  return backend;
}

}  // namespace reticle::gpu
