// What the C library costs beside the C++ one, and column-major arrays beside row-major ones.
//
//   c_bench [BACKEND [THREADS [calls|stacks]]]     In place, or on the pool in RETICLE_TARGET.
//
// The two sides of each line take turns, and the medians are given. Their bits must be equal.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "reticle/c.h"
#include "reticle/embedded.h"

namespace {

void Require(bool good, const char* otherwise) {
  if (good) return;
  std::fprintf(stderr, "%s\n", otherwise);
  std::exit(1);
}

void Check(int code) { Require(code == RETICLE_OK, reticle_error_message()); }

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) Require(false, result.status().ToString().c_str());
  return *std::move(result);
}

template <typename T>
std::vector<T> RandomPixels(size_t count) {
  std::minstd_rand random(1);
  std::vector<T> pixels(count);
  for (T& pixel : pixels) pixel = static_cast<T>(random() % 1000 / 4.0);
  return pixels;
}

template <typename T>
std::vector<T> AsColumns(const std::vector<T>& rows, size_t side) {
  std::vector<T> columns(rows.size());
  for (size_t start = 0; start < rows.size(); start += side * side) {
    for (size_t row = 0; row < side; ++row) {
      for (size_t i = 0; i < side; ++i)
        columns[start + i * side + row] = rows[start + row * side + i];
    }
  }
  return columns;
}

// The median microseconds of each job.
std::vector<double> Race(int rounds, int repeats, const std::vector<std::function<void()>>& jobs) {
  std::vector<std::vector<double>> times(jobs.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t job = 0; job < jobs.size(); ++job) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < repeats; ++i) jobs[job]();
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      times[job].push_back(time.count() / repeats);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

const char* Verdict(bool met) { return met ? "met" : "MISSED"; }

// A session of the C library's, whose samples are all of a set.
class Spin {
 public:
  Spin(const reticle_client* client, int side, reticle::PixelType type, int order,
       const std::vector<float>& masks)
      : count_(static_cast<int>(masks.size() / side / side)) {
    reticle_set* set = nullptr;
    Check(reticle_session_create(client, side, side, RETICLE_UINT8 + static_cast<int>(type), order,
                                 nullptr, &session_));
    Check(reticle_set_create(count_, side, side, RETICLE_FLOAT32, RETICLE_ROW_MAJOR, 1,
                             masks.data(), masks.size() * sizeof(float), &set));
    Check(reticle_session_attach(session_, set, &set_id_));
    Check(reticle_samples_create(&samples_));
    reticle_set_destroy(set);
  }
  Spin(const Spin&) = delete;
  ~Spin() {
    reticle_samples_destroy(samples_);
    reticle_session_destroy(session_);
  }

  void Process(const std::vector<float>& scene) {
    radiances.resize(count_);
    Check(reticle_samples_set_spin(samples_, set_id_, 0, count_));
    Check(reticle_session_process(session_, scene.data(), scene.size() * sizeof(float), nullptr,
                                  samples_, radiances.data(), radiances.size()));
  }

  template <typename T>
  void ProcessStack(const std::vector<T>& pixels, int64_t frames) {
    radiances.resize(frames * count_);
    Check(reticle_samples_set_spin(samples_, set_id_, 0, count_));
    Check(reticle_session_process_stack(session_, frames, pixels.data(), pixels.size() * sizeof(T),
                                        samples_, radiances.data(), radiances.size()));
  }

  std::vector<double> radiances;

 private:
  int count_;
  reticle_session* session_ = nullptr;
  reticle_samples* samples_ = nullptr;
  uint32_t set_id_ = 0;
};

