// What the engine asks of a device. A back end trusts its caller: shapes, indices and rectangles
// have been checked before they arrive here.
#ifndef RETICLE_CORE_BACKEND_H_
#define RETICLE_CORE_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/model/frame.h"
#include "core/model/strides.h"
#include "core/numerics/encoding.h"
#include "core/numerics/integers.h"
#include "core/numerics/layer.h"
#include "core/numerics/missing.h"
#include "core/numerics/resampling.h"
#include "core/planning/frame_offsets.h"
#include "core/planning/placement.h"
#include "core/planning/terms.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"
#include "util/byte_rope.h"

namespace reticle {

// Owns memory on a back end's device. Only that back end may dereference the address. Destroying
// it may block.
using DeviceMemory = std::shared_ptr<std::byte>;

// Rows and reticles follow one another with no padding.
struct DeviceScene {
  std::byte* pixels = nullptr;
  Shape shape;
  PixelType type = PixelType::kFloat32;  // One of kPixelTypes, except in a stack or a product.
  // It applies to an edit's pixels, a stack's and a drawing's. A scan takes its scene as it is.
  Missing missing = Missing::kNan;
};

// A set's pixels that are not 0.
struct SparseView {
  const SparseEntry* entries = nullptr;
  const SparseTile* tiles = nullptr;
  const SparseIndex* index = nullptr;  // On the host.

  explicit operator bool() const { return index != nullptr; }
};

struct DeviceSet {
  const void* pixels = nullptr;
  SetShape shape;
  Encoding encoding = Encoding::kFloats;
  const float* values = nullptr;  // The table of a compact encoding.
  EvenSteps steps = {};           // If found, they give the same values as the table.
  // If given, a byte for each tile of each reticle. One that is not 0 marks a tile that is all 0.
  const uint8_t* zero_tiles = nullptr;
  // Unless it is 0, every pixel is an integer that an int8 holds, and of no greater magnitude.
  int32_t int8_bound = 0;
  const std::byte* packed = nullptr;  // If given, the copy that Backend::Pack made.
  // If given, scans and stacks read this, and not `pixels`. They then keep no sums.
  SparseView sparse = {};

  SetOutline outline() const { return {shape, sparse.index, encoding == Encoding::kSparse}; }
  int64_t row_bytes() const { return RowBytes(encoding, shape.reticle.width); }
  const std::byte* reticle(int64_t index) const {
    return static_cast<const std::byte*>(pixels) + index * shape.reticle.height * row_bytes();
  }
  // Null if none is known to be all 0.
  const uint8_t* zero_tiles_of(int64_t index) const {
    return zero_tiles != nullptr ? zero_tiles + index * TileCount(shape.reticle) : nullptr;
  }
};

// One sample's tile sums, which stay on the device from one frame to the next.
struct KeptTiles {
  double* sums = nullptr;  // One for each tile. If it is null, the sample keeps none.
  // The tiles to sum again, in order; the other sums are right as they are. With nullopt, all.
  // Samples of one batch may share sums only if none of them has a tile to sum.
  std::optional<std::span<const int32_t>> only_tiles;
};

// Overwrites `rects` in order, so the later wins where two overlap. `pixels` holds the rows of
// each in turn.
struct Edit {
  DeviceScene scene;
  std::span<const Rect> rects;
  const ByteRope* pixels = nullptr;
  std::optional<PixelType> type = {};  // Any that the scene's holds. The default is that one.
  GpuPixels on_gpu = {};               // In place of the others: the whole scene.
};

// Writes each strip of a canvas: the scene's pixels there, with the strip's layers drawn over them
// in order. Strips do not overlap, and at most one of them uses the carry.
struct Drawing {
  static constexpr int64_t kMostStrips = 1 << 14;
  static constexpr int64_t kMostUses = 1 << 15;
  static constexpr int64_t kCarryBytes = int64_t{kStripRows} * kStripColumns * sizeof(double);

  DeviceScene scene;            // If it has no pixels, it is dark.
  std::byte* canvas = nullptr;  // Of the scene's shape and CanvasType.
  double* carry = nullptr;      // On the device.
  std::span<const Strip> strips = {};
  std::span<const uint32_t> uses = {};       // Each is a place among the layers.
  std::span<const PlacedLayer> layers = {};  // No more than there are uses.
};

// A part of one sample at an angle, which would take too long whole. Rows are numbered through the
// tiles, kTileRows for each. The parts come in order, and the last writes the radiance.
struct SamplePart {
  // What each part leaves for the next, in host memory.
  struct Carry {
    std::vector<float> tile;        // The pixels so far of the tile that a part ends in.
    std::vector<double> tile_sums;  // For each placement in turn.
  };

