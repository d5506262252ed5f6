// Runs, through the C++ library, the jobs that the C, Fortran and Octave programs here also run.
// Each prints a line for each result: its name, and then the bits of its values.

#include <bit>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <vector>

#include "reticle/embedded.h"
#include "tests/support/insist.h"

namespace reticle::test {
namespace {

// No side is a multiple of a tile's, and nothing is square.
constexpr Shape kScene{70, 150};
constexpr Shape kMasks{66, 140};
constexpr Shape kPicture{20, 24};
constexpr int kMaskCount = 5;
constexpr int kFrames = 9;

void Must(const absl::Status& status) { Insist(status.ok(), status.ToString()); }

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Makes images from `first`. Floats are sevenths, so that their sums depend on the order of adding.
template <typename T>
std::vector<T> Images(Shape shape, int first, int count = 1) {
  std::vector<T> pixels;
  for (int image = first; image < first + count; ++image) {
    for (int row = 0; row < shape.height; ++row) {
      for (int column = 0; column < shape.width; ++column) {
        const int value = (row * 131 + column * 71 + image * 37 + row * column) % 251;
        pixels.push_back(static_cast<T>(std::is_integral_v<T> ? value * (sizeof(T) == 1 ? 1 : 257)
                                                              : value / 7.0));
      }
    }
  }
  return pixels;
}

// Returns every 97th pixel of the adjoint, in reading order. Its weights are sevenths too.
std::vector<double> SomeOfAdjoint(Session& session, int count, const Samples& samples) {
  std::vector<double> weights(count);
  for (int i = 0; i < count; ++i) weights[i] = (i * 5 % 13 - 6) / 7.0;
  const std::vector<double> images = Must(session.Adjoint(weights, samples));
  std::vector<double> some;
  for (size_t i = 0; i < images.size(); i += 97) some.push_back(images[i]);
  return some;
}

template <typename T>
void RunJobs(const Client& client) {
  const auto print = [](const char* name, const std::vector<double>& values) {
    std::printf("%s %s", ToString(kPixelTypeOf<T>), name);
    for (const double value : values) std::printf(" %016" PRIX64, std::bit_cast<uint64_t>(value));
    std::printf("\n");
  };
  Session session = Must(client.Open(
      {.scene = kScene, .type = kPixelTypeOf<T>, .edge = Edge::kZero, .missing = Missing::kSkip}));
  const SetId masks = Must(
      session.Attach(Must(ReticleSet::FromPixels(kMasks, Images<float>(kMasks, 20, kMaskCount)))));
  const Samples all = Samples::Spin(masks, 0, kMaskCount);
  std::vector<T> scene = Images<T>(kScene, 0);

  print("spin", Must(session.Process(scene, Samples::Spin(masks, 3, 7))));
  const Samples moved = Samples::Conical(masks, {4, 0, 2}).At({{1, 0}, {-2.5, 1.25}, {30, -3}});
  print("offsets", Must(session.Process(scene, moved)));
  print("adjoint", SomeOfAdjoint(session, 3, moved));
  print("adjoints", SomeOfAdjoint(session, 4 * kMaskCount, all.At(2, -1)));
  print("stack", Must(session.ProcessStack(Images<T>(kScene, 0, kFrames), all.At(2, -1))));
  for (int frame = 1; frame <= 3; ++frame) Must(session.Submit(Images<T>(kScene, frame), all));
  for (const char* name : {"first", "second", "third"}) print(name, Must(session.Collect()));

  const SetId bytes = Must(
      session.Attach(Must(ReticleSet::FromBytes(kMasks, Images<uint8_t>(kMasks, 30, 2), 255))));
  print("bytes", Must(session.Process(scene, Samples::Spin(bytes, 0, 2))));

  const ReticleSet picture = Must(ReticleSet::FromPixels(kPicture, Images<float>(kPicture, 40)));
  const SetId wheel = Must(session.Attach(picture, {{33, 40}, 12, Interpolation::kBilinear}));
  print("template", Must(session.Process(scene, Samples::Spin(wheel, 0, 12))));
  print("angles", Must(session.Process(scene, Samples::AtAngles(wheel, {10.5, -200}))));

  const Layer layers[] = {{masks, 1, 3.5, -2, 30, 0.5, 2},
                          {bytes, 0, -20, 10, 0, 1, 0.75, LayerMode::kOcclude}};
  print("layers", Must(session.Process(Scene(scene).With(layers), all)));
  print("dark", Must(session.Process(Scene::Dark().With(layers), all)));
  const std::vector<double> composed = Must(session.Compose(Scene(scene).With(layers)));
  print("composed", {&composed[30 * kScene.width + 60], &composed[30 * kScene.width + 80]});

  // The other programs say what has changed, if they can.
  scene[40 * kScene.width + 7] = 99;
  print("changed", Must(session.Process(scene, all)));
  scene[9 * kScene.width + 100] = std::is_integral_v<T> ? T{0} : static_cast<T>(NAN);
  print("missing", Must(session.Process(scene, all)));
}

}  // namespace
}  // namespace reticle::test

int main() {
  const reticle::Client client = reticle::test::Must(reticle::StartEmbedded({.backend = "cpu"}));
  for (const reticle::PixelType type : reticle::kPixelTypes) {
    WithPixelType(type, [&]<typename T>(T /*pixel*/) { reticle::test::RunJobs<T>(client); });
  }
}
