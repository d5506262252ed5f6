#ifndef RETICLE_RETICLE_SET_H_
#define RETICLE_RETICLE_SET_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/digest.h"
#include "reticle/geometry.h"
#include "reticle/gpu_images.h"

namespace reticle {

namespace client {
struct SetSource;
}  // namespace client

// What is known of a set that is still being made.
struct SetSize {
  Shape shape;
  int32_t count = 0;
  // Of its pixels as they will be sent. For masks of bytes it grows once a third value is seen.
  int64_t least_bytes = 0;
};

// A check that is called before each reticle, or block of them, is loaded while a set is made. If
// it returns an error, the set is not made. FitsPool, in set_check.h, is such a check.
using SetCheck = std::function<absl::Status(const SetSize& size)>;

// One pixel of a sparse set.
struct SparsePixel {
  int32_t reticle = 0;
  int32_t row = 0;
  int32_t column = 0;
  double value = 0;

  friend bool operator==(const SparsePixel&, const SparsePixel&) = default;
};

// A small image, and its place in a reticle that is otherwise 0.
struct Patch {
  Rect place;
  std::span<const double> pixels;  // Row after row.
};

// Reticles of one shape, with finite float32 pixels. Immutable, and cheap to copy. A session keeps
// the sets that it has attached, so that it can give them to another node.
class ReticleSet {
 public:
  // Fills `pixels` with reticle `index`, the same every time. It is called for each reticle when
  // the set is made and whenever a node lacks the set, on the thread that is calling the library.
  using Loader = std::function<absl::Status(int32_t index, std::span<float> pixels)>;

  // One reticle after another. Doubles are rounded.
  static absl::StatusOr<ReticleSet> FromPixels(Shape shape, std::vector<float> pixels);
  static absl::StatusOr<ReticleSet> FromPixels(Shape shape, std::span<const double> pixels);

  // Makes a set whose pixels are loaded when needed, and not kept in this process.
  static absl::StatusOr<ReticleSet> FromLoader(Shape shape, int32_t count, Loader loader,
                                               const SetCheck& check = {});

  // Masks of bytes, each of which transmits its value over `full_scale`. They are hashed, sent and
  // stored as bytes, or as bits if they have only two values.
  static absl::StatusOr<ReticleSet> FromBytes(Shape shape, std::span<const uint8_t> pixels,
                                              double full_scale = 1);

  // Like FromBytes with a loader, which may be called twice for each reticle when the set is made.
  using ByteLoader = std::function<absl::Status(int32_t index, std::span<uint8_t> pixels)>;
  static absl::StatusOr<ReticleSet> FromByteLoader(Shape shape, int32_t count, ByteLoader loader,
                                                   double full_scale = 1,
                                                   const SetCheck& check = {});

  // Copies masks of any type from a GPU. Each pixel transmits its value over `full_scale`, and
  // those of uint8 are as compact as FromBytes makes them.
  static absl::StatusOr<ReticleSet> FromGpu(const GpuImages& masks, double full_scale = 1);

  // A sparse set is hashed, sent and held at the size of its pixels that are not 0, and has the
  // bits of the same masks dense. It may be as large as a scene. Only those pixels must stay inside
  // the scene under Edge::kError. It cannot be drawn as a layer.
  //
  // The pixels may come in any order. Those at one place are added, in order, and then rounded.
  static absl::StatusOr<ReticleSet> FromSparse(Shape shape, int32_t count,
                                               std::span<const SparsePixel> pixels);

  // A sparse set with a reticle for each patch. Whatever lies outside `shape` is cut off. If that
  // is not all 0, only a session with Edge::kZero attaches the set.
  static absl::StatusOr<ReticleSet> FromPatches(Shape shape, std::span<const Patch> patches);

  bool is_sparse() const;
  // Of a sparse set, the pixels that are not 0, in reading order.
  std::vector<SparsePixel> NonzeroPixels() const;

  Shape shape() const;
  int32_t count() const;
  const Digest& digest() const { return digest_; }

  // `index` is below count(), and `pixels` is as large as a reticle.
  absl::Status Load(int32_t index, std::span<float> pixels) const;

  // A dense set as it travels, which reticle.proto describes: its table of values, which is empty
  // for float32 pixels, and one reticle's encoded_bytes(), into memory aligned for a float. A
  // sparse set gives float32 pixels.
  const std::vector<float>& values() const;
  int64_t encoded_bytes() const;
  absl::Status Encode(int32_t index, std::span<std::byte> bytes) const;

  // This constructor and source() are for the library itself.
  ReticleSet(client::SetSource source, const Digest& digest);
  const client::SetSource& source() const { return *source_; }

 private:
  std::shared_ptr<const client::SetSource> source_;
  Digest digest_;
};

// Gathers a set one reticle at a time, in any order. Each is copied, so one buffer can serve all.
class ReticleSetBuilder {
 public:
  ReticleSetBuilder(Shape shape, int32_t count) : shape_(shape), count_(count) {}

  // A reticle given again replaces the earlier one. Doubles are rounded.
  absl::Status Set(int32_t index, std::span<const float> pixels);
  absl::Status Set(int32_t index, std::span<const double> pixels);

  // An error names a reticle that was never given. The builder keeps its reticles.
  absl::StatusOr<ReticleSet> Build() const;

 private:
  Shape shape_;
  int32_t count_;
  std::vector<std::shared_ptr<const std::vector<float>>> reticles_;
};

}  // namespace reticle

#endif  // RETICLE_RETICLE_SET_H_
