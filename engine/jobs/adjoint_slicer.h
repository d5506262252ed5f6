#ifndef RETICLE_ENGINE_JOBS_ADJOINT_SLICER_H_
#define RETICLE_ENGINE_JOBS_ADJOINT_SLICER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/jobs/slicers.h"

namespace reticle::engine {

// Cuts an adjoint into slices of bounded work and memory. A slice is some rows of weights, a region
// of their images, and some whole chains. The images carry the sums from one slice to the next.
class AdjointSlicer {
 public:
  AdjointSlicer(Sampling sampling, const AdjointPart& adjoint, SliceSizes sizes,
                const BackendInfo& backend);

  const Sampling& sampling() const { return sampling_; }
  int64_t rows() const { return weights_.rows; }
  Rect region() const { return region_; }
  int64_t weight_bytes() const { return std::ssize(weights_.bytes()); }
  int64_t table_bytes() const;
  // No less than the work of all its slices.
  int64_t MostWork() const;

  bool done() const { return first_row_ == weights_.rows; }
  // `images` has room for the region of every row's image.
  Slice<BackProjection> Next(std::span<double> images);

 private:
  // A region that has yet to get the terms from this one on.
  struct Rest {
    Rect region;
    int64_t first_term = 0;
  };

  // The work of one slice's rows.
  int64_t WorkOf(std::span<const Term> terms, Rect region) const;

  Sampling sampling_;
  std::vector<Term> terms_;
  std::vector<double> degrees_;  // For each sample.
  Weights weights_;
  Rect region_;
  int64_t slice_work_;
  int64_t slice_rows_;
  int64_t pixel_work_;       // For a pixel of a term, in all of a slice's rows.
  int64_t most_term_work_;   // The same for any whole term.
  bool cuts_regions_first_;  // Whether to cut the region, where it can, before the terms.

  int64_t first_row_ = 0;
  std::vector<Rest> rest_;  // Of the rows from first_row_. The last is next.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_ADJOINT_SLICER_H_
