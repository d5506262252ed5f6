#include "cli/load/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reticle::load {
namespace {

// Bucket i is centred on exp(i / 100) microseconds.
constexpr double kBucketsPerLog = 100;

// From this many degrees of freedom on, the expansion below is exact to 15 digits.
constexpr int kFreedomForExpansion = 1000;

// The chance that Student's t lies within sqrt(freedom) * tan(angle) of zero. Its density in the
// angle is a power of the cosine, and integrating that by parts raises the power by two at a time.
double ChanceWithin(double angle, int freedom) {
  const double sine = std::sin(angle);
  const double cosine = std::cos(angle);
  const bool odd = freedom % 2 == 1;
  double chance = odd ? 2 * angle / std::numbers::pi : sine;
  double step = odd ? 2 * sine * cosine / std::numbers::pi : sine * cosine * cosine / 2;
  for (int reached = odd ? 1 : 2; reached < freedom; reached += 2) {
    chance += step;
    step *= cosine * cosine * (reached + 1) / (reached + 2);
  }
  return chance;
}

// Fisher's expansion of the 95th percentile about the normal distribution's, in 1 / freedom.
double ExpandedPercentile(double freedom) {
  constexpr double kNormal = 1.6448536269514727;
  constexpr double kSquare = kNormal * kNormal;
  constexpr double kTerms[] = {
      (kSquare + 1) / 4, ((5 * kSquare + 16) * kSquare + 3) / 96,
      (((3 * kSquare + 19) * kSquare + 17) * kSquare - 15) / 384,
      ((((79 * kSquare + 776) * kSquare + 1482) * kSquare - 1920) * kSquare - 945) / 92160};
  double sum = 1;
  double power = 1;
  for (const double term : kTerms) {
    power /= freedom;
    sum += term * power;
  }
  return kNormal * sum;
}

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
  if (freedom >= kFreedomForExpansion) return ExpandedPercentile(freedom);
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (low + high) / 2;
    (ChanceWithin(middle, freedom) < 0.9 ? low : high) = middle;
  }
  return std::sqrt(freedom) * std::tan(low);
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
