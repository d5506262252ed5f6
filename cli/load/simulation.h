// Makes the frames that load tests send. Each can be made again from its client and its number
// alone, so an answer can be checked long after the timing is over.
#ifndef RETICLE_CLI_LOAD_SIMULATION_H_
#define RETICLE_CLI_LOAD_SIMULATION_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/planning/placement.h"
#include "reticle/frame.h"

namespace reticle::load {

enum class ScanKind { kSpin, kConical };
enum class Update { kStatic, kPoint, kChanging, kLayers };

const char* ToString(ScanKind scan);
const char* ToString(Update update);

struct Work {
  Shape reticle = {512, 512};
  ScanKind scan = ScanKind::kSpin;
  Update update = Update::kChanging;
  PixelType type = PixelType::kFloat32;
  int32_t samples = 40;
  int32_t reticles = 100;
  int32_t radius = -1;  // The largest conical offset along each axis; negative for the whole range.
  bool subpixel = false;
  bool rectangles = false;
  bool distinct_sets = false;

  Shape scene() const {
    const int32_t scale = scan == ScanKind::kSpin ? 1 : 2;
    return {scale * reticle.height, scale * reticle.width};
  }
  int SetOf(int client) const { return distinct_sets ? client : 0; }
};

void FillReticle(int set, int32_t index, std::span<float> pixels);

// The two sets that Update::kLayers draws: a sky of twice the scene's size, and small sources.
struct SyntheticLayers {
  static constexpr int32_t kSources = 16;

  static Shape SkyShape(const Work& work) {
    return {2 * work.scene().height, 2 * work.scene().width};
  }

  explicit SyntheticLayers(const Work& work);

  SetShape shapes[2];
  std::vector<float> pixels[2];
};

// Random images, which all clients share. No two have the same value at any pixel.
class Backgrounds {
 public:
  static constexpr int kBackgroundCount = 4;

  explicit Backgrounds(const Work& work);

  std::span<const std::byte> operator[](int64_t index) const {
    return images_[index % kBackgroundCount];
  }

 private:
  std::vector<std::byte> images_[kBackgroundCount];
};

// Makes one client's frames.
class Simulation {
 public:
  // `work` and `backgrounds` must outlive the simulation.
  Simulation(const Work& work, const Backgrounds& backgrounds, int client);

  // With Update::kLayers, call this before MakeScene, with the sets of SyntheticLayers.
  void UseImages(SetId sky, SetId sources);

  // Frames may be made in any order. The view lasts until the next call.
  Scene MakeScene(int64_t frame);
  Samples MakeSamples(int64_t frame, SetId set) const;

 private:
  Rect PointAt(int64_t frame) const;
  void MoveLayers(int64_t frame);
  Samples MakeWholeSamples(int64_t frame, SetId set) const;

  const Work& work_;
  const Backgrounds& backgrounds_;
  const int client_;
  std::vector<std::byte> own_;                      // The background with the point on it.
  Rect changes_[2] = {{0, 0, 1, 1}, {0, 0, 1, 1}};  // The point's previous and present places.
  std::vector<Layer> layers_;
};

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_SIMULATION_H_
