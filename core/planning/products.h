// Matrix products, and how a batch's are found. Frames under the same reticles at one offset are a
// product, in which each pixel that is read and widened serves many multiplications.
#ifndef RETICLE_CORE_PLANNING_PRODUCTS_H_
#define RETICLE_CORE_PLANNING_PRODUCTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "core/backend.h"

namespace reticle {

// The CPU's product kernels waste no register on counts that are multiples of these.
inline constexpr int kProductFrameStep = 6;
inline constexpr int kProductSampleStep = 4;

struct Product {
  // The samples, all at one offset, and the first frame's radiances. Of its scene, only the shape
  // and the type count.
  Scan scan;
  std::span<const std::byte* const> frames;  // Each frame's pixels, on the device.
  int64_t pitch = 0;                         // From one frame's radiances to the next's.
  // Only the CPU's product kernel reads column-major frames. ScanOf does not describe them.
  PixelOrder order = PixelOrder::kRowMajor;
  std::span<const Shift> shifts = {};  // If given, one for each frame. ScanOf leaves them out.

  // Where the samples lie on one of the frames.
  Placement PlacementOn(int64_t frame) const {
    const Placement at = scan.placements[0];
    if (shifts.empty()) return at;
    return {at.reticle, at.top + shifts[frame].down, at.left + shifts[frame].right};
  }

  // The same work for one of the frames, as a scan.
  Scan ScanOf(int64_t frame) const {
    Scan one = scan;
    one.scene.pixels = const_cast<std::byte*>(frames[frame]);  // A scan only reads.
    one.radiances = {scan.radiances.data() + frame * pitch, scan.radiances.size()};
    return one;
  }

  // Up to `frame_count` frames from `frame`, under up to `sample_count` samples from `sample`.
  Product Part(int64_t frame, int64_t frame_count, int64_t sample, int64_t sample_count) const {
    frame_count = std::min(frame_count, std::ssize(frames) - frame);
    return {
        ScanOf(frame).Slice(sample, std::min(sample_count, std::ssize(scan.placements) - sample)),
        frames.subspan(frame, frame_count), pitch, order,
        shifts.empty() ? shifts : shifts.subspan(frame, frame_count)};
  }
};

// Makes products of a stack's frames, and scans of a product's. A result lasts until the next call
// of the same function.
class StackProducts {
 public:
  // Takes a stack's frames from `first`, which have been put at `frames`. Each of their views is a
  // frame of the product. If the stack blends, the product's rows go to `view_sums`, one after
  // another. The samples may still be at several offsets, so a back end must cut the result by
  // CountAtFirstOffset.
  Product Of(const StackScan& stack, int64_t first, std::span<const std::byte* const> frames,
             double* view_sums);

  // As Product::ScanOf, but with the frame's shift.
  Scan ScanOf(const Product& product, int64_t frame);

 private:
  std::vector<const std::byte*> frames_;
  std::vector<Shift> shifts_;
  std::vector<Placement> shifted_;
};

// How many placements, from the first, have the first one's offset.
size_t CountAtFirstOffset(std::span<const Placement> placements);

// The time that a product takes on one back end, for each pixel of a reticle. The unit is the time
// that one sample of a scan takes for a pixel.
struct ProductCosts {
  double per_reticle = 0;
  double per_frame = 0;
  double per_pair = 0;
  // The kernel pads each count to a multiple of these.
  int64_t reticle_block = 1;
  int64_t frame_block = 1;
  // These are fixed costs, whatever the reticles' size: of a product, and of each sample of a scan.
  double start = 0;
  double sample_start = 0;

  double Time(int64_t frames, SetShape reticles) const;
  // Whether a product is quicker than scans of `samples` samples in all.
  bool Pays(int64_t frames, SetShape reticles, int64_t samples) const;
};

// Finds the scans of a batch, often from different sessions, that are quicker as products. Each
// product has every reticle that any of its scans samples.
class ProductFinder {
 public:
  explicit ProductFinder(ProductCosts costs) : costs_(costs) {}

  // Divides `scans` between products() and others(), which last until the next call.
  void Divide(std::span<const Scan> scans);
  std::span<const Product> products() const { return products_; }
  std::span<const Scan> others() const { return others_; }

  // Once the products have run, gives their scans the radiances that each asked for.
  void Deliver() const;

 private:
  // The arrays that one product points to.
  struct ProductArrays {
    std::vector<const Scan*> scans;
    std::vector<const std::byte*> frames;
    std::vector<Placement> placements;
    std::vector<int32_t> columns;  // For each sample of each scan, its place among the placements.
    std::vector<double> radiances;
  };

  // Makes a product of `scans` if that pays. They must have one set, offset and kind of scene.
  void Consider(std::span<const Scan* const> scans);

  const ProductCosts costs_;
  std::deque<ProductArrays> arrays_;
  std::vector<Product> products_;
  std::vector<Scan> others_;

  // These are kept between calls only to save allocations.
  std::vector<const Scan*> candidates_;
  std::vector<Placement> distinct_;
  std::vector<int32_t> column_of_reticle_;  // All -1 between calls.
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_PRODUCTS_H_
