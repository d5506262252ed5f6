// Checks a device's tensor cores, and runs products a part at a time.
#include "gpu/product_runner.h"

#include <cstring>
#include <tuple>
#include <utility>

#include "gpu/kernels/kernels.h"
#include "util/status_macros.h"

namespace reticle::gpu {

namespace {

absl::StatusOr<bool> LoadFloat64Cores(const cudaDeviceProp& properties,
                                      const DeviceTraits& traits) {
  // A card with slow float64 has the instruction too, but runs it no faster than its FMA units.
  if (properties.major < 8 || traits.has_slow_float64()) return false;
  RETICLE_RETURN_IF_ERROR(Check(LoadFloat64Kernels()));

  RETICLE_ASSIGN_OR_RETURN(const OwnedStream stream, NewStream());
  RETICLE_ASSIGN_OR_RETURN(const DeviceBytes counter, AllocateOnDevice(sizeof(unsigned)));
  unsigned wrong = 0;
  RETICLE_RETURN_IF_ERROR(Check(cudaMemsetAsync(counter.get(), 0, sizeof(wrong), stream.get())));
  RETICLE_RETURN_IF_ERROR(
      Check(LaunchChainCheck(reinterpret_cast<unsigned*>(counter.get()), stream.get())));
  RETICLE_RETURN_IF_ERROR(Check(
      cudaMemcpyAsync(&wrong, counter.get(), sizeof(wrong), cudaMemcpyDeviceToHost, stream.get())));
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream.get())));
  return wrong == 0;
}

}  // namespace

absl::Status LoadProducts(const cudaDeviceProp& properties, DeviceTraits& traits) {
  RETICLE_RETURN_IF_ERROR(Check(LoadFewReticlesKernel()));
  RETICLE_RETURN_IF_ERROR(Check(LoadIntegerKernels(traits)));
  RETICLE_ASSIGN_OR_RETURN(traits.has_float64_cores, LoadFloat64Cores(properties, traits));
  return absl::OkStatus();
}

absl::Status LaunchProduct(const ProductLaunch& launch, const DeviceTraits& traits,
                           cudaStream_t stream) {
  if (launch.kernel == ProductKernel::kFloat64) return Check(LaunchFloat64Product(launch, stream));
  return Check(launch.kernel == ProductKernel::kIntegers
                   ? LaunchIntegerProduct(launch, traits, stream)
                   : LaunchFewReticles(launch, traits, stream));
}

SharedScratch::~SharedScratch() {
  const CudaDevice::Scope scope(*device_);
  // Without the context, as when the process is ending, there is nothing left to free.
  if (scope.status().ok()) {
    memory_.reset();
    last_part_.reset();
  }
  std::ignore = memory_.release();
  std::ignore = last_part_.release();
}

absl::StatusOr<std::byte*> SharedScratch::Get() {
  const MutexLock lock(mutex_);
  if (memory_ != nullptr) return memory_.get();
  RETICLE_ASSIGN_OR_RETURN(last_part_, NewEvent());
  absl::StatusOr<DeviceBytes> memory = AllocateOnDevice(kProductScratchBytes);
  if (absl::IsResourceExhausted(memory.status())) return nullptr;
  RETICLE_ASSIGN_OR_RETURN(memory_, std::move(memory));
  return memory_.get();
}

absl::Status SharedScratch::Launch(const ProductLaunch& launch, const DeviceTraits& traits,
                                   cudaStream_t stream) {
  const MutexLock lock(mutex_);
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamWaitEvent(stream, last_part_.get())));
  absl::Status status = LaunchProduct(launch, traits, stream);
  status.Update(Check(cudaEventRecord(last_part_.get(), stream)));
  return status;
}

absl::StatusOr<ProductRunner> ProductRunner::Create(const DeviceTraits& traits,
                                                    SharedScratch& scratch, Staging& staging,
                                                    HostCopier& copier, std::byte* results,
                                                    cudaStream_t stream) {
  ProductRunner runner(traits, scratch, staging, copier, results, stream);
  RETICLE_ASSIGN_OR_RETURN(runner.download_, NewStream());
  RETICLE_ASSIGN_OR_RETURN(runner.computed_, NewEvent());
  return runner;
}

