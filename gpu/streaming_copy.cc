// Copies by non-temporal stores on x86-64, and in the ordinary way elsewhere.
#include "gpu/streaming_copy.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>

namespace reticle::gpu {

#if defined(__x86_64__)
namespace {

constexpr size_t kLineBytes = 64;
// A shorter copy is quicker through the caches.
constexpr int64_t kLeastStreamedBytes = 64 << 10;
// On a busy node the pixels have left this core's caches, and the copy mostly waits for them. So it
// reads several parts of a piece at once, and fetches ahead in each.
constexpr size_t kStreamedParts = 4;
constexpr size_t kFetchAheadBytes = 1024;

void StreamNarrowLine(const std::byte* from, std::byte* to) {
#pragma GCC unroll 4
  for (size_t at = 0; at < kLineBytes; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
}

[[gnu::target("avx512f")]] void StreamWideLine(const std::byte* from, std::byte* to) {
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), _mm512_loadu_si512(from));
}

template <auto StreamLine>
void StreamPiece(Bytes piece, std::byte* to) {
  const std::byte* const from = piece.data();
  const size_t first = std::min(piece.size(), -reinterpret_cast<uintptr_t>(to) % kLineBytes);
  const size_t lines = (piece.size() - first) / kLineBytes;
  const size_t end = first + lines * kLineBytes;
  const size_t part_bytes = lines / kStreamedParts * kLineBytes;
  std::memcpy(to, from, first);
  for (size_t line = first; line < first + part_bytes; line += kLineBytes) {
#pragma GCC unroll 4
    for (size_t part = 0; part < kStreamedParts; ++part) {
      const size_t at = line + part * part_bytes;
      __builtin_prefetch(from + std::min(at + kFetchAheadBytes, end), 0, 2);
      StreamLine(from + at, to + at);
    }
  }
  for (size_t at = first + kStreamedParts * part_bytes; at < end; at += kLineBytes) {
    StreamLine(from + at, to + at);
  }
  std::memcpy(to + end, from + end, piece.size() - end);
}

[[gnu::target("avx512f"), gnu::flatten]] void StreamWidePiece(Bytes piece, std::byte* to) {
  StreamPiece<StreamWideLine>(piece, to);
}

}  // namespace

void StreamingCopy(RopeReader& reader, std::byte* to, int64_t bytes, Vectors vectors) {
  if (bytes < kLeastStreamedBytes) return reader.CopyTo(to, bytes);
  const bool wide = vectors == Vectors::kWidest && __builtin_cpu_supports("avx512f");
  reader.Read(bytes, [&](Bytes piece) {
    wide ? StreamWidePiece(piece, to) : StreamPiece<StreamNarrowLine>(piece, to);
    to += piece.size();
  });
  _mm_sfence();
}
#else
void StreamingCopy(RopeReader& reader, std::byte* to, int64_t bytes, Vectors /*vectors*/) {
  reader.CopyTo(to, bytes);
}
#endif

}  // namespace reticle::gpu
