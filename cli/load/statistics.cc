#include "cli/load/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace reticle::load {
namespace {

// Bucket i is centred on exp(i / 100) microseconds.
constexpr double kBucketsPerLog = 100;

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

double StudentPercentile95(int freedom) {
  return boost::math::quantile(boost::math::students_t(freedom), 0.95);
}

// This is Welford's method, which loses no digits when the values are close together.
void RunningMean::Add(double value) {
  const double deviation = value - mean_;
  mean_ += deviation / ++count_;
  squares_ += deviation * (value - mean_);
}

Estimate RunningMean::estimate() const {
  if (count_ < 2) return {mean_};
  return {mean_, StudentPercentile95(count_ - 1) * std::sqrt(squares_ / (count_ - 1) / count_)};
}

}  // namespace reticle::load
