// The CUDA kernels beside cuBLAS. Both sides have their inputs and results on the device, and are
// replayed from a graph, so that neither is timed waiting for the host. `render` and the
// round trips are the exceptions: they time the whole back end, from the call until it returns.

#include <cublas_v2.h>

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "bench/kernels/order_sweep.h"
#include "bench/kernels/workload.h"
#include "gpu/cuda_backend.h"
#include "gpu/cuda_handles.h"
#include "gpu/cuda_lane.h"
#include "gpu/draw_plan.h"
#include "gpu/kernels/kernels.h"
#include "gpu/scan_runner.h"
#include "gpu/staging.h"

namespace reticle::bench {
namespace {

using gpu::Check;
using gpu::Releaser;

constexpr int kBatchFrames = 32;
constexpr int kIterations = 31;
constexpr float kOne = 1;
constexpr float kZero = 0;

void RequireBlas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) Require(absl::InternalError(cublasGetStatusString(status)));
}

const float* Floats(const DeviceScene& scene) {
  return reinterpret_cast<const float*>(scene.pixels);
}

const float* FirstReticle(const Scan& scan) {
  return reinterpret_cast<const float*>(scan.set.reticle(scan.placements[0].reticle));
}

class Bench {
 public:
  Bench() {
    RequireBlas(cublasCreate(&blas_));
    RequireBlas(cublasSetStream(blas_, stream_.get()));
    RequireBlas(cublasSetWorkspace(blas_, blas_workspace_.get(), kBlasWorkspaceBytes));
  }
  ~Bench() { cublasDestroy(blas_); }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  const std::string& device() const { return backend_->info().device; }

  // The peer always does a spin scan: it has no call for a conical one.
  void Kernels(benchmark::State& state, ScanKind kind, Shape shape, int frames) {
    const Workload work(pool_, kind, shape, frames);
    const Workload spin(pool_, ScanKind::kSpin, shape, frames);
    const auto peer = [&](int round) {
      frames == 1 ? Sgemv(spin.Round(round)[0]) : Sgemm(spin.Round(round));
    };
    peer(0);
    RequirePeerAgrees(spin.Round(0));
    Race(state, shape.pixels() * kSamples * frames,
         {Ours(work), Replay(frames == 1 ? "sgemv" : "sgemm", spin.rounds(), peer)});
    if (frames == 1) ReportTarget(state, 1);
    if (frames > 1 && shape.height == 512) ReportTarget(state, kind == ScanKind::kSpin ? 1 : 2);
  }

  // A stack on the tensor cores, beside cuBLAS on operands that are float64 already.
  void Stack(benchmark::State& state, Shape shape, int frames, int reticles) {
    const auto pixels = static_cast<int>(shape.pixels());
    std::vector<const std::byte*> scenes(frames);
    for (int i = 0; i < frames; ++i) scenes[i] = pool_.scenes.get() + sizeof(float) * pixels * i;
    std::vector<Placement> placements(reticles);
    for (int i = 0; i < reticles; ++i) placements[i].reticle = i;
    const Product product{{{nullptr, shape},
                           {pool_.reticles.get(), {shape, reticles}},
                           placements,
                           {As<double>(results_), placements.size()}},
                          scenes,
                          reticles};
    constexpr gpu::ProductKernel kKernel = gpu::ProductKernel::kFloat64;
    const gpu::PartSize part = gpu::ChoosePartSize(product, kKernel);
    const gpu::DeviceTraits traits = Traits();
    if (!traits.has_float64_cores || part.frames < frames || part.samples < reticles) {
      return state.SkipWithError("the stack is not one launch on this device");
    }
    const gpu::DeviceBytes scratch = Require(gpu::AllocateOnDevice(gpu::kProductScratchBytes));
    gpu::Staging staging = Require(gpu::Staging::Create(gpu::kMaxProductTableBytes, stream_.get()));
    const gpu::ProductLaunch launch =
        gpu::StagePart(product, kKernel, scratch.get(), traits, staging);
    Require(staging.Send());
    const gpu::DeviceBytes wide_scenes = Widened(pool_.scenes.get(), shape.pixels() * frames);
    const gpu::DeviceBytes wide_reticles = Widened(pool_.reticles.get(), shape.pixels() * reticles);
    const auto ours = [&](int /*round*/) {
      Require(gpu::LaunchProduct(launch, traits, stream_.get()));
    };
    const auto peer = [&](int /*round*/) {
      constexpr double kScales[] = {1, 0};
      RequireBlas(cublasDgemm(blas_, CUBLAS_OP_T, CUBLAS_OP_N, reticles, frames, pixels,
                              &kScales[0], As<double>(wide_reticles), pixels,
                              As<double>(wide_scenes), pixels, &kScales[1], As<double>(results_),
                              reticles));
    };
    const auto results = [&](const auto& run) {
      std::vector<double> sums(static_cast<size_t>(frames) * reticles);
      run(0);
      Download(sums.data(), sums.size() * sizeof(double));
      return sums;
    };
    const std::vector<double> our_sums = results(ours);
    const std::vector<double> peer_sums = results(peer);
    RequireSameSums(our_sums, std::vector<float>(peer_sums.begin(), peer_sums.end()));
    Race(state, shape.pixels() * frames * reticles,
         {Replay("reticle", 4, ours), Replay("dgemm", 4, peer)});
    ReportTarget(state, 2);
  }

