#include "gpu/staging.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "core/summation.h"
#include "util/status_macros.h"

namespace reticle::gpu {
namespace {

// The bus carries one such piece while the host stages the next.
constexpr int64_t kPieceBytes = 384 << 10;

// Only the device will read these bytes, so a long run of them is written past the caches. That
// spares the host a read of each line that it is about to overwrite.
void CopyForDevice(RopeReader& reader, std::byte* to, int64_t bytes) {
#if defined(__x86_64__)
  constexpr int64_t kLongRun = 64 << 10;
  constexpr size_t kLine = 64;
  if (bytes >= kLongRun) {
    reader.Read(bytes, [&](Bytes piece) {
      size_t at = std::min(piece.size(), -reinterpret_cast<uintptr_t>(to) % kLine);
      std::memcpy(to, piece.data(), at);
      for (; at + kLine <= piece.size(); at += kLine) {
        const auto* from = reinterpret_cast<const __m128i*>(piece.data() + at);
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          _mm_stream_si128(reinterpret_cast<__m128i*>(to + at) + i, _mm_loadu_si128(from + i));
        }
      }
      std::memcpy(to + at, piece.data() + at, piece.size() - at);
      to += piece.size();
    });
    _mm_sfence();
    return;
  }
#endif
  reader.CopyTo(to, bytes);
}

}  // namespace

absl::StatusOr<Staging> Staging::Create(int64_t capacity, cudaStream_t stream) {
  RETICLE_ASSIGN_OR_RETURN(PinnedBytes host, AllocatePinned(capacity));
  RETICLE_ASSIGN_OR_RETURN(DeviceBytes device, AllocateOnDevice(capacity));
  return Staging(std::move(host), std::move(device), stream);
}

absl::StatusOr<const std::byte*> Staging::AddPixels(RopeReader& reader, int64_t bytes) {
  const int64_t start = Claim(bytes);
  for (int64_t at = start; at < start + bytes;) {
    const int64_t piece = std::min(kPieceBytes, start + bytes - at);
    CopyForDevice(reader, host_.get() + at, piece);
    at += piece;
    if (at - sent_ >= kPieceBytes) RETICLE_RETURN_IF_ERROR(SendUpTo(at));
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
    CopyForDevice(part, host_.get() + start + first, end - first);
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
