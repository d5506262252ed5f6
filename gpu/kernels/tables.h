// The kernels' arguments, and the tables that they point to. Pointers are addresses on the device.
#ifndef RETICLE_GPU_KERNELS_TABLES_H_
#define RETICLE_GPU_KERNELS_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/numerics/blending.h"
#include "core/numerics/encoding.h"
#include "core/numerics/layer.h"
#include "core/numerics/resampling.h"
#include "core/numerics/sparse.h"
#include "core/numerics/summation.h"
#include "core/planning/shift.h"
#include "core/planning/sparse_tables.h"
#include "gpu/kernels/product_kernel.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle::gpu {

// What the plans and launches need to know of a device.
struct DeviceTraits {
  int64_t cache_bytes = 0;         // The size of the L2 cache.
  int32_t shared_bytes = 0;        // The most shared memory for a copy of a template.
  bool fold_starts_early = false;  // The fold can be launched while the scan still runs.
  int float64_slowness = 0;        // The float32 rate over the float64 rate.
  bool has_float64_cores = false;  // Its tensor cores add float64 in the order of a chain of FMAs.
  int32_t multiprocessors = 1;
  int32_t integer_shared_bytes = 0;  // What the int8 kernel needs, as built for this device.
  // For tests: every product that this kernel can compute takes it, and the rest run as scans.
  std::optional<ProductKernel> only_kernel = {};

  // Cards for graphics and inference have few float64 units.
  bool has_slow_float64() const { return float64_slowness > 4; }
};

// The part of a DeviceSet that the kernels read.
struct SetView {
  const std::byte* pixels;
  const float* values;
  const uint8_t* zero_tiles;
  Shape reticle;
  Encoding encoding;

  // A plain set has kernels of its own, which need fewer registers.
  constexpr bool plain() const { return encoding == Encoding::kFloats && zero_tiles == nullptr; }
};

// A block of template_shared.cu sums a macro tile of this shape, which changes no result.
inline constexpr int kTilesPerMacroTile = 8;
inline constexpr int kMacroTileRows = kTilesPerMacroTile * kTileRows;
inline constexpr int kMostFootprintColumns = 160;  // Of the template, under one macro tile.

// Where one sample's reticle lies.
struct alignas(16) Window {
  const std::byte* scene;
  Shape scene_shape;
  int32_t top;
  int32_t left;
  double* sums;  // One for each of the sample's tiles.
};

// A bundle is samples that use one reticle. A warp reads a tile of it once, for all of them.
struct alignas(16) Bundle {
  int32_t reticle;
  uint32_t first_window;
  uint32_t windows;
};

// A group is bundles of one set. Each pair of a tile and a bundle is a job for one warp, numbered
// tile by tile, so warps that run together read the same part of the scenes.
struct alignas(16) BundleGroup {
  SetView set;
  uint32_t tiles_across;
  uint32_t first_bundle;
  uint32_t bundles;
  uint32_t first_job;
};

// The groups over scenes of one type, whose sets are all plain or all not.
struct ScanLaunch {
  PixelType type;
  bool plain;
  bool squares;  // Whether each four windows are the neighbours of an offset between pixels.
  const BundleGroup* groups;
  uint32_t group_count;
  uint32_t jobs;
  BundleGroup first_group;  // A copy of groups[0], which saves a lone frame a trip to memory.
  const Bundle* bundles;
  const Window* windows;
};

// A sample with kept sums, of which only some are to be summed again.
struct alignas(16) KeptSample {
  Window window;
  SetView set;
  int32_t reticle;
  PixelType type;
};

// One warp's job: a tile of a KeptSample.
struct StaleTile {
  uint32_t sample;
  uint32_t tile;
};

struct StaleLaunch {
  const KeptSample* samples;
  const StaleTile* tiles;
  uint32_t tile_count;
};

// A scan of a plain set that is alone in its batch, and keeps no sums. It travels whole in the
// kernel's arguments, and so waits neither for a copy nor for a table to come from memory.
struct LoneLaunch {
  static constexpr int kMaxPlacements = 128;

