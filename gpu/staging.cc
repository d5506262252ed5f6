// Fills the pinned buffer, and queues its copies to the device.
#include "gpu/staging.h"

#include <algorithm>

#include "core/numerics/summation.h"
#include "core/planning/partial_frames.h"
#include "gpu/cuda_device.h"
#include "gpu/streaming_copy.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// The bus carries a piece of this size while the host stages the next.
constexpr int64_t kSendBytes = 384 << 10;
// Fewer bytes than this are copied on the host sooner than by a transfer of their own.
constexpr int64_t kLeastPinnedBytes = 128 << 10;

// If the reader's next bytes are many and pinned, takes them and returns the first. Otherwise null.
const std::byte* TakePinned(RopeReader& reader, int64_t bytes) {
  if (bytes < kLeastPinnedBytes || std::ssize(reader.Peek()) < bytes) return nullptr;
  const std::byte* first = reader.Peek().data();
  if (DescribeMemory(first).value_or(MemoryFacts{}).pinned_bytes < bytes) return nullptr;
  reader.Skip(bytes);
  return first;
}

}  // namespace

absl::StatusOr<Staging> Staging::Create(int64_t capacity, cudaStream_t stream) {
  RETICLE_ASSIGN_OR_RETURN(PinnedBytes host, AllocatePinned(capacity));
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes device, AllocateOnDevice(capacity));
  return Staging(std::move(host), std::move(device), stream);
}

absl::StatusOr<const std::byte*> Staging::AddPixels(RopeReader& reader, int64_t bytes) {
  const int64_t start = Claim(bytes);
  if (const std::byte* pinned = TakePinned(reader, bytes)) {
    RETICLE_RETURN_IF_ERROR(SendUpTo(start));
    RETICLE_RETURN_IF_ERROR(Copy(pinned, start, bytes, stream_));
    sent_ = used_;
    return device_.get() + start;
  }
  for (int64_t at = start; at < start + bytes;) {
    const int64_t piece = std::min(kSendBytes, start + bytes - at);
    StreamingCopy(reader, host_.get() + at, piece);
    at += piece;
    if (at - sent_ >= kSendBytes) RETICLE_RETURN_IF_ERROR(SendUpTo(at));
  }
  return device_.get() + start;
}

absl::StatusOr<const std::byte*> Staging::PlacePixels(RopeReader& reader, int64_t place,
                                                      int64_t bytes, HostCopier& copier,
                                                      cudaStream_t stream) {
  if (const std::byte* pinned = TakePinned(reader, bytes)) {
    RETICLE_RETURN_IF_ERROR(Copy(pinned, place, bytes, stream));
  } else if (bytes >= HostCopier::kSharedBytes) {
    copier.Copy(bytes, [&](int64_t first, int64_t end) {
      RopeReader part = reader;
      part.Skip(first);
      StreamingCopy(part, host_.get() + place + first, end - first);
    });
    reader.Skip(bytes);
    RETICLE_RETURN_IF_ERROR(Copy(host_.get() + place, place, bytes, stream));
  } else {
    for (int64_t at = place; at < place + bytes; at += kSendBytes) {
      const int64_t piece = std::min(kSendBytes, place + bytes - at);
      StreamingCopy(reader, host_.get() + at, piece);
      RETICLE_RETURN_IF_ERROR(Copy(host_.get() + at, at, piece, stream));
    }
  }
  return device_.get() + place;
}

absl::StatusOr<const std::byte*> Staging::PlaceRuns(Bytes frames, SceneLayout frame,
                                                    std::span<const PixelRun> runs, int64_t place,
                                                    HostCopier& copier, cudaStream_t stream) {
  const int64_t each = PixelsIn(runs) * frame.pixel_bytes();
  copier.Copy(std::ssize(frames), [&](int64_t first, int64_t end) {
    for (int64_t i = CeilDiv(first, frame.bytes()); i < CeilDiv(end, frame.bytes()); ++i)
      PackRuns(&frames[i * frame.bytes()], runs, frame.pixel_bytes(),
               host_.get() + place + i * each);
  });
  RETICLE_RETURN_IF_ERROR(
      Copy(host_.get() + place, place, std::ssize(frames) / frame.bytes() * each, stream));
  return device_.get() + place;
}

absl::Status Staging::RewindWhenRead(int64_t bytes) {
  if (used_ == bytes) return absl::OkStatus();
  Rewind(bytes);
  return Check(cudaStreamSynchronize(stream_));
}

const std::byte* Staging::AddBytes(Bytes table) {
  const int64_t start = Claim(std::ssize(table));
  std::ranges::copy(table, host_.get() + start);
  return device_.get() + start;
}

int64_t Staging::Claim(int64_t bytes) {
  const int64_t start = used_;
  used_ += RoundUp(bytes, kAlignment);
  return start;
}

absl::Status Staging::SendUpTo(int64_t end) {
  const int64_t start = std::exchange(sent_, end);
  return start == end ? absl::OkStatus() : Copy(host_.get() + start, start, end - start, stream_);
}

absl::Status Staging::Copy(const std::byte* from, int64_t place, int64_t bytes,
                           cudaStream_t stream) {
  return Check(cudaMemcpyAsync(device_.get() + place, from, bytes, cudaMemcpyHostToDevice, stream));
}

}  // namespace reticle::gpu
