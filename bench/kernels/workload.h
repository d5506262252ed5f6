// The frames that the kernel benchmarks compute, and how a benchmark is timed beside its peers.
#ifndef RETICLE_BENCH_KERNELS_WORKLOAD_H_
#define RETICLE_BENCH_KERNELS_WORKLOAD_H_

#include <benchmark/benchmark.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/backend.h"
#include "core/planning/drawing_slicer.h"

namespace reticle::bench {

inline constexpr int kSamples = 40;
inline constexpr int kReticles = 100;

// The other shapes are those that a reduction might stumble on.
inline constexpr Shape kUsualShapes[] = {{128, 128}, {256, 256}, {512, 512}};
inline constexpr Shape kOtherShapes[] = {
    {480, 480}, {513, 513}, {1024, 1024}, {128, 2048}, {2048, 128}};

enum class ScanKind { kSpin, kConical };

std::string Name(const char* prefix, ScanKind kind, Shape shape);
std::string Name(const char* prefix, Interpolation interpolation, Shape shape);

// Random floats on a device, many times what its caches hold.
struct Pool {
  static constexpr int64_t kFloats = int64_t{320} << 20;

  explicit Pool(Backend& backend);

  DeviceMemory reticles;
  DeviceMemory scenes;
};

// Rounds of `frames` frames on one set. Each round has a set and scenes of its own, so none finds
// its data in a cache. A conical scan has a scene twice as large each way, random reticles, and
// random offsets over their whole range.
class Workload {
 public:
  Workload(const Pool& pool, ScanKind kind, Shape shape, int frames);

  // Makes every sample one at an exact angle; a frame's are spread over a whole turn. `resampling`
  // must outlive the workload.
  void UseAngles(const Resampling& resampling);

  // Moves every sample of a conical scan between pixels, which makes it four placements.
  void UseNeighbours();

  int rounds() const { return rounds_; }
  Shape shape() const { return shape_; }
  std::span<const Scan> Round(int round) const {
    return std::span(scans_).subspan(static_cast<size_t>(round) * frames_, frames_);
  }

 private:
  Shape shape_;
  int frames_;
  int rounds_;
  std::vector<Placement> placements_;
  std::vector<double> degrees_;
  std::vector<double> radiances_;
  std::vector<Scan> scans_;
};

// The drawing of a frame like those of `reticle load --update layers`, on a canvas of its own in
// the pool: a sky of twice the size between pixels, and 16 sources of 16 x 16, each turned. It is
// one slice.
DrawingSlicer UsualLayers(const Pool& pool, Shape scene, int frame);

// Returns a 480 x 480 template of random pixels from the pool.
Resampling UsualTemplate(const Pool& pool, Shape reticle, Interpolation interpolation);

// One way to do a round of the work.
struct Contender {
  std::string name;
  std::function<double()> seconds_per_round;
};

// Times the contenders in turn, again and again. Reports the median of each in microseconds, the
// first's as a ratio to any second's, and the first's in picoseconds for each of `products`.
void Race(benchmark::State& state, int64_t products, const std::vector<Contender>& contenders);

// Labels the result of the last `Race` with the target for its ratio, and whether that is met.
void ReportTarget(benchmark::State& state, double greatest_ratio);

void Register(const std::string& name, int iterations,
              const std::function<void(benchmark::State&)>& run);

// The wall time of `run()`.
double Seconds(const std::function<void()>& run);

// The wall time of `run(round)`, averaged over all the rounds.
double SecondsPerRound(const Workload& workload, const std::function<void(int)>& run);

// Ends the program on an error.
void Require(const absl::Status& status);

template <typename T>
T Require(absl::StatusOr<T> value) {
  Require(value.status());
  return *std::move(value);
}

// Fails unless a peer's float32 sums are these radiances, so that it is known to do the same work.
void RequireSameSums(std::span<const double> radiances, std::span<const float> peer);

}  // namespace reticle::bench

#endif  // RETICLE_BENCH_KERNELS_WORKLOAD_H_
