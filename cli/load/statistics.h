#ifndef RETICLE_CLI_LOAD_STATISTICS_H_
#define RETICLE_CLI_LOAD_STATISTICS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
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

inline constexpr int kMostRepeats = 30;

struct Estimate {
  double mean = 0;
  // Half the width of its 90% confidence interval, by Student's t, if there are two values or more.
  std::optional<double> margin;
};

// Of 1 to kMostRepeats values.
Estimate EstimateMean(std::span<const double> values);

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_STATISTICS_H_
