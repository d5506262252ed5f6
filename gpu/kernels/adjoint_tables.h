// The arguments of the adjoint's kernels. Pointers are addresses on the device.
#ifndef RETICLE_GPU_KERNELS_ADJOINT_TABLES_H_
#define RETICLE_GPU_KERNELS_ADJOINT_TABLES_H_

#include "core/planning/bin_tables.h"
#include "gpu/kernels/tables.h"

namespace reticle::gpu {

// A matrix of numbers of any type, where it lies. Strides are in bytes.
struct StridedMatrix {
  const std::byte* corner;
  int64_t row_stride;
  int64_t column_stride;
  PixelType type;
};

// The pixels of a region in each of some images, row after row.
struct ImageRegions {
  double* first;
  int64_t pitch;
  Rect region;
  int32_t count;
};

// Where a term's weight comes from.
struct TermShare {
  double share;
  int32_t sample;
};

// The weights of some terms, as they come from the samples'.
struct SampleWeights {
  StridedMatrix samples;    // A row for each image.
  const TermShare* shares;  // If null, term k has the weight in column k.
  int32_t terms;
};

// If there is more than one row of weights, so many share each read of a reticle.
inline constexpr int kSharedRows = 4;

// Each term's weights lie together, a row after another, and are followed by zeros up to `pitch`.
// That is 1, or a multiple of kSharedRows.
struct TermWeights {
  double* first;
  int32_t pitch;
};

// For the tensor cores, the rows of weights and the terms are padded to multiples of these.
inline constexpr int kProductRowStep = 64;
inline constexpr int kProductTermStep = 32;

// Adds whole chains of a dense set's terms, which are all at one offset, to the images.
struct AdjointProduct {
  SetView set;
  ItemList<int32_t> reticles;
  int32_t top;  // The offset, as in a Placement.
  int32_t left;
  Rect part;  // The pixels of a reticle that are over the region. There are some.
  SampleWeights weights;
  double* packed;  // Room for the weights, with that padding.
  ImageRegions images;
  bool adds;  // If not, it overwrites the pixels under the part.
};

// Adds the chains of a BinPlan to the images.
struct AdjointLaunch {
  SetView set;
  // If given, there is one for each term, and they make the reticles.
  const Resampler* resamplers;
  Interpolation method;
  // If given, the set is sparse.
  const SparseEntry* entries;
  const SparseTile* tiles;

  const Bin* bins;
  uint32_t bin_count;
  int64_t most_bin_pixels;
  const uint32_t* starts;
  const TermUse* uses;
  TermWeights weights;
  ImageRegions images;
};

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_KERNELS_ADJOINT_TABLES_H_
