// Fills the pinned buffer, and queues its copies to the device.
#include "gpu/staging.h"

#include <algorithm>

#include "core/numerics/summation.h"
#include "gpu/streaming_copy.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// The bus carries a piece of this size while the host stages the next.
constexpr int64_t kSendBytes = 384 << 10;

}  // namespace

absl::StatusOr<Staging> Staging::Create(int64_t capacity, cudaStream_t stream) {
  RETICLE_ASSIGN_OR_RETURN(PinnedBytes host, AllocatePinned(capacity));
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes device, AllocateOnDevice(capacity));
  return Staging(std::move(host), std::move(device), stream);
}

absl::StatusOr<const std::byte*> Staging::AddPixels(RopeReader& reader, int64_t bytes) {
  const int64_t start = Claim(bytes);
  for (int64_t at = start; at < start + bytes;) {
    const int64_t piece = std::min(kSendBytes, start + bytes - at);
    StreamingCopy(reader, host_.get() + at, piece);
    at += piece;
    if (at - sent_ >= kSendBytes) RETICLE_RETURN_IF_ERROR(SendUpTo(at));
  }
  return device_.get() + start;
}

absl::StatusOr<const std::byte*> Staging::AddPixels(RopeReader& reader, int64_t bytes,
                                                    HostCopier& copier) {
  if (bytes < HostCopier::kSharedBytes) return AddPixels(reader, bytes);
  const int64_t start = Claim(bytes);
  copier.Copy(bytes, 1, [&](int64_t first, int64_t end) {
    RopeReader part = reader;
    part.Skip(first);
    StreamingCopy(part, host_.get() + start + first, end - first);
  });
  reader.Skip(bytes);
  return device_.get() + start;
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
  if (start == end) return absl::OkStatus();
  return Check(cudaMemcpyAsync(device_.get() + start, host_.get() + start, end - start,
                               cudaMemcpyHostToDevice, stream_));
}

}  // namespace reticle::gpu
