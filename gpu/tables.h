// What the host tells the kernels. A pointer here is an address on the device.
#ifndef RETICLE_GPU_TABLES_H_
#define RETICLE_GPU_TABLES_H_

#include <cstddef>
#include <cstdint>

#include "core/resampling.h"
#include "core/summation.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle::gpu {

// What the plans and launches need to know of a device.
struct DeviceTraits {
  int64_t cache_bytes = 0;         // Of its L2 cache.
  int32_t slab_bytes = 0;          // The most shared memory that a slab may take.
  bool fold_starts_early = false;  // The fold can be launched while the scan still runs.
};

// The shape of the slab kernel's work: see slab_kernel.cu. None of it changes a result.
inline constexpr int kSlabTiles = 8;
inline constexpr int kSlabRows = kSlabTiles * kTileRows;
inline constexpr int kMostSlabColumns = 160;  // Of the box of the template under a slab.

// Where one sample's reticle lies.
struct alignas(16) Window {
  const std::byte* scene;
  Shape scene_shape;
  int32_t top;
  int32_t left;
  uint32_t first_sum;  // The index of the sample's first tile sum.
};

// Samples that use one reticle. A warp reads a tile of it once, for all of them.
struct alignas(16) Bundle {
  const float* reticle;
  uint32_t first_window;
  uint32_t windows;
};

// Bundles whose reticles have one shape. Each pair of a tile and a bundle is a job for one warp,
// numbered tile by tile, so warps that run together read the same part of the scenes.
struct alignas(16) Sweep {
  Shape reticle;
  uint32_t tiles_across;
  uint32_t first_bundle;
  uint32_t bundles;
  uint32_t first_job;
};

// The sweeps over scenes of one type.
struct ScanLaunch {
  PixelType type;
  const Sweep* sweeps;
  uint32_t sweep_count;
  uint32_t jobs;
  Sweep first_sweep;  // A copy, which saves a lone frame a trip to memory.
  const Bundle* bundles;
  const Window* windows;
};

// A scan that is alone in its batch. It travels whole in the kernel's arguments, and so waits
// neither for a copy nor for a table to come from memory.
struct LoneLaunch {
  static constexpr int kMaxSamples = 128;

  PixelType type;
  const std::byte* scene;
  Shape scene_shape;
  const float* set;
  Shape reticle;
  uint32_t samples;
  struct {
    int32_t reticle, top, left;
  } placements[kMaxSamples];
};

// One sample at an exact angle.
struct alignas(16) AngleSample {
  Window window;
  Resampler resampler;
};

// Samples at exact angles that one kernel can serve.
struct AngleLaunch {
  PixelType type;
  Interpolation method;
  Shape reticle;
  int32_t slab_floats;  // The shared memory that the slab kernel needs, or 0 to use the other.
  const AngleSample* samples;
  uint32_t sample_count;
};

// The rows of a set from `first_row` up to `end_row`, which is greater.
struct RenderLaunch {
  Resampling resampling;
  int32_t count;
  int64_t first_row;
  int64_t end_row;
  float* set;
};

// Sample i has the tile sums from first_sums[i] up to first_sums[i + 1]. With no such table, each
// has `tiles` of them.
struct FoldLaunch {
  const uint32_t* first_sums;
  uint32_t tiles;
  uint32_t samples;
  bool starts_early;  // As in DeviceTraits.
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
  int32_t pixel_bytes;
  uint32_t first_patch;
  uint32_t patches;
};

struct PatchLaunch {
  const PatchList* lists;
  uint32_t list_count;
  const Patch* patches;
  int32_t most_rows;  // The most rows that the patches of any one list have together.
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_TABLES_H_
