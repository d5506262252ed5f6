// Prints, as a Markdown table, how far a lookup of the nearest of N reticles is from the sample at
// the exact angle. The figures are the same on every machine whose maths library draws the same
// wheel and scenes.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numbers>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/kernels/workload.h"
#include "cpu/cpu_backend.h"

namespace reticle::bench {
namespace {

constexpr Shape kTemplate{480, 480};
constexpr Shape kReticle{256, 256};
constexpr int kSpokes = 12;
constexpr int kAngles = 2000;
constexpr int kCounts[] = {50, 100, 200, 400, 800, 1600, 3200, 6400, 12800};
// The standard deviations of the spots, in pixels. Each lies half way to the rim.
constexpr double kSpotWidths[] = {0.5, 2, 8};

// `value` takes the pixels right and up from the centre.
std::vector<float> Draw(Shape shape, const auto& value) {
  std::vector<float> pixels;
  for (int row = 0; row < shape.height; ++row) {
    for (int column = 0; column < shape.width; ++column) {
      pixels.push_back(static_cast<float>(
          value(column - (shape.width - 1) / 2.0, (shape.height - 1) / 2.0 - row)));
    }
  }
  return pixels;
}

// The CPU back end's memory is the host's, so these vectors serve as its template and scenes.
class Study {
 public:
  Study() {
    for (const double width : kSpotWidths) {
      scenes_.push_back(Draw(kReticle, [&](double x, double y) {
        return std::exp(-(std::pow(x - 60.3, 2) + std::pow(y - 21.4, 2)) / (2 * width * width));
      }));
    }
  }

  std::vector<double> Signal(size_t spot, std::span<const double> degrees) {
    const std::vector<Placement> placements(degrees.size());
    std::vector<double> radiances(degrees.size());
    const DeviceScene scene{reinterpret_cast<std::byte*>(scenes_[spot].data()), kReticle};
    const Scan scan{scene, {nullptr, {kReticle, 0}}, placements, radiances, &resampling_, degrees};
    Require(lane_->Run({.scans = {&scan, 1}}));
    return radiances;
  }

 private:
  const std::vector<float> wheel_ = Draw(kTemplate, [](double x, double y) {
    return std::hypot(x, y) < kTemplate.width / 2.0 && std::sin(kSpokes * std::atan2(y, x)) > 0;
  });
  const Resampling resampling_{wheel_.data(), kTemplate, 0, 1, kReticle, Interpolation::kArea};
  std::vector<std::vector<float>> scenes_;
  const std::unique_ptr<Backend> backend_ =
      cpu::NewBackend(static_cast<int>(std::max(1U, std::thread::hardware_concurrency())));
  const std::unique_ptr<Lane> lane_ = Require(backend_->NewLane());
};

// A sample at a reticle's angle has that reticle's bits, so no set need be stored.
std::vector<double> NearestReticles(std::vector<double> degrees, int count) {
  for (double& angle : degrees) {
    angle = AngleOf(static_cast<int32_t>(std::lround(angle / 360 * count) % count), count);
  }
  return degrees;
}

std::string ErrorCell(std::span<const double> lookup, std::span<const double> exact) {
  const auto [least, greatest] = std::ranges::minmax(exact);
  double squares = 0;
  double worst = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    const double percent = 100 * std::abs(lookup[i] - exact[i]) / (greatest - least);
    squares += percent * percent;
    worst = std::max(worst, percent);
  }
  return absl::StrFormat(" %.2f / %.2f |", std::sqrt(squares / kAngles), worst);
}

void PrintTable() {
  // Steps of the golden ratio cover the turn evenly, and fall in with no count.
  std::vector<double> degrees;
  for (int i = 0; i < kAngles; ++i) degrees.push_back(std::fmod(360 * std::numbers::phi * i, 360));

  Study study;
  std::vector<std::vector<double>> exact;
  std::string rule = "| ---: | ---: |";
  std::cout << "| reticles | MiB |";
  for (const double width : kSpotWidths) {
    exact.push_back(study.Signal(exact.size(), degrees));
    std::cout << " σ = " << width << " px |";
    rule += " ---: |";
  }
  std::cout << '\n' << rule << '\n';
  for (const int count : kCounts) {
    std::cout << absl::StrFormat("| %d | %g |", count, SetShape{kReticle, count}.bytes() * 0x1p-20);
    for (size_t spot = 0; spot < exact.size(); ++spot) {
      std::cout << ErrorCell(study.Signal(spot, NearestReticles(degrees, count)), exact[spot]);
    }
    std::cout << '\n';
  }
}

}  // namespace
}  // namespace reticle::bench

int main() { reticle::bench::PrintTable(); }