  int32_t first_row = 0;
  int32_t end_row = 0;
  Carry* carry = nullptr;  // In a stack with views, the first of one for each view of the frame.
};

// Writes a radiance for each placement. Whatever lies outside the scene is dark.
struct Scan {
  DeviceScene scene;
  DeviceSet set;
  std::span<const Placement> placements;
  std::span<double> radiances;
  // If set, sample i's reticle is the template at degrees[i], which is finite. Of `set`, only the
  // reticle's shape then counts, which is the resampling's, and the placements' indices are
  // ignored.
  const Resampling* resampling = nullptr;
  std::span<const double> degrees = {};
  std::span<const KeptTiles> kept = {};  // One for each sample, or none. Never with a resampling.
  // Only with a resampling, and one sample or its neighbours, for a back end that splits_samples.
  std::optional<SamplePart> part = {};
  bool writes_to_gpu = false;  // Whether the radiances are in a GPU's memory, and not the host's.

  // Whether its sums may be taken in integers.
  bool IsExact() const {
    return resampling == nullptr && SumsAreExact(scene.type, set.int8_bound, set.shape.reticle);
  }

  // `count` of the samples, from `first`.
  Scan Slice(size_t first, size_t count) const {
    return {scene,
            set,
            placements.subspan(first, count),
            radiances.subspan(first, count),
            resampling,
            resampling != nullptr ? degrees.subspan(first, count) : degrees,
            kept.empty() ? kept : kept.subspan(first, count),
            part,
            writes_to_gpu};
  }
};

// Frames, each under the same samples. On a GPU a frame has at most kMaxStackFrameBytes, unless it
// CanBeScanned where it lies.
struct StackScan {
  // The most samples in a stack that blends.
  static constexpr int64_t kMostBlendedSamples = 1 << 15;

  // The samples, and the first frame's radiances. The scene's `pixels` is ignored.
  Scan scan;
  const ByteRope* pixels = nullptr;  // Frames, one after another.
  int64_t first_frame = 0;           // Among those.
  int64_t frames = 0;
  int64_t pitch = 0;                         // From one frame's radiances to the next's.
  PixelOrder order = PixelOrder::kRowMajor;  // Column-major pixels are in one piece.
  GpuPixels on_gpu = {};                     // In place of `pixels`.
  // These are for frames with offsets of their own. There are views for each of the `frames`. If
  // any frame has several, the samples' own offsets are needed to blend them.
  std::span<const FrameViews> views = {};
  int32_t most_views = 1;  // No frame has more. It is at most kMostViews.
  std::span<const SubpixelOffset> sample_offsets = {};
  // If given, only these parts of a frame are read. With `is_partial`, `pixels` has no others.
  // Without, it is row-major and in one piece.
  std::span<const PixelRun> runs = {};
  bool is_partial = false;

  double* RadiancesOf(int64_t frame) const { return scan.radiances.data() + frame * pitch; }
  bool blends() const { return most_views > 1; }
  // How many frames may be computed at once, by a lane that has room for so many sums of views.
  int64_t FramesToBlend(int64_t room) const {
    return blends() ? room / most_views / std::ssize(scan.placements) : frames;
  }
  int64_t frame_bytes() const { return scan.scene.shape.pixels() * PixelBytes(scan.scene.type); }
  // What a frame takes in `pixels`.
  int64_t sent_frame_bytes() const {
    return is_partial ? PixelsIn(runs) * PixelBytes(scan.scene.type) : frame_bytes();
  }
};

// Some terms of an adjoint, in one region of the image of each row of weights.
struct BackProjection {
  static constexpr int64_t kMostTerms = 1 << 14;
  // With one row of weights, and not at angles, there may be more.
  static constexpr int64_t kMostOneRowTerms = 1 << 16;
  static constexpr int64_t kMostRows = 1 << 14;
  // The most pixels in all the rows' regions, and the most rows times terms.
  static constexpr int64_t kMostNumbers = 1 << 20;

  DeviceSet set;
  // As in a Scan. The degrees are for each of the weights' samples.
  const Resampling* resampling = nullptr;
  std::span<const double> degrees = {};
  std::span<const Term> terms = {};  // The first begins a chain.
  Weights weights = {};
  Rect region = {};
  double* images = nullptr;  // The first row's pixels of the region, row after row.
  int64_t pitch = 0;         // From one row's pixels to the next's.
  bool adds = false;  // Whether they have the sums of earlier chains. If not, they start at 0.
  bool writes_to_gpu = false;

