// Turns CUDA's errors into statuses, and allocates its memory and streams.
#include "gpu/cuda_handles.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle::gpu {

absl::Status Check(cudaError_t error, std::source_location place) {
  if (error == cudaSuccess) return absl::OkStatus();
  // Clears the error, so that a host program that shares this runtime does not take it for its own.
  (void)cudaGetLastError();
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat(cudaGetErrorString(error), " (", cudaGetErrorName(error), " at ",
                       std::filesystem::path(place.file_name()).filename().string(), ":",
                       place.line(), ")")};
}

absl::StatusOr<DeviceBytes> AllocateOnDevice(int64_t bytes) {
  void* memory = nullptr;
  RETICLE_RETURN_IF_ERROR(Check(cudaMalloc(&memory, bytes)));
  return DeviceBytes(static_cast<std::byte*>(memory));
}

absl::StatusOr<PinnedBytes> AllocatePinned(int64_t bytes) {
  void* memory = nullptr;
  RETICLE_RETURN_IF_ERROR(Check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped)));
  return PinnedBytes(static_cast<std::byte*>(memory));
}

absl::StatusOr<OwnedStream> NewStream() {
  cudaStream_t stream = nullptr;
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
  return OwnedStream(stream);
}

absl::StatusOr<OwnedEvent> NewEvent() {
  cudaEvent_t event = nullptr;
  RETICLE_RETURN_IF_ERROR(Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)));
  return OwnedEvent(event);
}

absl::Status RunAndWait(absl::FunctionRef<cudaError_t(cudaStream_t)> enqueue) {
  RETICLE_ASSIGN_OR_RETURN(const OwnedStream stream, NewStream());
  absl::Status status = Check(enqueue(stream.get()));
  status.Update(Check(cudaStreamSynchronize(stream.get())));
  return status;
}

}  // namespace reticle::gpu