  PixelType type;
  const std::byte* scene;
  Shape scene_shape;
  const float* set;
  Shape reticle;
  uint32_t samples;
  struct {
    int32_t reticle, top, left;
  } placements[kMaxPlacements];
};

// The template at an exact angle, and the samples that share its resampling: one, or the neighbours
// of an offset between pixels. The kernel of template_shared.cu takes only one.
struct alignas(16) AngleSample {
  static constexpr int kMostWindows = 4;

  Window windows[kMostWindows];
  Resampler resampler;
  uint32_t window_count;
};

// Samples at exact angles that one kernel can serve.
struct AngleLaunch {
  PixelType type;
  Interpolation method;
  Shape reticle;
  int32_t shared_floats;  // What template_shared.cu's kernel needs, or 0 to use template.cu's.
  const AngleSample* samples;
  uint32_t sample_count;
};

// Makes the rows of a set from `first_row` up to `end_row`, which is greater.
struct RenderLaunch {
  Resampling resampling;
  int32_t count;
  int64_t first_row;
  int64_t end_row;
  float* set;
};

// Where one sample's tile sums are.
struct alignas(16) TileSums {
  const double* sums;
  uint32_t tiles;
  double* radiance;  // Null unless it stays on the device.
};

// With no table, the samples have `tiles` sums each, one after another in the lane's own memory.
struct FoldLaunch {
  const TileSums* table;
  uint32_t tiles;
  uint32_t samples;
  bool starts_early;  // As in DeviceTraits.
  double* radiances;  // With no table, where they go if they stay on the device.
};

// A list whose items are evenly spaced needs no table, and so no copy to the device.
template <typename T>
struct ItemList {
  const T* table;
  T first;
  int64_t step;

  RETICLE_HOST_DEVICE T operator[](int32_t index) const {
    return table != nullptr ? table[index] : static_cast<T>(first + index * step);
  }
};

using FrameList = ItemList<const std::byte*>;  // Of each frame's top left pixel.

// Copies frames to `to`, one after another and row after row.
struct GatherLaunch {
  FrameList frames;
  int32_t frame_count;
  Shape shape;
  int64_t row_stride;  // In bytes.
  int64_t column_stride;
  PixelType from_type;
  PixelType to_type;  // Little-endian.
  bool skips_nans;
  std::byte* to;
};

// Writes partial frames into whole ones at `to`, which are 0 already.
struct ScatterLaunch {
  struct Run {
    int32_t in_frame;
    int32_t in_part;
  };

  const std::byte* parts;  // One frame's after another.
  int32_t frame_count;
  int32_t part_pixels;
  int32_t frame_pixels;
  const Run* runs;
  int32_t run_count;
  PixelType from_type;
  PixelType to_type;  // Little-endian.
  bool skips_nans;
  std::byte* to;
};

// A SparsePlan, for some of a product's frames.
struct SparseLaunch {
  PixelType type;  // Little-endian.
  Shape scene_shape;
  FrameList frames;
  const Shift* shifts;  // One for each frame, or null.
  int32_t first_frame;  // Among those.
  int32_t frame_count;
  const SparseEntry* entries;
  const SparseTile* tiles;
  const TileWindow* windows;
  uint32_t window_count;
  const TileUse* uses;
  const SampleTiles* samples;
  uint32_t sample_count;
  bool shares_windows;  // Whether a window is read often enough to repay a copy in shared memory.
  double* tile_sums;    // A row for each use, of a sum for each frame.
  double* radiances;    // A row for each frame.
  int64_t pitch;
};

// Blends the sums of some frames' views.
struct BlendLaunch {
  const FrameViews* frames;
  int32_t frame_count;
  const SubpixelOffset* samples;
  int32_t sample_count;
  const double* sums;  // A row for each view.
  double* radiances;   // A row for each frame.
  int64_t pitch;
};

// A panel is this many of a product's frames, or of its reticles, which are packed together.
inline constexpr int kPanel = 32;
// ProductKernel::kFewReticles takes this many at a time.
inline constexpr int kFewSamples = 8;
// A block of ProductKernel::kIntegers takes this many bytes of a pixel, over some frames, by this
// many reticles.
inline constexpr int kIntegerRows = 128;
inline constexpr int kIntegerColumns = 256;

