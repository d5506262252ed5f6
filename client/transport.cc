#include "client/transport.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"

namespace reticle::client {

absl::Status ForEachChunk(const ReticleSet& set, int64_t most_bytes,
                          absl::FunctionRef<bool(const ByteRope&)> send) {
  const int64_t chunk_pixels = most_bytes / int64_t{sizeof(float)};
  const int64_t pixels = set.shape().pixels();
  const int64_t at_once = std::max<int64_t>(1, chunk_pixels / pixels);
  for (int64_t first = 0; first < set.count(); first += at_once) {
    const int64_t count = std::min(at_once, set.count() - first);
    const auto buffer = std::make_shared_for_overwrite<float[]>(count * pixels);
    const std::span loaded(buffer.get(), count * pixels);
    for (int64_t i = 0; i < count; ++i) {
      const absl::Status status =
          set.Load(static_cast<int32_t>(first + i), loaded.subspan(i * pixels, pixels));
      if (status.ok()) continue;
      return absl::FailedPreconditionError(
          absl::StrCat("cannot load reticle ", first + i, ": ", status.message()));
    }
    for (std::span<const float> rest = loaded; !rest.empty();) {
      const auto chunk = rest.first(std::min<size_t>(rest.size(), chunk_pixels));
      if (!send(ByteRope({std::as_bytes(chunk)}, buffer))) return absl::OkStatus();
      rest = rest.subspan(chunk.size());
    }
  }
  return absl::OkStatus();
}

}  // namespace reticle::client
