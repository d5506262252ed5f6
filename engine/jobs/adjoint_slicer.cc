#include "engine/jobs/adjoint_slicer.h"

#include <algorithm>

#include "core/numerics/adjoint.h"
#include "core/planning/bins.h"
#include "util/capacity_bytes.h"

namespace reticle::engine {
namespace {

// So many rows share a read of the reticles. Only a small job has more in a slice.
constexpr int64_t kSliceRows = 64;
static_assert(kSliceRows * BackProjection::kMostTerms <= BackProjection::kMostNumbers);

// A term takes about as long as so many multiplications of a scan to be planned, and a pixel of a
// sparse one to be added.
constexpr int64_t kTermWork = 16;
constexpr int64_t kSparsePixelWork = 8;
// So many rows of weights share the turning of a template, at least.
constexpr int64_t kRowsPerTurning = 4;

// A GPU needs a region of about this size to be busy.
constexpr int64_t kBusyRegionPixels = 16 << 10;
// A CPU's vectors are idle in a smaller one.
constexpr int64_t kLeastRegionPixels = 32;

}  // namespace

AdjointSlicer::AdjointSlicer(Sampling sampling, const AdjointPart& adjoint, SliceSizes sizes,
                             const BackendInfo& backend)
    : sampling_(std::move(sampling)),
      terms_(TermsOf(sampling_.placed)),
      degrees_(adjoint.samples.degrees().begin(), adjoint.samples.degrees().end()),
      weights_(adjoint.weights),
      region_(adjoint.region),
      slice_work_(sizes.stack_work),
      // Between two slices, a region's sums may have to cross the bus twice.
      cuts_regions_first_(!backend.shares_host_memory && !sampling_.set.sparse),
      rest_{{region_}} {
  int64_t term_pixels = std::min(sampling_.set.shape.reticle.pixels(), region_.pixels());
  if (const SparseView& sparse = sampling_.set.sparse) {
    term_pixels = 0;
    for (const Term& term : terms_)
      term_pixels = std::max(term_pixels, sparse.index->reticles[term.at.reticle].entries);
  }
  const auto set_rows = [&](int64_t rows) {
    slice_rows_ = std::min<int64_t>(rows, weights_.rows);
    pixel_work_ = sampling_.resampling   ? CeilDiv(slice_rows_, kRowsPerTurning) *
                                               (1 + CostPerPixel(*sampling_.resampling))
                  : sampling_.set.sparse ? slice_rows_ * kSparsePixelWork
                                         : CeilDiv(slice_rows_, backend.stack_speedup);
    most_term_work_ =
        kTermWork + pixel_work_ * (sampling_.set.sparse
                                       ? term_pixels
                                       : std::max(term_pixels, BinPlan::kLeastBin.pixels()));
  };
  set_rows(kSliceRows);
  const int64_t terms = std::max<int64_t>(std::ssize(terms_), 1);
  const int64_t times =
      std::min(slice_work_ / most_term_work_ / terms,
               BackProjection::kMostNumbers / kSliceRows / std::max(terms, region_.pixels()));
  if (times > 1) set_rows(std::min(kSliceRows * times, BackProjection::kMostRows));
}

int64_t AdjointSlicer::table_bytes() const { return CapacityBytes(terms_, degrees_); }

int64_t AdjointSlicer::MostWork() const {
  const auto each =
      static_cast<double>(most_term_work_ * std::ssize(terms_) + slice_rows_ * region_.pixels());
  return static_cast<int64_t>(
      std::min(0x1p62, each * static_cast<double>(CeilDiv(weights_.rows, slice_rows_))));
}

int64_t AdjointSlicer::WorkOf(std::span<const Term> terms, Rect region) const {
  const SetOutline set = BackProjection{.set = sampling_.set}.outline();
  int64_t pixels = 0;
  for (const Term& term : terms) {
    const Rect box = set.BoxOf(term.at.reticle);
    const int64_t reached = Intersection(Under(term.at, box), region).pixels();
    if (reached == 0) continue;
    // A sparse reticle's pixels are taken to be spread evenly over its box.
    pixels += set.is_sparse
                  ? CeilDiv(set.index->reticles[term.at.reticle].entries * reached, box.pixels())
                  : std::max(reached, std::min(region.pixels(), BinPlan::kLeastBin.pixels()));
  }
  return pixels * pixel_work_ + std::ssize(terms) * kTermWork;
}

Slice<BackProjection> AdjointSlicer::Next(std::span<double> images) {
  const int64_t rows = std::min(slice_rows_, weights_.rows - first_row_);
  const auto cut_region = [&] {
    const auto [region, first_term] = rest_.back();
    rest_.back().region = Halves(region)[1];
    rest_.push_back({Halves(region)[0], first_term});
  };
  while (rows * rest_.back().region.pixels() > BackProjection::kMostNumbers) cut_region();

  std::span<const Term> terms = std::span(terms_).subspan(rest_.back().first_term);
  const int64_t most_terms = rows == 1 && !sampling_.resampling ? BackProjection::kMostOneRowTerms
                                                                : BackProjection::kMostTerms;
  terms = terms.first(std::min(std::ssize(terms), most_terms));
  // If all the terms surely fit, they need not be looked at.
  int64_t count = std::ssize(terms);
  int64_t work = count * most_term_work_;
  while (work > slice_work_) {
    const Rect region = rest_.back().region;
    for (count = 0, work = 0; count < std::ssize(terms);) {
      const int64_t length = std::min<int64_t>(kChainTerms, std::ssize(terms) - count);
      const int64_t more = WorkOf(terms.subspan(count, length), region);
      if (count > 0 && work + more > slice_work_) break;
      count += length;
      work += more;
    }
    const bool would_rather_cut =
        cuts_regions_first_ && count < std::ssize(terms) && region.pixels() > kBusyRegionPixels;
    if (!would_rather_cut && (work <= slice_work_ || region.pixels() <= kLeastRegionPixels)) break;
    cut_region();
    work = INT64_MAX;
  }

  const auto [region, first_term] = rest_.back();
  const BackProjection slice{
      .set = sampling_.set,
      .resampling = sampling_.resampling ? &*sampling_.resampling : nullptr,
      .degrees = degrees_,
      .terms = terms.first(count),
      .weights = weights_.Rows(first_row_, rows),
      .region = region,
      .images = &images[first_row_ * region_.pixels() + PixelsBefore(region, region_)],
      .pitch = region_.pixels(),
      .adds = first_term > 0};
  rest_.back().first_term += count;
  if (rest_.back().first_term == std::ssize(terms_)) rest_.pop_back();
  if (rest_.empty()) {
    first_row_ += rows;
    rest_.push_back({region_});
  }
  return {slice, work + rows * region.pixels()};
}

}  // namespace reticle::engine
