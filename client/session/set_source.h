// Where a ReticleSet's pixels come from, and how they are encoded, hashed and cut into chunks.
// ReticleSet's own ways to make a set are built from these parts, and so are Python's.
#ifndef RETICLE_CLIENT_SESSION_SET_SOURCE_H_
#define RETICLE_CLIENT_SESSION_SET_SOURCE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/model/messages.h"
#include "core/model/sparse_index.h"
#include "core/planning/placement.h"
#include "reticle/reticle_set.h"
#include "util/byte_rope.h"

namespace reticle::client {

// A good size for a chunk: large enough for speed, and small enough to stay in a cache.
inline constexpr int64_t kChunkBytes = 1 << 20;

// Gives whole reticles from `first` on: at least one, and at most `most`. They may lie in
// `scratch`, and need last only until this thread next calls it. Threads may call it at once.
using ReadReticles = std::function<absl::StatusOr<Bytes>(int32_t first, int32_t most,
                                                         std::vector<std::byte>& scratch)>;

// A sparse set as it is sent.
struct SparseRecords {
  std::vector<SparseRecord> all;
  std::vector<int64_t> starts;  // Of each reticle.
};

// An outline that keeps its index alive, without the set's pixels.
struct SharedOutline : SetOutline {
  std::shared_ptr<const SparseIndex> owner = {};
};

struct SetSource {
  SetShape shape;
  ReadReticles read;               // It gives the reticles in the encoding in which they are sent.
  std::vector<float> values = {};  // The table of a compact set. Empty for float32.

  // These two are as in AttachRequest, and only for a session in place or with a local member.
  bool is_private = false;
  LentPixels lent = {};

  // Only a sparse set has these. Its `read` then gives records, in place of reticles.
  std::shared_ptr<const SparseRecords> records = {};
  std::optional<int32_t> clipped = {};  // The first reticle whose patch lost pixels at the edge.
  // HashSet makes this for a sparse set, and for a dense one that is mostly 0.
  std::shared_ptr<const SparseIndex> index = {};

  SetOutline outline() const { return {shape, index.get(), records != nullptr}; }
  // Of the set that frames sample, once these pixels have been attached by `request`.
  SharedOutline SampledOutline(const AttachRequest& request) const {
    return request.recipe ? SharedOutline{request.sampled_shape()}
                          : SharedOutline{outline(), index};
  }
  std::optional<int64_t> nonzero_pixels() const {
    return records ? std::optional(std::ssize(records->all) - shape.count) : std::nullopt;
  }
  // Of a dense set.
  int64_t reticle_bytes() const {
    return SetShape{shape.reticle, 1}.bytes(EncodingWith(values.size()));
  }
};

// Reads `all`, which is reticles of that size one after another. `owner` may keep them alive.
ReadReticles ReadFromMemory(Bytes all, int64_t reticle_bytes,
                            std::shared_ptr<const void> owner = nullptr);

// The lesser and the greater byte in masks of bytes, if they hold only one or two. Otherwise
// nothing. It reads no further than it needs to.
using TwoBytes = std::array<uint8_t, 2>;
absl::StatusOr<std::optional<TwoBytes>> FindTwoBytes(SetShape shape, const ReadReticles& read,
                                                     const SetCheck& check);

// Masks of bytes, each of which transmits `value_of` itself. With `two` they travel as bits.
SetSource SourceOfBytes(SetShape shape, ReadReticles read, std::optional<TwoBytes> two,
                        absl::FunctionRef<float(uint8_t)> value_of);

// Whether masks' pixels can be divided by this.
absl::Status CheckFullScale(double full_scale);

// Writes each of the masks' pixels, which are aligned for their type, over `full_scale`.
void ScaleMasks(PixelType type, const std::byte* pixels, double full_scale, std::span<float> out);

// A private set of masks on a GPU, which must not change while it is attached. Nullopt unless they
// are finite, have no gaps, and are of float32 or bytes.
absl::StatusOr<std::optional<SetSource>> LendFromGpu(GpuImages images, bool are_bool);

// The same set, from a copy of its pixels as they travel.
absl::StatusOr<SetSource> CopyOf(const SetSource& source, const SetCheck& check);

// Reads the whole set, to check that it is finite and to hash it.
absl::StatusOr<ReticleSet> HashSet(SetSource source, const SetCheck& check);

// The same reticles as dense float32 pixels.
absl::StatusOr<ReticleSet> AsFloats(const ReticleSet& set, const SetCheck& check = {});

// Passes a set's pixels to `send`, in order, at most `most_bytes` at a time, until that returns
// false. A chunk lasts only for that call. A loader's error is FAILED_PRECONDITION.
absl::Status ForEachChunk(const SetSource& source, int64_t most_bytes,
                          absl::FunctionRef<bool(const ByteRope&)> send);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_SET_SOURCE_H_
