#include "cli/load/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace reticle::load {
namespace {

// Bucket i is centred on exp(i / 100) microseconds.
constexpr double kBucketsPerLog = 100;

// The 95th percentile of Student's t, for 1 to 29 degrees of freedom.
constexpr double kStudent[kMostRepeats - 1] = {
    6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812,
    1.796, 1.782, 1.771, 1.761, 1.753, 1.746, 1.740, 1.734, 1.729, 1.725,
    1.721, 1.717, 1.714, 1.711, 1.708, 1.706, 1.703, 1.701, 1.699};

}  // namespace

void Latencies::Add(Microseconds latency) {
  const size_t bucket = std::lround(std::log(std::max(latency.count(), 1.0)) * kBucketsPerLog);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
  max_ = std::max(max_, latency);
}

void Latencies::Merge(const Latencies& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

Microseconds Latencies::Quantile(double share) const {
  const auto rank = static_cast<int64_t>(std::ceil(share * static_cast<double>(count_)));
  int64_t seen = 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    seen += buckets_[i];
    if (seen < std::max<int64_t>(rank, 1)) continue;
    return std::min(max_, Microseconds(std::exp(static_cast<double>(i) / kBucketsPerLog)));
  }
  return {};
}

Estimate EstimateMean(std::span<const double> values) {
  const auto n = static_cast<double>(values.size());
  Estimate estimate{std::accumulate(values.begin(), values.end(), 0.0) / n};
  if (values.size() < 2) return estimate;
  double squares = 0;
  for (const double value : values) squares += (value - estimate.mean) * (value - estimate.mean);
  estimate.margin = kStudent[values.size() - 2] * std::sqrt(squares / (n - 1) / n);
  return estimate;
}

}  // namespace reticle::load
