#include "cli/load/simulation.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace reticle::load {
namespace {

// The SplitMix64 generator, seeded with two numbers.
class SplitMix64 {
 public:
  SplitMix64(uint64_t a, uint64_t b) : state_(a) { state_ = Next() + b * 0xD1342543DE82EF95; }

  uint64_t Next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  // Returns a number in [0, 1).
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

  int32_t Between(int32_t least, int32_t most) {
    return least + static_cast<int32_t>(Next() % (most - least + 1));
  }

 private:
  uint64_t state_;
};

// Returns the position, after travelling so far, of a point that bounces between -reach and reach.
double TriangleWave(double travelled, double reach) {
  return std::abs(std::fmod(travelled, 4 * reach) - 2 * reach) - reach;
}

}  // namespace

const char* ToString(ScanKind scan) { return scan == ScanKind::kSpin ? "spin" : "conical"; }

const char* ToString(Update update) {
  constexpr const char* kUpdateNames[] = {"static", "point", "changing", "layers"};
  return kUpdateNames[static_cast<int>(update)];
}

void FillReticle(int set, int32_t index, std::span<float> pixels) {
  SplitMix64 random(~uint64_t{0} - set, index);
  for (float& pixel : pixels)
    pixel = static_cast<float>(static_cast<int32_t>(random.Next() >> 40)) * 0x1p-24F;
}

SyntheticLayers::SyntheticLayers(const Work& work)
    : shapes{{SkyShape(work), 1}, {{16, 16}, kSources}} {
  for (int i = 0; i < 2; ++i) {
    pixels[i].resize(shapes[i].pixels());
    FillReticle(-1, i, pixels[i]);
  }
}

Backgrounds::Backgrounds(const Work& work) {
  if (work.update == Update::kLayers) return;
  for (int index = 0; index < kBackgroundCount; ++index) {
    images_[index].resize(work.scene().pixels() * PixelBytes(work.type));
    WithPixelType(work.type, [&]<typename T>(T /*pixel*/) {
      SplitMix64 random(uint64_t{1} << 40, index);
      for (T& pixel :
           std::span(reinterpret_cast<T*>(images_[index].data()), work.scene().pixels())) {
        // The low bits, which every type keeps, tell the images apart.
        const uint64_t value = (random.Next() >> 42) * kBackgroundCount + index;
        pixel = std::is_integral_v<T> ? static_cast<T>(value)
                                      : static_cast<T>(static_cast<double>(value) / 0x1p24);
      }
    });
  }
}

Simulation::Simulation(const Work& work, const Backgrounds& backgrounds, int client)
    : work_(work), backgrounds_(backgrounds), client_(client) {
  if (work.update == Update::kPoint) own_.assign(backgrounds[0].begin(), backgrounds[0].end());
}

Rect Simulation::PointAt(int64_t frame) const {
  // The stride is a prime larger than any side, so the point never stays where it was.
  const Shape scene = work_.scene();
  const int64_t pixel = (frame + client_ * int64_t{7919}) * 1000003 % scene.pixels();
  return {static_cast<int32_t>(pixel / scene.width), static_cast<int32_t>(pixel % scene.width), 1,
          1};
}

void Simulation::UseImages(SetId sky, SetId sources) {
  layers_ = {{sky}};
  for (int32_t i = 0; i < SyntheticLayers::kSources; ++i) layers_.push_back({sources, i});
}

void Simulation::MoveLayers(int64_t frame) {
  const Shape scene = work_.scene();
  const auto time = static_cast<double>(frame + client_ * int64_t{7919});
  SplitMix64 random(uint64_t{2} << 40, 0);  // Each layer has the same speeds in every frame.
  for (Layer& layer : layers_) {
    // The sky pans by less than a pixel a frame, and always covers the scene.
    const bool is_sky = &layer == layers_.data();
    const auto travel = [&](int32_t side) {
      const double start = random.Fraction() * side;
      return TriangleWave(start + time * (0.1 + random.Fraction() * (is_sky ? 0.8 : 3)),
                          side / 2.0);
    };
    layer.dx = travel(scene.width);
    layer.dy = travel(scene.height);
    if (is_sky) continue;
    layer.angle = std::fmod(time * (1 + 9 * random.Fraction()), 360);
    layer.gain = 5 + TriangleWave(time * (0.01 + random.Fraction()), 4);
  }
}

Scene Simulation::MakeScene(int64_t frame) {
  if (work_.update == Update::kLayers) {
    MoveLayers(frame);
    return Scene::Dark().With(layers_);
  }
  if (work_.update == Update::kChanging) {
    changes_[0] = {0, 0, work_.scene().height, work_.scene().width};
    const Scene scene(work_.type, backgrounds_[frame + client_]);
    return work_.rectangles ? scene.ChangedOnlyIn({changes_, 1}) : scene;
  }
  if (work_.update == Update::kStatic) {
    const Scene scene(work_.type, backgrounds_[client_]);
    return work_.rectangles ? scene.ChangedOnlyIn({}) : scene;
  }
  changes_[0] = std::exchange(changes_[1], PointAt(frame));
  const int64_t bytes = PixelBytes(work_.type);
  for (const int i : {0, 1}) {
    const int64_t at = (int64_t{changes_[i].top} * work_.scene().width + changes_[i].left) * bytes;
    std::memcpy(&own_[at], &backgrounds_[i][at], bytes);
  }
  const Scene scene(work_.type, own_);
  return work_.rectangles ? scene.ChangedOnlyIn(changes_) : scene;
}

Samples Simulation::MakeSamples(int64_t frame, SetId set) const {
  Samples samples = MakeWholeSamples(frame, set);
  if (!work_.subpixel) return samples;
  // Each offset moves towards the middle, so its window stays within the scene.
  SplitMix64 random(~uint64_t{0} / 2 - client_, frame);
  const auto between = [&](int32_t whole) {
    return whole + (whole > 0 ? -1 : 1) * random.Fraction();
  };
  std::vector<SubpixelOffset> offsets;
  offsets.reserve(samples.offsets.size());
  for (const Offset at : samples.offsets) offsets.push_back({between(at.dx), between(at.dy)});
  return samples.At(std::move(offsets));
}

Samples Simulation::MakeWholeSamples(int64_t frame, SetId set) const {
  if (work_.scan == ScanKind::kSpin) {
    const int64_t first = (frame * work_.samples + client_ * int64_t{37}) % work_.reticles;
    return Samples::Spin(set, static_cast<int32_t>(first), work_.samples);
  }
  SplitMix64 random(client_, frame);
  // A reticle of side n in a scene of 2n starts at floor(n / 2), and may move from there to 0 or n.
  const auto shift = [&](int32_t side) {
    const int32_t most = work_.radius < 0 ? side : work_.radius;
    return random.Between(-std::min(most, side / 2), std::min(most, side - side / 2));
  };
  Samples samples{.set = set};
  samples.indices.resize(work_.samples);
  samples.offsets.resize(work_.samples);
  for (int32_t& index : samples.indices) index = random.Between(0, work_.reticles - 1);
  for (Offset& offset : samples.offsets)
    offset = {shift(work_.reticle.width), -shift(work_.reticle.height)};
  return samples;
}

}  // namespace reticle::load
