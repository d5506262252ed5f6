// Checks a device's tensor cores, and runs products on them a part at a time.
#include "gpu/product_runner.h"

#include <algorithm>
#include <tuple>

#include "gpu/cuda_handles.h"
#include "gpu/kernels/kernels.h"
#include "util/status_macros.h"

namespace reticle::gpu {

absl::StatusOr<bool> LoadProducts(const cudaDeviceProp& properties, const DeviceTraits& traits) {
  // A card with slow float64 has the instruction too, but runs it no faster than its FMA units.
  if (properties.major < 8 || traits.has_slow_float64()) return false;
  RETICLE_RETURN_IF_ERROR(Check(LoadProductKernels()));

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

struct ProductRunner::Memory {
  DeviceBytes packed;
  DeviceBytes tile_sums;
  PinnedBytes radiances;  // The last kernel writes them to the host, which saves a copy.
};

ProductRunner::ProductRunner(std::shared_ptr<const CudaDevice> device, const DeviceTraits& traits,
                             HostCopier& copier)
    : device_(std::move(device)), traits_(traits), copier_(copier) {}

ProductRunner::~ProductRunner() {
  const CudaDevice::Scope scope(*device_);
  // Without the context, as when the process is ending, there is nothing left to free.
  if (scope.status().ok()) memory_.reset();
  std::ignore = memory_.release();
}

absl::StatusOr<bool> ProductRunner::Run(const Product& product, Staging& staging,
                                        cudaStream_t stream) {
  const std::optional<PartSize> size = ChoosePartSize(product);
  if (!traits_.has_products || !size) return false;
  const MutexLock lock(mutex_);
  const absl::Status allocated = Allocate();
  if (absl::IsResourceExhausted(allocated)) return false;
  RETICLE_RETURN_IF_ERROR(allocated);

  const int64_t frames = std::ssize(product.frames);
  const int64_t samples = std::ssize(product.scan.placements);
  for (int64_t frame = 0; frame < frames; frame += size->frames) {
    for (int64_t sample = 0; sample < samples; sample += size->samples) {
      RETICLE_RETURN_IF_ERROR(
          RunPart(product.Part(frame, size->frames, sample, size->samples), staging, stream));
    }
  }
  return true;
}

absl::Status ProductRunner::Allocate() {
  if (memory_ != nullptr) return absl::OkStatus();
  auto memory = std::make_unique<Memory>();
  RETICLE_ASSIGN_OR_RETURN(memory->packed, AllocateOnDevice(ProductScratch::kPackedBytes));
  RETICLE_ASSIGN_OR_RETURN(memory->tile_sums,
                           AllocateOnDevice(ProductScratch::kTileSums * sizeof(double)));
  RETICLE_ASSIGN_OR_RETURN(memory->radiances,
                           AllocatePinned(ProductScratch::kRadiances * sizeof(double)));
  memory_ = std::move(memory);
  return absl::OkStatus();
}

absl::Status ProductRunner::RunPart(const Product& part, Staging& staging, cudaStream_t stream) {
  const ProductScratch scratch{memory_->packed.get(),
                               reinterpret_cast<double*>(memory_->tile_sums.get()),
                               reinterpret_cast<double*>(memory_->radiances.get())};
  const int64_t staged = staging.used();
  const ProductLaunch launch = StagePart(part, scratch, traits_, staging);
  absl::Status status = staging.Send();
  if (status.ok()) status = Check(LaunchProduct(launch, stream));
  // Even after a failure, nothing may still be using the caller's scenes.
  status.Update(Check(cudaStreamSynchronize(stream)));
  staging.Rewind(staged);
  const int64_t samples = launch.reticle_count;
  const int64_t row_bytes = samples * int64_t{sizeof(double)};
  copier_.Copy(launch.frame_count, row_bytes, [&](int64_t first, int64_t end) {
    for (int64_t frame = first; frame < end; ++frame) {
      std::copy_n(scratch.radiances + frame * samples, samples,
                  part.scan.radiances.data() + frame * part.pitch);
    }
  });
  return status;
}

}  // namespace reticle::gpu
