#include "cli/load/simulation.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace reticle::load {
namespace {

// SplitMix64, started from two numbers.
class Dice {
 public:
  Dice(uint64_t a, uint64_t b) : state_(a) { state_ = Roll() + b * 0xD1342543DE82EF95; }

  uint64_t Roll() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  int32_t Between(int32_t least, int32_t most) {
    return least + static_cast<int32_t>(Roll() % (most - least + 1));
  }

 private:
  uint64_t state_;
};

}  // namespace

const char* ToString(ScanKind scan) { return scan == ScanKind::kSpin ? "spin" : "conical"; }

const char* ToString(Update update) {
  return update == Update::kStatic ? "static" : update == Update::kPoint ? "point" : "changing";
}

void FillReticle(int set, int32_t index, std::span<float> pixels) {
  Dice dice(~uint64_t{0} - set, index);
  for (float& pixel : pixels)
    pixel = static_cast<float>(static_cast<int32_t>(dice.Roll() >> 40)) * 0x1p-24F;
}

Backgrounds::Backgrounds(const Work& work) {
  for (int index = 0; index < kCount; ++index) {
    images_[index].resize(work.scene().pixels() * PixelBytes(work.type));
    WithPixelType(work.type, [&]<typename T>(T /*pixel*/) {
      Dice dice(uint64_t{1} << 40, index);
      for (T& pixel :
           std::span(reinterpret_cast<T*>(images_[index].data()), work.scene().pixels())) {
        // The low bits, which every type keeps, tell the images apart.
        const uint64_t value = (dice.Roll() >> 42) * kCount + index;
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
  // A prime stride, larger than any side, so that the point never stays where it was.
  const Shape scene = work_.scene();
  const int64_t pixel = (frame + client_ * int64_t{7919}) * 1000003 % scene.pixels();
  return {static_cast<int32_t>(pixel / scene.width), static_cast<int32_t>(pixel % scene.width), 1,
          1};
}

Scene Simulation::MakeScene(int64_t frame) {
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
  if (work_.scan == ScanKind::kSpin) {
    const int64_t first = (frame * work_.samples + client_ * int64_t{37}) % work_.reticles;
    return Samples::Spin(set, static_cast<int32_t>(first), work_.samples);
  }
  Dice dice(client_, frame);
  // A reticle of side n in a scene of 2n starts at floor(n / 2), and may move from there to 0 or n.
  const auto shift = [&](int32_t side) {
    const int32_t most = work_.radius < 0 ? side : work_.radius;
    return dice.Between(-std::min(most, side / 2), std::min(most, side - side / 2));
  };
  Samples samples{.set = set};
  samples.indices.resize(work_.samples);
  samples.offsets.resize(work_.samples);
  for (int32_t& index : samples.indices) index = dice.Between(0, work_.reticles - 1);
  for (Offset& offset : samples.offsets)
    offset = {shift(work_.reticle.width), -shift(work_.reticle.height)};
  return samples;
}

}  // namespace reticle::load
