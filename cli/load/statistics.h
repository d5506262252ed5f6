#ifndef RETICLE_CLI_LOAD_STATISTICS_H_
#define RETICLE_CLI_LOAD_STATISTICS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace reticle::load {

using Microseconds = std::chrono::duration<double, std::micro>;

// Any number of latencies in constant memory, each kept to within 0.5%.
class Latencies {
 public:
  void Add(Microseconds latency);
  void Merge(const Latencies& other);

  int64_t count() const { return count_; }
  Microseconds max() const { return max_; }
  // The least latency that this share of all do not exceed. Zero if there are none.
  Microseconds Quantile(double share) const;

 private:
  std::vector<int64_t> buckets_;
  int64_t count_ = 0;
  Microseconds max_{};
};

// The 95th percentile of Student's t with this many degrees of freedom, which must be 1 or more.
double StudentPercentile95(int freedom);

struct Estimate {
  double mean = 0;
  // Half the width of its 90% confidence interval, by Student's t, if there are two values or more.
  std::optional<double> margin;
};

// The mean of any number of values, in constant memory.
class RunningMean {
 public:
  void Add(double value);

  int count() const { return count_; }
  Estimate estimate() const;

 private:
  int count_ = 0;
  double mean_ = 0;
  double squares_ = 0;  // The sum of the squared deviations from the mean.
};

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_STATISTICS_H_
