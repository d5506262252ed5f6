// Reduces a signal of any length to what a plot of it needs, without losing a peak.
#ifndef RETICLE_FORMATS_PLOT_ENVELOPE_H_
#define RETICLE_FORMATS_PLOT_ENVELOPE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace reticle::formats {

class SignalEnvelope {
 public:
  struct Point {
    int64_t sample = 0;  // Counted from the start of the signal.
    double value = 0;
  };

  // Summarises a run of samples. A short signal has a bucket for each sample.
  struct Bucket {
    std::optional<Point> least;  // `least` and `greatest` are of the finite values.
    std::optional<Point> greatest;
    bool has_gap = false;  // Whether some value is NaN or infinite.
    int64_t finite = 0;
    long double sum = 0;

    void Merge(const Bucket& other);
  };

  void Add(std::span<const double> values);

  const std::vector<Bucket>& buckets() const { return buckets_; }
  int64_t bucket_samples() const { return bucket_samples_; }
  Bucket Whole() const;
  int64_t samples() const { return samples_; }

 private:
  std::vector<Bucket> buckets_;
  int64_t bucket_samples_ = 1;
  int64_t samples_ = 0;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_PLOT_ENVELOPE_H_