absl::StatusOr<std::optional<ProductKernel>> ProductRunner::Choose(const Scan& scan,
                                                                   int64_t frames) {
  const std::optional<ProductKernel> kernel = ChooseKernel(scan, frames, traits_);
  if (!kernel || scratch_memory_ != nullptr) return kernel;
  if (downloaded_ == nullptr) {
    absl::StatusOr<PinnedBytes> pinned = AllocatePinned(kResultBytes / 2);
    if (absl::IsResourceExhausted(pinned.status())) return std::nullopt;
    RETICLE_ASSIGN_OR_RETURN(downloaded_, std::move(pinned));
  }
  RETICLE_ASSIGN_OR_RETURN(scratch_memory_, scratch_.Get());
  return scratch_memory_ != nullptr ? kernel : std::nullopt;
}

absl::Status ProductRunner::Add(const Product& product, ProductKernel kernel) {
  const PartSize size = ChoosePartSize(product, kernel);
  for (int64_t frame = 0; frame < std::ssize(product.frames); frame += size.frames) {
    for (int64_t sample = 0; sample < std::ssize(product.scan.placements); sample += size.samples) {
      RETICLE_RETURN_IF_ERROR(
          AddPart(product.Part(frame, size.frames, sample, size.samples), kernel));
    }
  }
  return absl::OkStatus();
}

absl::Status ProductRunner::AddPart(const Product& part, ProductKernel kernel) {
  const int64_t staged = staging_.used();
  ProductLaunch launch = StagePart(part, kernel, scratch_memory_, traits_, staging_);
  if (!part.scan.writes_to_gpu) {
    launch.radiances = reinterpret_cast<double*>(results_) + half_ * kMostPartRadiances;
    launch.pitch = launch.reticle_count;
    half_ ^= 1;
  }
  RETICLE_RETURN_IF_ERROR(staging_.Send());
  RETICLE_RETURN_IF_ERROR(scratch_.Launch(launch, traits_, stream_));
  RETICLE_RETURN_IF_ERROR(Deliver());
  if (!part.scan.writes_to_gpu) {
    RETICLE_RETURN_IF_ERROR(Check(cudaEventRecord(computed_.get(), stream_)));
    undelivered_ = {launch.radiances,
                    part.scan.radiances.data(),
                    part.pitch,
                    {launch.frame_count, launch.reticle_count}};
  }
  return staging_.RewindWhenRead(staged);
}

absl::Status ProductRunner::Deliver() {
  if (!undelivered_) return absl::OkStatus();
  const Undelivered part = *std::exchange(undelivered_, std::nullopt);
  const int64_t row_bytes = part.size.samples * int64_t{sizeof(double)};
  const int64_t bytes = part.size.frames * row_bytes;
  cudaStream_t stream = download_.get();
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamWaitEvent(stream, computed_.get())));
  RETICLE_RETURN_IF_ERROR(
      Check(cudaMemcpyAsync(downloaded_.get(), part.from, bytes, cudaMemcpyDeviceToHost, stream)));
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream)));
  // The caller's array is often new, and most of this time is then its page faults.
  const auto copy_rows = [&](int64_t first, int64_t end) {
    for (int64_t row = CeilDiv(first, row_bytes); row < CeilDiv(end, row_bytes); ++row)
      std::memcpy(part.to + row * part.pitch, downloaded_.get() + row * row_bytes, row_bytes);
  };
  bytes >= HostCopier::kSharedBytes ? copier_.Copy(bytes, copy_rows) : copy_rows(0, bytes);
  return absl::OkStatus();
}

absl::Status ProductRunner::Finish() {
  RETICLE_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream_)));
  return Deliver();
}

void ProductRunner::Abandon() {
  cudaStreamSynchronize(stream_);
  undelivered_.reset();
}

}  // namespace reticle::gpu
