#include "client/transport.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

absl::Status AsLoaderError(int32_t index, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot load reticle ", index, ": ", status.message()));
}

}  // namespace

absl::Status ForEachChunk(const ReticleSet& set, int64_t most_bytes,
                          absl::FunctionRef<bool(const ByteRope&)> send) {
  const size_t chunk_bytes = most_bytes / sizeof(float) * sizeof(float);
  const int64_t each = set.encoded_bytes();
  const int64_t at_once = std::max<int64_t>(1, most_bytes / each);
  for (int64_t first = 0; first < set.count(); first += at_once) {
    const int64_t count = std::min(at_once, set.count() - first);
    const auto buffer =
        std::make_shared_for_overwrite<float[]>(CeilDiv(count * each, sizeof(float)));
    const std::span loaded(reinterpret_cast<std::byte*>(buffer.get()), count * each);
    for (int64_t i = 0; i < count; ++i) {
      const auto index = static_cast<int32_t>(first + i);
      RETICLE_RETURN_IF_ERROR(
          AsLoaderError(index, set.Encode(index, loaded.subspan(i * each, each))));
    }
    for (Bytes rest = loaded; !rest.empty();) {
      const Bytes chunk = rest.first(std::min(rest.size(), chunk_bytes));
      if (!send(ByteRope({chunk}, buffer))) return absl::OkStatus();
      rest = rest.subspan(chunk.size());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ReticleSet> AsFloats(const ReticleSet& set) {
  if (set.values().empty()) return set;
  return ReticleSet::FromLoader(set.shape(), set.count(),
                                [set](int32_t index, std::span<float> pixels) {
                                  return AsLoaderError(index, set.Load(index, pixels));
                                });
}

}  // namespace reticle::client
