// Finds, waits for and copies the arrays that callers have on GPUs.

#include <algorithm>
#include <atomic>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/model/strides.h"
#include "gpu/cuda_backend.h"
#include "gpu/cuda_device.h"
#include "gpu/cuda_handles.h"
#include "gpu/kernels/kernels.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// Pixels of a type with no arithmetic, which pass through the gathering kernel with their bits.
PixelType PlainTypeOfSize(int bytes) {
  return bytes == 1   ? PixelType::kUint8
         : bytes == 2 ? PixelType::kUint16
         : bytes == 4 ? PixelType::kUint32
                      : PixelType::kFloat64;
}

class CudaCallersMemory final : public GpuMemory {
 public:
  absl::StatusOr<std::optional<int>> Locate(Bytes memory) const override {
    const absl::StatusOr<MemoryFacts> first = DescribeMemory(&memory.front());
    const absl::StatusOr<MemoryFacts> last = first.ok() ? DescribeMemory(&memory.back()) : first;
    if (!last.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat("no GPU's memory can be reached: ", last.status().message()));
    }
    return first->gpu == last->gpu ? first->gpu : std::nullopt;
  }

  absl::Status Await(int gpu, void* stream) const override {
    return On(gpu, [&] { return Check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream))); });
  }

  absl::Status Read(int gpu, const GpuImages& images, int64_t first,
                    std::span<std::byte> to) const override {
    // These bound the list of frames, and the GPU's memory for gathering any but a larger image.
    constexpr int64_t kPieceBytes = 16 << 20;
    constexpr int64_t kPieceFrames = 1 << 16;
    const int64_t each = images.shape.pixels() * PixelBytes(images.type);
    const int64_t at_once = std::clamp<int64_t>(kPieceBytes / each, 1, kPieceFrames);
    return On(gpu, [&] {
      std::vector<const std::byte*> frames;
      for (; !to.empty(); first += at_once, to = to.subspan(frames.size() * each)) {
        frames.resize(std::min(at_once, std::ssize(to) / each));
        FindCorners(images.strides, first, frames);
        RETICLE_RETURN_IF_ERROR(ReadPiece(images, frames, to.first(frames.size() * each)));
      }
      return absl::OkStatus();
    });
  }

  absl::Status Write(int gpu, Bytes from, std::byte* to) const override {
    return On(gpu, [&] {
      return RunAndWait([&](cudaStream_t stream) {
        return cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, stream);
      });
    });
  }

  absl::StatusOr<bool> AreFinite(int gpu, const GpuImages& image) const override {
    if (!IsFloat(image.type)) return true;
    bool are_finite = false;
    RETICLE_RETURN_IF_ERROR(On(gpu, [&]() -> absl::Status {
      // Pinning memory takes far longer than the check, so one call leaves its word for the next.
      PinnedBytes word(spare_words_[gpu].exchange(nullptr));
      if (word == nullptr) {
        RETICLE_ASSIGN_OR_RETURN(word, AllocatePinned(sizeof(int32_t)));
      }
      auto* const found = new (word.get()) int32_t(0);
      const ImageStrides& strides = image.strides;
      auto* const stream = static_cast<cudaStream_t>(image.stream);
      RETICLE_RETURN_IF_ERROR(
          Check(LaunchFiniteCheck({static_cast<const std::byte*>(strides.first_pixel), strides.row,
                                   strides.column, image.type},
                                  image.shape, found, stream)));
      RETICLE_RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream)));
      are_finite = *found == 0;
      word.reset(spare_words_[gpu].exchange(word.release()));
      return absl::OkStatus();
    }));
    return are_finite;
  }

  absl::StatusOr<MaskSurvey> Survey(int gpu, Bytes pixels, PixelType type) const override {
    int32_t worst = 0;
    RETICLE_RETURN_IF_ERROR(On(gpu, [&] {
      return WithMemory(sizeof(worst), [&](std::byte* found, cudaStream_t stream) {
        RETICLE_RETURN_IF_ERROR(Check(cudaMemsetAsync(found, 0, sizeof(worst), stream)));
        RETICLE_RETURN_IF_ERROR(
            Check(LaunchSurvey(pixels.data(), std::ssize(pixels) / PixelBytes(type), type,
                               reinterpret_cast<int32_t*>(found), stream)));
        return Check(cudaMemcpyAsync(&worst, found, sizeof(worst), cudaMemcpyDeviceToHost, stream));
      });
    }));
    return MaskSurvey{worst != kNotFinite, worst < kNoInt8 ? std::max(worst, 1) : 0};
  }

 private:
  static constexpr int kMostGpus = 256;

  // Calls `work` with the GPU current. The share in its context is kept, since the caller, who has
  // arrays there, has one too. There is no lock, which a fork could leave held.
  absl::Status On(int gpu, absl::FunctionRef<absl::Status()> work) const {
    if (gpu >= kMostGpus) return absl::OutOfRangeError("the host has too many GPUs");
    const std::shared_ptr<const CudaDevice>* device = devices_[gpu];
    if (device == nullptr) {
      RETICLE_ASSIGN_OR_RETURN(auto opened, CudaDevice::Open(gpu));
      auto made = std::make_unique<std::shared_ptr<const CudaDevice>>(std::move(opened));
      if (devices_[gpu].compare_exchange_strong(device, made.get())) device = made.release();
    }
    const CudaDevice::Scope scope(**device);
    return scope.status().ok() ? work() : scope.status();
  }

  // Has `enqueue` queue work that uses so much of the GPU's memory, and waits for it.
  static absl::Status WithMemory(
      int64_t bytes, absl::FunctionRef<absl::Status(std::byte*, cudaStream_t)> enqueue) {
    RETICLE_ASSIGN_OR_RETURN(const DeviceBytes memory, AllocateOnDevice(bytes));
    RETICLE_ASSIGN_OR_RETURN(const OwnedStream stream, NewStream());
    absl::Status status = enqueue(memory.get(), stream.get());
    status.Update(Check(cudaStreamSynchronize(stream.get())));
    return status;
  }

  static absl::Status ReadPiece(const GpuImages& images, std::span<const std::byte* const> frames,
                                std::span<std::byte> to) {
    const int64_t each = std::ssize(to) / std::ssize(frames);
    const auto has_gap = [&](const std::byte* one, const std::byte* next) {
      return next - one != each;
    };
    if (HasPackedRows(images) && std::ranges::adjacent_find(frames, has_gap) == frames.end()) {
      return RunAndWait([&](cudaStream_t stream) {
        return cudaMemcpyAsync(to.data(), frames[0], to.size(), cudaMemcpyDeviceToHost, stream);
      });
    }
    const PixelType type = PlainTypeOfSize(PixelBytes(images.type));
    const auto table_bytes = static_cast<int64_t>(frames.size_bytes());
    return WithMemory(table_bytes + std::ssize(to), [&](std::byte* table, cudaStream_t stream) {
      const GatherLaunch launch{.frames = {reinterpret_cast<const std::byte* const*>(table)},
                                .frame_count = static_cast<int32_t>(frames.size()),
                                .shape = images.shape,
                                .row_stride = images.strides.row,
                                .column_stride = images.strides.column,
                                .from_type = type,
                                .to_type = type,
                                .to = table + table_bytes};
      RETICLE_RETURN_IF_ERROR(Check(cudaMemcpyAsync(table, std::as_bytes(frames).data(),
                                                    table_bytes, cudaMemcpyHostToDevice, stream)));
      RETICLE_RETURN_IF_ERROR(Check(LaunchGather(launch, stream)));
      return Check(
          cudaMemcpyAsync(to.data(), launch.to, to.size(), cudaMemcpyDeviceToHost, stream));
    });
  }

  mutable std::atomic<const std::shared_ptr<const CudaDevice>*> devices_[kMostGpus] = {};
  mutable std::atomic<std::byte*> spare_words_[kMostGpus] = {};
};

}  // namespace

const GpuMemory& CallersMemory() {
  static const auto* const memory = new CudaCallersMemory;
  return *memory;
}

}  // namespace reticle::gpu
