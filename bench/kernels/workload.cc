#include "bench/kernels/workload.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>

#include "absl/strings/str_cat.h"
#include "core/numerics/summation.h"
#include "core/planning/layer_placement.h"

namespace reticle::bench {
namespace {

DeviceMemory RandomFloats(Backend& backend, uint64_t seed) {
  DeviceMemory memory = Require(backend.Allocate(Pool::kFloats * sizeof(float)));
  std::vector<float> piece(4 << 20);
  for (int64_t at = 0; at < Pool::kFloats; at += std::ssize(piece)) {
    for (float& value : piece) {
      seed = seed * 6364136223846793005 + 1442695040888963407;
      value = static_cast<float>(seed >> 40) * 0x1p-24F;
    }
    Require(backend.Write(memory.get() + at * sizeof(float), std::as_bytes(std::span(piece))));
  }
  return memory;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

std::string Name(const char* prefix, ScanKind kind, Shape shape) {
  return absl::StrCat(prefix, kind == ScanKind::kSpin ? "/spin/" : "/conical/", shape.height, "x",
                      shape.width);
}

std::string Name(const char* prefix, Interpolation interpolation, Shape shape) {
  constexpr const char* kNames[] = {"nearest", "bilinear", "bicubic", "area"};
  return absl::StrCat(prefix, "/", kNames[static_cast<int>(interpolation)], "/", shape.height, "x",
                      shape.width);
}

Pool::Pool(Backend& backend)
    : reticles(RandomFloats(backend, 1)), scenes(RandomFloats(backend, 2)) {}

Workload::Workload(const Pool& pool, ScanKind kind, Shape shape, int frames)
    : shape_(shape), frames_(frames) {
  constexpr int64_t kAllocationFloats = 64;
  const bool spin = kind == ScanKind::kSpin;
  const Shape scene = spin ? shape : Shape{2 * shape.height, 2 * shape.width};
  const int64_t set_floats = RoundUp(shape.pixels() * kReticles, kAllocationFloats);
  const int64_t scene_floats = RoundUp(scene.pixels(), kAllocationFloats);
  rounds_ = static_cast<int>(Pool::kFloats / std::max(set_floats, frames * scene_floats));

  std::mt19937 random(7);
  const auto below = [&](int32_t end) { return static_cast<int32_t>(random() % end); };
  const size_t all_frames = static_cast<size_t>(rounds_) * frames;
  placements_.resize(all_frames * kSamples);
  radiances_.resize(placements_.size());
  for (size_t frame = 0; frame < all_frames; ++frame) {
    const auto placements = std::span(placements_).subspan(frame * kSamples, kSamples);
    // A lone spin frame does not wrap, so that one sgemv can do the same sums.
    int32_t next = below(frames == 1 ? kReticles - kSamples : kReticles);
    for (Placement& placement : placements) {
      placement =
          spin ? Placement{next++ % kReticles, 0, 0}
               : Placement{below(kReticles), below(shape.height + 1), below(shape.width + 1)};
    }
    const auto* reticles = reinterpret_cast<const float*>(pool.reticles.get());
    scans_.push_back(
        {{pool.scenes.get() + frame * scene_floats * sizeof(float), scene, PixelType::kFloat32},
         {reticles + frame / frames * set_floats, {shape, kReticles}},
         placements,
         std::span(radiances_).subspan(frame * kSamples, kSamples)});
  }
}

void Workload::UseNeighbours() {
  std::vector<Placement> squares;
  for (const Placement& at : placements_) {
    const int32_t top = std::max(at.top, 1);
    const int32_t left = std::min(at.left, shape_.width - 1);
    for (int i = 0; i < kMostNeighbours; ++i)
      squares.push_back({at.reticle, top - i / 2, left + i % 2});
  }
  placements_ = std::move(squares);
  radiances_.resize(placements_.size());
  const size_t each = placements_.size() / scans_.size();
  for (size_t frame = 0; frame < scans_.size(); ++frame) {
    scans_[frame].placements = std::span(placements_).subspan(frame * each, each);
    scans_[frame].radiances = std::span(radiances_).subspan(frame * each, each);
  }
}

DrawingSlicer UsualLayers(const Pool& pool, Shape scene, int frame) {
  constexpr int32_t kSources = 16;
  const auto* images = reinterpret_cast<const float*>(pool.reticles.get());
  const Shape sky{2 * scene.height, 2 * scene.width};
  const DeviceSet sets[] = {{images, {sky, 1}}, {images + sky.pixels(), {{16, 16}, kSources}}};
  std::mt19937 random(frame);
  const auto within = [&](double reach) {
    return std::uniform_real_distribution(-reach, reach)(random);
  };
  LayerList list;
  for (int32_t i = 0; i <= kSources; ++i) {
    list.set_ids.push_back(i == 0 ? 0 : 1);
    list.indices.push_back(std::max(i - 1, 0));
    list.dx.push_back(within(scene.width / 2.0 - 16));
    list.dy.push_back(within(scene.height / 2.0 - 16));
    list.angles.push_back(i == 0 ? 0 : within(180));
    list.gains.push_back(i == 0 ? 1 : 5 + within(4));
  }
  const auto find_set = [&](uint32_t id) { return std::optional(sets[id]); };
  const Rect whole{0, 0, scene.height, scene.width};
  return {{{nullptr, scene}, pool.scenes.get() + frame * scene.pixels() * sizeof(float)},
          std::make_shared<std::vector<PlacedLayer>>(PlaceLayers(list, find_set, scene)),
          StaleCells(scene).Take({&whole, 1}).runs,
          INT64_MAX};
}

void Workload::UseAngles(const Resampling& resampling) {
  const size_t each = placements_.size() / scans_.size();
  degrees_.resize(placements_.size());
  for (size_t i = 0; i < degrees_.size(); ++i) {
    const size_t sample = i / (each / kSamples);
    degrees_[i] = 0.37 + 9.001 * static_cast<double>(sample);
  }
  for (size_t frame = 0; frame < scans_.size(); ++frame) {
    scans_[frame].resampling = &resampling;
    scans_[frame].degrees = std::span(degrees_).subspan(frame * each, each);
  }
}

Resampling UsualTemplate(const Pool& pool, Shape reticle, Interpolation interpolation) {
  return {reinterpret_cast<const float*>(pool.reticles.get()),
          {480, 480},
          0,
          1,
          reticle,
          interpolation};
}

void Race(benchmark::State& state, int64_t products, const std::vector<Contender>& contenders) {
  for (const Contender& contender : contenders) contender.seconds_per_round();
  std::vector<std::vector<double>> times(contenders.size());
  while (state.KeepRunning()) {
    for (size_t i = 0; i < times.size(); ++i) times[i].push_back(contenders[i].seconds_per_round());
    state.SetIterationTime(times[0].back());
  }
  for (size_t i = 0; i < times.size(); ++i) {
    state.counters[contenders[i].name + "_us"] = Median(times[i]) * 1e6;
  }
  if (times.size() > 1) state.counters["ratio"] = Median(times[0]) / Median(times[1]);
  state.counters["ps_per_pixel"] = Median(times[0]) * 1e12 / static_cast<double>(products);
}

void ReportTarget(benchmark::State& state, double greatest_ratio) {
  const bool met = state.counters["ratio"] <= greatest_ratio;
  state.SetLabel(absl::StrCat("target ", greatest_ratio, " or less: ", met ? "met" : "MISSED"));
}

void Register(const std::string& name, int iterations,
              const std::function<void(benchmark::State&)>& run) {
  // NOLINTNEXTLINE(readability-redundant-string-cstr): Debian's release takes no std::string.
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->UseManualTime()
      ->Iterations(iterations)
      ->Unit(benchmark::kMicrosecond);
}

double Seconds(const std::function<void()>& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double SecondsPerRound(const Workload& workload, const std::function<void(int)>& run) {
  const auto all_rounds = [&] {
    for (int round = 0; round < workload.rounds(); ++round) run(round);
  };
  return Seconds(all_rounds) / workload.rounds();
}

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << '\n';
  std::exit(1);
}

void RequireSameSums(std::span<const double> radiances, std::span<const float> peer) {
  for (size_t i = 0; i < radiances.size(); ++i) {
    if (std::abs(peer[i] / radiances[i] - 1) < 1e-4) continue;
    Require(absl::InternalError(
        absl::StrCat("sample ", i, " is ", radiances[i], ", but ", peer[i], " by the peer")));
  }
}

}  // namespace reticle::bench