  void RoundTrip(benchmark::State& state, Shape shape) {
    const Workload work(pool_, ScanKind::kSpin, shape, 1);
    const gpu::PinnedBytes host = Require(gpu::AllocatePinned(kSamples * sizeof(float)));
    const auto ours = [&](int round) { Require(lane_->Run({.scans = work.Round(round)})); };
    const auto peer = [&](int round) {
      Sgemv(work.Round(round)[0]);
      Download(host.get(), kSamples * sizeof(float));
    };
    Race(state, shape.pixels() * kSamples,
         {{"reticle", [&] { return SecondsPerRound(work, ours); }},
          {"sgemv", [&] { return SecondsPerRound(work, peer); }}});
  }

  // Exact angles beside the lookup of as many stored reticles.
  void Angles(benchmark::State& state, Interpolation interpolation, Shape shape, bool round_trip) {
    const Resampling resampling = UsualTemplate(pool_, shape, interpolation);
    const Workload lookup(pool_, ScanKind::kSpin, shape, 1);
    Workload angles(pool_, ScanKind::kSpin, shape, 1);
    angles.UseAngles(resampling);
    const auto contender = [&](const char* name, const Workload& work) -> Contender {
      if (!round_trip) return Ours(work, name);
      return {name, [this, &work] {
                return SecondsPerRound(
                    work, [&](int round) { Require(lane_->Run({.scans = work.Round(round)})); });
              }};
    };
    Race(state, shape.pixels() * kSamples,
         {contender("angles", angles), contender("lookup", lookup)});
  }

  // A conical scan between pixels beside one at whole pixels.
  void Subpixel(benchmark::State& state, Shape shape, int frames, bool at_angles) {
    const Resampling resampling = UsualTemplate(pool_, shape, Interpolation::kBilinear);
    Workload whole(pool_, ScanKind::kConical, shape, frames);
    Workload between(pool_, ScanKind::kConical, shape, frames);
    between.UseNeighbours();
    if (at_angles) {
      whole.UseAngles(resampling);
      between.UseAngles(resampling);
    }
    Race(state, shape.pixels() * kSamples * frames,
         {Ours(between, "between"), Ours(whole, "whole")});
    if (frames == 1 && !at_angles) ReportTarget(state, 2);
  }

  // layers_bench.py times the peer for composing, and reports the target.
  void Compose(benchmark::State& state, Shape shape, int frames) {
    constexpr int kRounds = 8;
    gpu::Staging staging = Require(gpu::Staging::Create(16 << 20, stream_.get()));
    std::vector<gpu::DrawLaunch> launches;
    for (int round = 0; round < kRounds; ++round) {
      gpu::DrawPlan plan;
      for (int i = 0; i < frames; ++i)
        plan.Add(UsualLayers(pool_, shape, round * frames + i).slice(), staging);
      launches.push_back(plan.launch());
    }
    Require(staging.Send());
    Race(state, shape.pixels() * frames, {Replay("reticle", kRounds, [&](int round) {
           Require(Check(gpu::LaunchDraw(launches[round], stream_.get())));
         })});
  }

  // Making a set, in the engine's slices, beside uploading one.
  void Render(benchmark::State& state, Interpolation interpolation, Shape shape) {
    const Resampling resampling = UsualTemplate(pool_, shape, interpolation);
    const SetShape set{shape, kReticles};
    const DeviceMemory memory = Require(backend_->Allocate(set.bytes()));
    const std::vector<float> host(set.pixels(), 0.5F);
    const int64_t rows = int64_t{shape.height} * kReticles;
    const int64_t step = backend_->info().batch_work / CostPerPixel(resampling) / shape.width;
    const auto render = [&] {
      for (int64_t first = 0; first < rows; first += step) {
        Require(backend_->Render(resampling, kReticles, first, std::min(step, rows - first),
                                 reinterpret_cast<float*>(memory.get())));
      }
    };
    const auto upload = [&] {
      Require(backend_->Write(memory.get(), std::as_bytes(std::span(host))));
    };
    Race(
        state, set.pixels(),
        {{"render", [&] { return Seconds(render); }}, {"upload", [&] { return Seconds(upload); }}});
  }

