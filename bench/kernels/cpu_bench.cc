// The CPU back end on one thread, beside OpenBLAS on one thread and a plain loop.

#include <cblas.h>

#include <array>

#include "bench/kernels/workload.h"
#include "cpu/cpu_backend.h"

namespace reticle::bench {
namespace {

using Sums = std::array<float, kSamples>;

const float* Reticle(const Scan& scan, const Placement& at) {
  return reinterpret_cast<const float*>(scan.set.reticle(at.reticle));
}

const float* SceneRow(const Scan& scan, const Placement& at, int64_t row) {
  return reinterpret_cast<const float*>(scan.scene.pixels) +
         (at.top + row) * scan.scene.shape.width + at.left;
}

Sums Sgemv(const Scan& scan) {
  const Placement& first = scan.placements.front();
  const auto pixels = static_cast<int>(scan.set.shape.reticle.pixels());
  Sums sums{};
  cblas_sgemv(CblasRowMajor, CblasNoTrans, kSamples, pixels, 1, Reticle(scan, first), pixels,
              SceneRow(scan, first, 0), 1, 0, sums.data(), 1);
  return sums;
}

template <typename Dot>
Sums RowByRow(const Scan& scan, const Dot& dot) {
  const Shape shape = scan.set.shape.reticle;
  Sums sums{};
  for (int i = 0; const Placement& at : scan.placements) {
    double sum = 0;
    for (int64_t row = 0; row < shape.height; ++row) {
      sum += dot(Reticle(scan, at) + row * shape.width, SceneRow(scan, at, row), shape.width);
    }
    sums[i++] = static_cast<float>(sum);
  }
  return sums;
}

Sums Sdots(const Scan& scan) {
  return RowByRow(scan,
                  [](const float* a, const float* b, int n) { return cblas_sdot(n, a, 1, b, 1); });
}

Sums PlainLoop(const Scan& scan) {
  return RowByRow(scan, [](const float* a, const float* b, int n) {
    double sum = 0;
    for (int i = 0; i < n; ++i) sum += double{a[i]} * b[i];
    return sum;
  });
}

void OneFrame(benchmark::State& state, Lane& lane, const Workload& work, ScanKind kind) {
  const auto peer = [&](const char* name, Sums (*sum)(const Scan&)) {
    RequireSameSums(work.Round(0)[0].radiances, sum(work.Round(0)[0]));
    return Contender{name, [&work, sum] {
                       return SecondsPerRound(work, [&](int round) {
                         Sums sums = sum(work.Round(round)[0]);
                         benchmark::DoNotOptimize(sums);
                       });
                     }};
  };
  const auto ours = [&](int round) { Require(lane.Run({.scans = work.Round(round)})); };
  ours(0);
  Race(state, kSamples * work.shape().pixels(),
       {{"reticle", [&] { return SecondsPerRound(work, ours); }},
        kind == ScanKind::kSpin ? peer("sgemv", Sgemv) : peer("sdot", Sdots),
        peer("plain", PlainLoop)});
  ReportTarget(state, kind == ScanKind::kSpin ? 1.1 : 1);
}

// A conical scan between pixels beside one at whole pixels.
void Subpixel(benchmark::State& state, Lane& lane, const Pool& pool, Shape shape) {
  const Workload whole(pool, ScanKind::kConical, shape, 1);
  Workload between(pool, ScanKind::kConical, shape, 1);
  between.UseNeighbours();
  const auto contender = [&](const char* name, const Workload& work) {
    return Contender{name, [&lane, &work] {
                       return SecondsPerRound(work, [&](int round) {
                         Require(lane.Run({.scans = work.Round(round)}));
                       });
                     }};
  };
  Race(state, kSamples * shape.pixels(),
       {contender("between", between), contender("whole", whole)});
  ReportTarget(state, 2.5);
}

// layers_bench.py times the peer for composing, and reports the target.
void Compose(benchmark::State& state, Lane& lane, const Pool& pool, Shape shape) {
  constexpr int kRounds = 32;
  const auto all_rounds = [&] {
    for (int round = 0; round < kRounds; ++round) {
      const DrawingSlicer slicer = UsualLayers(pool, shape, round);
      const Drawing drawing = slicer.slice();
      Require(lane.Run({.drawings = {&drawing, 1}}));
    }
  };
  Race(state, shape.pixels(), {{"reticle", [&] { return Seconds(all_rounds) / kRounds; }}});
}

}  // namespace
}  // namespace reticle::bench

int main(int argc, char** argv) {
  using namespace reticle;         // NOLINT(google-build-using-namespace)
  using namespace reticle::bench;  // NOLINT(google-build-using-namespace)
  benchmark::Initialize(&argc, argv);
  openblas_set_num_threads(1);
  const auto backend = cpu::NewBackend(1);
  const auto lane = Require(backend->NewLane());
  const Pool pool(*backend);
  benchmark::AddCustomContext("reticle", backend->info().device);
  benchmark::AddCustomContext("openblas", openblas_get_config());

  for (const ScanKind kind : {ScanKind::kSpin, ScanKind::kConical}) {
    const auto add = [&](Shape shape) {
      Register(Name("one_frame", kind, shape), 7, [&, kind, shape](benchmark::State& state) {
        OneFrame(state, *lane, Workload(pool, kind, shape, 1), kind);
      });
    };
    for (const Shape shape : kUsualShapes) add(shape);
    for (const Shape shape : kOtherShapes) add(shape);
  }
  Register("compose/one_frame/512x512", 7,
           [&](benchmark::State& state) { Compose(state, *lane, pool, {512, 512}); });
  Register("subpixel/one_frame/512x512", 7,
           [&](benchmark::State& state) { Subpixel(state, *lane, pool, {512, 512}); });
  benchmark::RunSpecifiedBenchmarks();
}