// The memory that all of a device's products take turns with.
inline constexpr int64_t kProductScratchBytes = 228 << 20;

// A part of a matrix product, and the scratch memory that its kernels pass their results through.
struct ProductLaunch {
  ProductKernel kernel;
  PixelType type;  // Little-endian.
  Shape scene_shape;
  int32_t top;
  int32_t left;
  FrameList frames;
  const Shift* shifts;  // One for each frame, or null.
  int32_t frame_count;
  SetView set;
  ItemList<int32_t> reticles;
  int32_t reticle_count;
  double* radiances;  // A row for each frame.
  int64_t pitch;      // From one row to the next.

  // The integer kernels have the whole scratch memory from here. For the float64 tensor cores it
  // has room for `tiles_at_once` tiles of every panel: see PackedTileBytes.
  std::byte* packed;
  int32_t tiles_at_once;
  // If given, the reticles are whole panels in a row of a set that is packed already. This is the
  // first of them in its first tile, and each tile has `set_panels`.
  const std::byte* packed_set;
  int32_t set_panels;
  // For every tile of a reticle and each panel of frames, a byte for each row: whether any of its
  // pixels is not finite. Such pixels are packed as 0.
  uint8_t* nonfinite_rows;
  double* tile_sums;  // For each tile, a row of sum_columns() for each frame, in whole panels.
  bool starts_early;  // As fold_starts_early in DeviceTraits, for each of its kernels.

  static constexpr int64_t kPanelTileBytes = int64_t{kPanel} * kTilePixels * sizeof(float);

  // Where the reticles lie on a frame.
  RETICLE_HOST_DEVICE Shift CornerOn(int32_t frame) const {
    if (shifts == nullptr) return {top, left};
    return {top + shifts[frame].down, left + shifts[frame].right};
  }
  constexpr int32_t frame_panels() const {
    return static_cast<int32_t>(CeilDiv(frame_count, kPanel));
  }
  constexpr int32_t reticle_panels() const {
    return static_cast<int32_t>(CeilDiv(reticle_count, kPanel));
  }
  constexpr int32_t reticle_panels_to_pack() const {
    return packed_set != nullptr ? 0 : reticle_panels();
  }
  constexpr int32_t sum_columns() const {
    return kernel == ProductKernel::kFewReticles
               ? static_cast<int32_t>(RoundUp(reticle_count, kFewSamples))
               : reticle_panels() * kPanel;
  }
  // Reticles are packed as float32, and so are frames if that holds them.
  constexpr bool packs_float64() const { return HeldType(type) == PixelType::kFloat64; }
  constexpr int64_t PackedTileBytes() const {
    return (frame_panels() * (packs_float64() ? 2 : 1) + reticle_panels_to_pack()) *
           kPanelTileBytes;
  }
};

// New pixels for one rectangle, row after row.
struct alignas(16) Patch {
  const std::byte* pixels;
  Rect rect;
};

// The patches for one scene, to be applied in order.
struct PatchList {
  std::byte* scene;
  int32_t scene_width;
  PixelType scene_type;
  PixelType patch_type;
  uint32_t first_patch;
  uint32_t patches;
  bool skips_nans;
};

struct PatchLaunch {
  const PatchList* lists;
  uint32_t list_count;
  const Patch* patches;
  int32_t most_rows;  // The most rows that the patches of any one list have together.
};

// A Drawing, with its lists on the device.
struct alignas(16) DrawingView {
  const std::byte* scene;
  std::byte* canvas;
  double* carry;
  const Strip* strips;
  const uint32_t* uses;
  const PlacedLayer* layers;
  uint32_t strip_count;
  int32_t scene_width;
  PixelType type;
  Missing missing;
};

// The drawings travel in the kernel's arguments, which a thread reads more cheaply than memory.
struct DrawLaunch {
  static constexpr int kMaxDrawings = 32;

  DrawingView drawings[kMaxDrawings];
  uint32_t drawing_count;
  uint32_t most_strips;  // The most strips that any one drawing has.
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_TABLES_H_
