#include "formats/plot/envelope.h"

#include <cmath>

namespace reticle::formats {
namespace {

// Even half this many buckets are more than the plot has pixels across.
constexpr int64_t kMostBuckets = 2048;

}  // namespace

void SignalEnvelope::Bucket::Merge(const Bucket& other) {
  has_gap = has_gap || other.has_gap;
  if (!other.least) return;
  finite += other.finite;
  sum += other.sum;
  if (!least || other.least->value < least->value) least = other.least;
  if (!greatest || other.greatest->value > greatest->value) greatest = other.greatest;
}

SignalEnvelope::Bucket SignalEnvelope::Whole() const {
  Bucket all;
  for (const Bucket& bucket : buckets_) all.Merge(bucket);
  return all;
}

void SignalEnvelope::Add(std::span<const double> values) {
  for (const double value : values) {
    if (samples_ == kMostBuckets * bucket_samples_) {
      for (int64_t i = 0; i < kMostBuckets / 2; ++i) {
        buckets_[2 * i].Merge(buckets_[2 * i + 1]);
        buckets_[i] = buckets_[2 * i];
      }
      buckets_.resize(kMostBuckets / 2);
      bucket_samples_ *= 2;
    }
    if (samples_ % bucket_samples_ == 0) buckets_.emplace_back();
    if (std::isfinite(value)) {
      const Point point = {samples_, value};
      buckets_.back().Merge({.least = point, .greatest = point, .finite = 1, .sum = value});
    } else {
      buckets_.back().has_gap = true;
    }
    ++samples_;
  }
}

}  // namespace reticle::formats