  // A dense set counts as sparse if its sparse form is read.
  SetOutline outline() const {
    return {set.shape, set.sparse.index, static_cast<bool>(set.sparse)};
  }
  // For weights on the host, and a thread in the standard floating-point environment.
  double WeightOf(int64_t row, int32_t term) const {
    return weights.numbers[row * weights.per_row() + terms[term].sample] * terms[term].share;
  }
};

// Whether the kernels that scan can read the caller's images where they lie.
inline bool CanBeScanned(const GpuImages& images, Missing missing) {
  return NeedsNoChange(missing, images.type) && HasPackedRows(images);
}

// All the edits, at most one for each scene; then all the drawings, at most one for each canvas;
// and then all the scans. Stacks and back projections touch no scene.
struct Batch {
  std::span<const Edit> edits;
  std::span<const Scan> scans;
  std::span<const StackScan> stacks = {};
  std::span<const Drawing> drawings = {};
  std::span<const BackProjection> back_projections = {};
};

// A queue into the device, with its own scratch memory, for one thread at a time. Lanes run side
// by side, so one's copies overlap another's arithmetic; a scene that one of them edits must be in
// no other's batch.
class Lane {
 public:
  virtual ~Lane() = default;

  // Runs a batch of any size to its end. After an error the device cannot be trusted.
  virtual absl::Status Run(const Batch& batch) = 0;
};

struct BackendInfo {
  std::string name;    // "cuda" or "cpu".
  std::string device;  // For people to read.
  int lanes = 1;       // How many lanes it takes to keep the device busy.
  // The most multiplications that one session may put in a batch, and that a whole batch may hold.
  // The first sets how long a frame can be kept waiting by another session's.
  int64_t turn_work = 0;
  int64_t batch_work = 0;
  // Whether the device is the host, so that a scan can read a scene in any memory.
  bool shares_host_memory = false;
  // How many multiplications of a large stack take the time of one in a scan.
  int64_t stack_speedup = 1;
  // The fewest tiles in a reticle for which keeping their sums saves more than it costs.
  int32_t min_kept_tiles = 1;
  // Whether a stack's work, like a scan's, leaves out the tiles that are all 0.
  bool stacks_skip_zero_tiles = false;
  // Whether a Scan may have a part. A GPU needs the whole of a sample to be busy, and is done with
  // the largest in milliseconds.
  bool splits_samples = false;
  std::string notice = {};      // What an operator should know of this device, if anything.
  std::optional<int> gpu = {};  // CUDA's number for the device, if it is a GPU.
};

// Thread-safe. It must outlive its lanes and its memory.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;

  // The device's free memory, or nothing if it shares the host's.
  virtual std::optional<int64_t> FreeBytes() const = 0;

  // What an allocation of `bytes` takes from the device.
  virtual int64_t Footprint(int64_t bytes) const = 0;

  // Uninitialised memory. RESOURCE_EXHAUSTED, if there is too little, leaves the device usable.
  virtual absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) = 0;

  // Both are complete, and visible to every lane, when they return.
  virtual absl::Status Zero(std::byte* destination, int64_t bytes) = 0;
  virtual absl::Status Write(std::byte* destination, Bytes source) = 0;

  // Copies from the device to the host.
  virtual absl::Status Read(const std::byte* source, std::span<std::byte> destination) = 0;

  // Makes `rows` rows, from `first_row`, of the set of `count` reticles that begins at `set`. Rows
  // are numbered through the whole set, and reticle k is at AngleOf(k, count). Like Write, it is
  // complete and visible to every lane when it returns.
  virtual absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row,
                              int64_t rows, float* set) = 0;

  // The size of a copy of the stack's set that would spare such stacks from packing it, or 0 if
  // none would be used.
  virtual int64_t PackedBytes(const StackScan& /*stack*/) const { return 0; }
  // Makes that copy. Like Write, it is complete and visible to every lane when it returns.
  virtual absl::Status Pack(const DeviceSet& /*set*/, std::byte* /*copy*/) {
    return absl::UnimplementedError("this back end packs no set");
  }

  virtual absl::StatusOr<std::unique_ptr<Lane>> NewLane() = 0;
};

}  // namespace reticle

#endif  // RETICLE_CORE_BACKEND_H_