  void OtherOrder(benchmark::State& state, const Order& order) {
    const Workload work(pool_, ScanKind::kSpin, {512, 512}, 1);
    const auto other = [&](int round) {
      const Scan& scan = work.Round(round)[0];
      Require(Check(order.launch(FirstReticle(scan), Floats(scan.scene), work.shape().pixels(),
                                 kSamples, As<double>(tile_sums_), As<double>(results_),
                                 stream_.get())));
    };
    other(0);
    std::vector<double> sums(kSamples);
    Download(sums.data(), kSamples * sizeof(double));
    Require(lane_->Run({.scans = work.Round(0)}));
    RequireSameSums(work.Round(0)[0].radiances, std::vector<float>(sums.begin(), sums.end()));
    Race(state, work.shape().pixels() * kSamples,
         {Replay("order", work.rounds(), other), Ours(work)});
  }

 private:
  static constexpr int64_t kBlasWorkspaceBytes = 32 << 20;  // NVIDIA's advice for Hopper.

  template <typename T>
  static T* As(const gpu::DeviceBytes& memory) {
    return reinterpret_cast<T*>(memory.get());
  }

  void Download(void* host, size_t bytes) {
    Require(
        Check(cudaMemcpyAsync(host, results_.get(), bytes, cudaMemcpyDeviceToHost, stream_.get())));
    Require(Check(cudaStreamSynchronize(stream_.get())));
  }

  void Sgemv(const Scan& scan) {
    const auto pixels = static_cast<int>(scan.set.shape.reticle.pixels());
    RequireBlas(cublasSgemv(blas_, CUBLAS_OP_T, pixels, kSamples, &kOne, FirstReticle(scan), pixels,
                            Floats(scan.scene), 1, &kZero, As<float>(results_), 1));
  }

  void Sgemm(std::span<const Scan> scans) {
    const auto pixels = static_cast<int>(scans[0].set.shape.reticle.pixels());
    RequireBlas(
        cublasSgemm(blas_, CUBLAS_OP_T, CUBLAS_OP_N, kReticles, static_cast<int>(scans.size()),
                    pixels, &kOne, static_cast<const float*>(scans[0].set.pixels), pixels,
                    Floats(scans[0].scene), pixels, &kZero, As<float>(results_), kReticles));
  }

  // Compares what cuBLAS has just computed with the back end's answer.
  void RequirePeerAgrees(std::span<const Scan> scans) {
    std::vector<float> all(kReticles * scans.size());
    Download(all.data(), all.size() * sizeof(float));
    Require(lane_->Run({.scans = scans}));
    for (size_t frame = 0; frame < scans.size(); ++frame) {
      std::vector<float> sums(kSamples);
      for (size_t i = 0; i < kSamples; ++i) {
        sums[i] =
            all[scans.size() == 1 ? i : frame * kReticles + scans[frame].placements[i].reticle];
      }
      RequireSameSums(scans[frame].radiances, sums);
    }
  }

  static gpu::DeviceTraits Traits() {
    cudaDeviceProp properties{};
    Require(Check(cudaGetDeviceProperties(&properties, 0)));
    return Require(gpu::LoadKernels(properties));
  }

  gpu::DeviceBytes Widened(const std::byte* floats, int64_t count) {
    std::vector<float> narrow(count);
    Require(backend_->Read(floats, std::as_writable_bytes(std::span(narrow))));
    const std::vector<double> wide(narrow.begin(), narrow.end());
    gpu::DeviceBytes memory = Require(gpu::AllocateOnDevice(count * sizeof(double)));
    Require(backend_->Write(memory.get(), std::as_bytes(std::span(wide))));
    return memory;
  }

  Contender Ours(const Workload& work, const char* name = "reticle") {
    const gpu::DeviceTraits traits = Traits();
    std::vector<gpu::ScanPlan> plans;
    plans.reserve(work.rounds());
    const auto staging =
        std::make_shared<gpu::Staging>(Require(gpu::Staging::Create(64 << 20, stream_.get())));
    for (int round = 0; round < work.rounds(); ++round) {
      gpu::ScanPlan& plan = plans.emplace_back(traits, As<double>(tile_sums_));
      for (const Scan& scan : work.Round(round)) {
        if (plan.Add(scan) != std::ssize(scan.placements))
          Require(absl::InternalError("a round fills a plan"));
      }
      plan.Stage(*staging);
    }
    Require(staging->Send());
    const Contender replay = Replay(name, work.rounds(), [&](int round) {
      Require(gpu::LaunchPlan(plans[round], As<double>(results_), stream_.get()));
    });
    // The graph reads the staged tables.
    return {name, [staging, replay] { return replay.seconds_per_round(); }};
  }

