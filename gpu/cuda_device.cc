// Retains, pushes and pops a primary context, and asks about memory, through the CUDA driver's own
// functions.
#include "gpu/cuda_device.h"

#include <cudaTypedefs.h>

#include "absl/strings/str_cat.h"
#include "gpu/cuda_handles.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// The driver's functions are looked up, and not linked, so that the program starts on a host with
// no driver. Each has the form that it had in CUDA 12.0.
template <typename Function>
absl::Status Find(const char* name, Function& function) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  RETICLE_RETURN_IF_ERROR(
      Check(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault)));
#else
  RETICLE_RETURN_IF_ERROR(Check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault)));
#endif
  function = reinterpret_cast<Function>(address);
  if (address != nullptr) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("the NVIDIA driver has no ", name));
}

// The runtime gives its errors the same numbers as the driver's.
absl::Status CheckDriver(CUresult result,
                         std::source_location place = std::source_location::current()) {
  return Check(static_cast<cudaError_t>(result), place);
}

}  // namespace

struct CudaDevice::Context {
  PFN_cuCtxPushCurrent_v4000 push = nullptr;
  PFN_cuCtxPopCurrent_v4000 pop = nullptr;
  PFN_cuDevicePrimaryCtxRelease_v11000 release = nullptr;
  CUdevice device = 0;
  CUcontext handle = nullptr;
};

absl::StatusOr<std::shared_ptr<const CudaDevice>> CudaDevice::Open(int ordinal) {
  auto context = std::make_unique<Context>();
  PFN_cuDeviceGet_v2000 get = nullptr;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain = nullptr;
  RETICLE_RETURN_IF_ERROR(Find("cuDeviceGet", get));
  RETICLE_RETURN_IF_ERROR(Find("cuDevicePrimaryCtxRetain", retain));
  RETICLE_RETURN_IF_ERROR(Find("cuDevicePrimaryCtxRelease", context->release));
  RETICLE_RETURN_IF_ERROR(Find("cuCtxPushCurrent", context->push));
  RETICLE_RETURN_IF_ERROR(Find("cuCtxPopCurrent", context->pop));
  RETICLE_RETURN_IF_ERROR(CheckDriver(get(&context->device, ordinal)));
  RETICLE_RETURN_IF_ERROR(CheckDriver(retain(&context->handle, context->device)));
  return std::shared_ptr<const CudaDevice>(new CudaDevice(std::move(context)));
}

CudaDevice::CudaDevice(std::unique_ptr<Context> context) : context_(std::move(context)) {}

CudaDevice::~CudaDevice() { context_->release(context_->device); }

CudaDevice::Scope::Scope(const CudaDevice& device)
    : device_(device), status_(CheckDriver(device.context_->push(device.context_->handle))) {}

CudaDevice::Scope::~Scope() {
  CUcontext popped = nullptr;
  if (status_.ok()) device_.context_->pop(&popped);
}

absl::StatusOr<MemoryFacts> DescribeMemory(const std::byte* address) {
  static const auto* const ask = [] {
    PFN_cuPointerGetAttributes_v7000 function = nullptr;
    const absl::Status found = Find("cuPointerGetAttributes", function);
    using Found = absl::StatusOr<PFN_cuPointerGetAttributes_v7000>;
    return found.ok() ? new Found(function) : new Found(found);
  }();
  RETICLE_RETURN_IF_ERROR(ask->status());
  // Of memory that CUDA does not know, each is left 0.
  unsigned type = 0;
  int device = 0;
  CUdeviceptr start = 0;
  size_t size = 0;
  CUpointer_attribute names[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* values[] = {&type, &device, &start, &size};
  const auto at = reinterpret_cast<CUdeviceptr>(address);
  RETICLE_RETURN_IF_ERROR(CheckDriver((**ask)(std::size(names), names, values, at)));
  if (type == CU_MEMORYTYPE_DEVICE) return MemoryFacts{.gpu = device};
  const bool is_pinned = type == CU_MEMORYTYPE_HOST && at >= start && at - start < size;
  return MemoryFacts{.pinned_bytes = is_pinned ? static_cast<int64_t>(start + size - at) : 0};
}

}  // namespace reticle::gpu