// A point blinks on a background. fortran_bench.f90 has the same job.
void TimeCalls(const reticle::Client& cpp, const reticle_client* client, int side) {
  constexpr int kSamples = 40;
  const std::vector<float> masks = RandomPixels<float>(size_t{kSamples} * side * side);
  const auto blink = [](std::vector<float>& scene) -> auto& {
    scene[0] = 1 - scene[0];
    return scene;
  };
  std::vector<float> own = RandomPixels<float>(masks.size() / kSamples);
  std::vector<float> rows = own;
  std::vector<float> columns = AsColumns(own, side);
  reticle::Session session = Must(cpp.Open({.scene = {side, side}}));
  const reticle::SetId set =
      Must(session.Attach(Must(reticle::ReticleSet::FromPixels({side, side}, masks))));
  Spin by_rows(client, side, reticle::PixelType::kFloat32, RETICLE_ROW_MAJOR, masks);
  Spin by_columns(client, side, reticle::PixelType::kFloat32, RETICLE_COLUMN_MAJOR, masks);
  std::vector<double> radiances;
  const std::vector<double> us = Race(
      101, 50,
      {[&] {
         radiances = Must(session.Process(blink(own), reticle::Samples::Spin(set, 0, kSamples)));
       },
       [&] { by_rows.Process(blink(rows)); }, [&] { by_columns.Process(blink(columns)); }});
  Require(radiances == by_rows.radiances && radiances == by_columns.radiances, "The bits differ.");
  std::printf("a frame of %4d²: C++ %7.2f µs, C %+6.2f, C by columns %+7.2f", side, us[0],
              us[1] - us[0], us[2] - us[0]);
  std::printf("   target under 2: %s, %s\n", Verdict(us[1] - us[0] < 2),
              Verdict(us[2] - us[0] < 2));
}

template <typename T>
void TimeStack(const reticle_client* client, int side, int mask_count) {
  const int64_t pixels = int64_t{side} * side;
  const int64_t frames = (mask_count > 8 ? 1000 : 4000) * 128 * 128 / pixels;
  const std::vector<float> masks = RandomPixels<float>(mask_count * pixels);
  const std::vector<T> rows = RandomPixels<T>(frames * pixels);
  const std::vector<T> columns = AsColumns(rows, side);
  Spin by_rows(client, side, reticle::kPixelTypeOf<T>, RETICLE_ROW_MAJOR, masks);
  Spin by_columns(client, side, reticle::kPixelTypeOf<T>, RETICLE_COLUMN_MAJOR, masks);
  const std::vector<double> us = Race(9, 1,
                                      {[&] { by_rows.ProcessStack(rows, frames); },
                                       [&] { by_columns.ProcessStack(columns, frames); }});
  Require(by_rows.radiances == by_columns.radiances, "The bits differ.");
  std::printf("%4d %-7s frames of %3d², %3d masks: by rows %7.2f ms, by columns %7.2f, %.2f times",
              static_cast<int>(frames), ToString(reticle::kPixelTypeOf<T>), side, mask_count,
              us[0] / 1e3, us[1] / 1e3, us[1] / us[0]);
  std::printf("   target 1.3 or less: %s\n", Verdict(us[1] / us[0] <= 1.3));
}

}  // namespace

int main(int argc, char** argv) {
  const reticle::EmbeddedOptions in_place{.backend = argc > 1 ? argv[1] : "auto",
                                          .threads = argc > 2 ? std::stoi(argv[2]) : 0};
  const std::string part = argc > 3 ? argv[3] : "";
  reticle_client_options* options = nullptr;
  reticle_client* client = nullptr;
  Check(reticle_client_options_create(&options));
  Check(reticle_client_options_set_backend(options, in_place.backend.c_str()));
  Check(reticle_client_options_set_threads(options, in_place.threads));
  Check(reticle_client_create(options, &client));
  if (part != "stacks") {
    const reticle::Client cpp = Must(reticle::ConnectOrEmbed({}, in_place));
    for (const int side : {16, 128, 512}) TimeCalls(cpp, client, side);
  }
  if (part != "calls") {
    for (const auto& [side, masks] : {std::pair(128, 8), {128, 100}, {512, 8}, {512, 100}}) {
      for (const reticle::PixelType type : reticle::kPixelTypes) {
        WithPixelType(type, [client, job = std::pair(side, masks)]<typename T>(T /*pixel*/) {
          TimeStack<T>(client, job.first, job.second);
        });
      }
    }
  }
  reticle_client_destroy(client);
  reticle_client_options_destroy(options);
}