  // Captures every round once, and times replays with events.
  Contender Replay(const char* name, int rounds, const std::function<void(int)>& launch) {
    cudaStream_t stream = stream_.get();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    Require(Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)));
    for (int round = 0; round < rounds; ++round) launch(round);
    Require(Check(cudaStreamEndCapture(stream, &graph)));
    Require(Check(cudaGraphInstantiate(&executable, graph)));
    Require(Check(cudaGraphDestroy(graph)));
    const std::shared_ptr<CUgraphExec_st> replay(executable, Releaser<cudaGraphExecDestroy>());
    return {name, [this, stream, replay, rounds] {
              // The first replay keeps the device busy while the second is queued.
              Require(Check(cudaGraphLaunch(replay.get(), stream)));
              Require(Check(cudaEventRecord(start_.get(), stream)));
              Require(Check(cudaGraphLaunch(replay.get(), stream)));
              Require(Check(cudaEventRecord(stop_.get(), stream)));
              Require(Check(cudaEventSynchronize(stop_.get())));
              float milliseconds = 0;
              Require(Check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get())));
              return milliseconds * 1e-3 / rounds;
            }};
  }

  using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

  static Event NewEvent() {
    cudaEvent_t event = nullptr;
    Require(Check(cudaEventCreate(&event)));
    return Event(event);
  }

  const std::unique_ptr<Backend> backend_ = Require(gpu::NewBackend(0));
  const std::unique_ptr<Lane> lane_ = Require(backend_->NewLane());
  const Pool pool_{*backend_};
  const gpu::OwnedStream stream_ = Require(gpu::NewStream());
  const Event start_ = NewEvent();
  const Event stop_ = NewEvent();
  const gpu::DeviceBytes tile_sums_ =
      Require(gpu::AllocateOnDevice(gpu::ScanPlan::kMaxTileSums * sizeof(double)));
  const gpu::DeviceBytes results_ =
      Require(gpu::AllocateOnDevice(gpu::kMostPartRadiances * sizeof(double)));
  const gpu::DeviceBytes blas_workspace_ = Require(gpu::AllocateOnDevice(kBlasWorkspaceBytes));
  cublasHandle_t blas_ = nullptr;
};

void RegisterAll(Bench& bench) {
  for (const ScanKind kind : {ScanKind::kSpin, ScanKind::kConical}) {
    const auto add = [&](const char* prefix, Shape shape, int frames) {
      Register(Name(prefix, kind, shape), kIterations,
               [=, &bench](benchmark::State& state) { bench.Kernels(state, kind, shape, frames); });
    };
    for (const Shape shape : kUsualShapes) add("one_frame", shape, 1);
    for (const Shape shape : kOtherShapes) add("one_frame", shape, 1);
    for (const Shape shape : kUsualShapes) add("batch_of_32", shape, kBatchFrames);
  }
  for (const auto& [side, reticles] : {std::pair(512, 100), std::pair(128, 4096)}) {
    Register(absl::StrCat("stack_of_256/", reticles, "_of_", side, "x", side), kIterations,
             [shape = Shape{side, side}, count = reticles, &bench](benchmark::State& state) {
               bench.Stack(state, shape, 256, count);
             });
  }
  for (const Shape shape : kUsualShapes) {
    Register(Name("round_trip", ScanKind::kSpin, shape), kIterations,
             [=, &bench](benchmark::State& state) { bench.RoundTrip(state, shape); });
  }
  for (const Shape shape : kUsualShapes) {
    for (const Interpolation method : kInterpolations) {
      Register(Name("render", method, shape), kIterations,
               [=, &bench](benchmark::State& state) { bench.Render(state, method, shape); });
      for (const bool trip : {false, true}) {
        Register(
            Name(trip ? "angles_round_trip" : "angles", method, shape), kIterations,
            [=, &bench](benchmark::State& state) { bench.Angles(state, method, shape, trip); });
      }
    }
  }
  for (const int frames : {1, kBatchFrames}) {
    const std::string size = absl::StrCat(frames == 1 ? "one_frame" : "batch_of_32", "/512x512");
    Register("compose/" + size, kIterations,
             [=, &bench](benchmark::State& state) { bench.Compose(state, {512, 512}, frames); });
    Register("subpixel/" + size, kIterations, [=, &bench](benchmark::State& state) {
      bench.Subpixel(state, {512, 512}, frames, false);
    });
  }
  Register("subpixel/angles/512x512", kIterations,
           [&](benchmark::State& state) { bench.Subpixel(state, {512, 512}, 1, true); });
  for (const Order& order : Orders()) {
    Register(absl::StrCat("order/per_thread:", order.per_thread, "/adjacent:", order.adjacent),
             kIterations, [&](benchmark::State& state) { bench.OtherOrder(state, order); });
  }
}

}  // namespace
}  // namespace reticle::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  reticle::bench::Bench bench;
  benchmark::AddCustomContext("device", bench.device());
  reticle::bench::RegisterAll(bench);
  benchmark::RunSpecifiedBenchmarks();
}
