// Tests the drawing of layers, against a reference from the geometry alone, and for its properties.

#include <complex>
#include <deque>
#include <numeric>

#include "core/model/limit_checks.h"
#include "core/planning/drawing_slicer.h"
#include "core/planning/layer_placement.h"
#include "tests/contract/contract.h"
#include "tests/contract/resampling_reference.h"

namespace reticle::test {
namespace {

constexpr int64_t kAmpleWork = int64_t{1} << 40;

struct TestLayer {
  uint32_t image = 0;  // As AddImage numbered it.
  double dx = 0, dy = 0, angle = 0, scale = 1, gain = 1;
  LayerMode mode = LayerMode::kAdd;
};

class Drawings : public Contract {
 protected:
  uint32_t AddImage(const HostSet& image, Encoding encoding = Encoding::kFloats) {
    images_.push_back(image);
    uploaded_.push_back(Upload(image, encoding, false));
    return static_cast<uint32_t>(images_.size() - 1);
  }

  // Plans the drawing of the cells under `window`. The rest of the canvas is 0.
  DrawingSlicer Plan(DeviceScene scene, const std::vector<TestLayer>& layers, Rect window,
                     int64_t work = kAmpleWork) {
    LayerList list;
    for (const TestLayer& layer : layers) {
      list.set_ids.push_back(layer.image);
      list.dx.push_back(layer.dx);
      list.dy.push_back(layer.dy);
      list.angles.push_back(layer.angle);
      list.scales.push_back(layer.scale);
      list.gains.push_back(layer.gain);
      list.modes.push_back(layer.mode);
    }
    const auto find = [&](uint32_t id) { return std::optional(uploaded_.at(id)); };
    Must(CheckLayers(list, find, WidestLimits()));
    const int64_t bytes = scene.shape.pixels() * PixelBytes(CanvasType(scene.type));
    std::byte* canvas = Allocate(bytes);
    Must(backend_->Zero(canvas, bytes));
    return {{scene, canvas, reinterpret_cast<double*>(Allocate(Drawing::kCarryBytes))},
            std::make_shared<std::vector<PlacedLayer>>(PlaceLayers(list, find, scene.shape)),
            StaleCells(scene.shape).Take({&window, 1}).runs,
            work};
  }

  HostScene Draw(DrawingSlicer slicer) {
    const Drawing target = slicer.slice();
    for (slices_ = 0; !slicer.done(); slicer.Advance(), ++slices_) {
      const Drawing slice = slicer.slice();
      Must(lane_->Run({.drawings = {&slice, 1}}));
    }
    HostScene drawn{target.scene.shape, CanvasType(target.scene.type), {}};
    WithPixelType(drawn.type, [&]<typename T>(T /*pixel*/) {
      std::vector<T> pixels(drawn.shape.pixels());
      Must(backend_->Read(target.canvas, std::as_writable_bytes(std::span(pixels))));
      drawn.values.assign(pixels.begin(), pixels.end());
    });
    return drawn;
  }

  HostScene Compose(const HostScene& scene, const std::vector<TestLayer>& layers,
                    int64_t work = kAmpleWork) {
    return Draw(Plan(Upload(scene), layers, scene.whole(), work));
  }

  // The layer's value at a pixel, as a sum of tents in the complex plane, where up is positive.
  long double Expected(const TestLayer& layer, Shape scene, int row, int column) const {
    using Real = long double;
    const HostSet& image = images_[layer.image];
    const auto [height, width] = image.shape.reticle;
    const Real left = std::floor((scene.width - width) / 2.0L) + layer.dx;
    const Real top = std::floor((scene.height - height) / 2.0L) - layer.dy;
    const std::complex<Real> centre(left + width / 2.0L, -(top + height / 2.0L));
    const std::complex<Real> back = std::polar<Real>(1 / Real{layer.scale}, -Radians(layer.angle));
    const int n = static_cast<int>(std::ceil(1 / layer.scale));
    Real sum = 0;
    for (int point = 0; point < n * n; ++point) {
      const int down = point / n;
      const std::complex<Real> seen(column + (point % n + 0.5L) / n, -(row + (down + 0.5L) / n));
      const std::complex<Real> at = (seen - centre) * back;
      const Real x = at.real() + (width - 1) / 2.0L;
      const Real y = (height - 1) / 2.0L - at.imag();
      if (x <= -1 || y <= -1 || x >= width || y >= height) continue;
      for (int r = static_cast<int>(y); r <= y + 1 && r < height; ++r) {
        for (int c = static_cast<int>(x); c <= x + 1 && c < width; ++c) {
          sum += (1 - std::abs(y - r)) * (1 - std::abs(x - c)) * image.at(0, r, c);
        }
      }
    }
    return sum / (n * n);
  }

  TestLayer RandomLayer(Random& random, Shape scene) {
    constexpr double kScales[] = {1, 1, 1, 0.5, 0.31, 0.9, 2.5, 11};
    const Encoding encoding = kEncodings[random.Between(0, 2)];
    const std::vector<float> values = RandomValues(random, encoding);
    HostSet image = FlatSet({{random.Between(1, 30), random.Between(1, 70)}, 1}, 0);
    for (float& pixel : image.pixels) {
      pixel = values[random.Between(0, static_cast<int32_t>(values.size()) - 1)];
    }
    const float greatest = std::max(1.0F, std::ranges::max(values));
    return {AddImage(image, encoding),
            random.Signed() * scene.width * 0.6,
            random.Signed() * scene.height * 0.6,
            random.OneIn(3) ? 0 : random.Signed() * 400,
            kScales[random.Between(0, 7)],
            random.Signed() / greatest,
            random.OneIn(2) ? LayerMode::kAdd : LayerMode::kOcclude};
  }

  std::deque<HostSet> images_;
  std::vector<DeviceSet> uploaded_;
  int slices_ = 0;  // How many slices the last Draw took.
};

RETICLE_INSTANTIATE(Drawings, EveryBackend());

double Flux(const HostScene& scene) {
  return std::reduce(scene.values.begin(), scene.values.end());
}

TEST_P(Drawings, GoldenBits) {
  const uint32_t image = AddImage(GoldenSet({17, 23}));
  const std::pair<TestLayer, uint64_t> steps[] = {
      {{image, 0.3, -1.7}, 0x3F77BE0CB1BA5DBD},
      {{image, -9.1, 4, 33.3, 1.7, 0.8, LayerMode::kOcclude}, 0x3F021750FBBCBC4C},
      {{image, 20, -15.5, -100, 0.3, 2.5}, 0xBF432AD1036FE087}};
  std::vector<TestLayer> layers;
  for (const auto& [layer, golden] : steps) {
    layers.push_back(layer);
    const std::vector<uint64_t> bits = Bits(Compose(GoldenScene({40, 50}), layers).values);
    EXPECT_EQ(std::reduce(bits.begin(), bits.end(), uint64_t{0}, std::bit_xor()), golden);
  }
}

TEST_P(Drawings, RandomOnesFollowTheGeometryAndHaveTheSameBitsEverywhere) {
  Random random(1);
  uint64_t hash = 0;
  for (int trial = 0; trial < 24; ++trial) {
    const Shape shape{random.Between(1, 50), random.Between(1, 200)};
    const HostScene scene = RandomScene(random, shape, kPixelTypes[trial % 4]);
    std::vector<TestLayer> layers(random.Between(1, 5));
    for (TestLayer& layer : layers) layer = RandomLayer(random, shape);
    const HostScene drawn = Compose(scene, layers);
    for (const uint64_t bits : Bits(drawn.values)) hash = std::rotl(hash, 7) * 31 + bits;

    for (int i = 0; i < shape.pixels(); ++i) {
      long double pixel = scene.values[i];
      for (const TestLayer& layer : layers) {
        const long double amount =
            layer.gain * Expected(layer, shape, i / shape.width, i % shape.width);
        pixel = layer.mode == LayerMode::kAdd ? pixel + amount : pixel * (1 - amount);
      }
      // Each point is off by up to 2^-33 of a pixel each way, and so is the offset.
      const double tolerance =
          2e-8 * std::max(1.0, std::abs(scene.values[i])) +
          (drawn.type == PixelType::kFloat32 ? 0x1p-24 * std::abs(drawn.values[i]) : 0);
      ASSERT_NEAR(drawn.values[i], pixel, tolerance) << "trial " << trial << ", pixel " << i;
    }
  }
  EXPECT_EQ(hash, 6440973523348305812U);
}

TEST_P(Drawings, WholePixelPlacementIsAPaste) {
  Random random(2);
  const HostSet image = RandomSet(random, {{7, 140}, 1});
  const uint32_t id = AddImage(image);
  for (const auto& [dx, dy] : {std::pair(0, 0), {-9, 3}, {60, -9}, {-100, 11}}) {
    HostScene expected = FlatScene({20, 151}, PixelType::kFloat32, 0);
    for (int i = 0; i < image.shape.pixels(); ++i) {
      const Rect pixel{6 - dy + i / 140, 5 + dx + i % 140, 1, 1};
      if (Contains(expected.shape, pixel)) expected.at(pixel.top, pixel.left) = image.pixels[i];
    }
    const DeviceScene dark{nullptr, expected.shape};
    EXPECT_EQ(Draw(Plan(dark, {{id, 1.0 * dx, 1.0 * dy}}, expected.whole())).values,
              expected.values);
  }
}

TEST_P(Drawings, QuarterTurnIsRot90) {
  Random random(3);
  const HostSet image = RandomSet(random, {{12, 34}, 1});
  const HostScene turned =
      Compose(FlatScene({34, 12}, PixelType::kUint8, 0), {{.image = AddImage(image), .angle = 90}});
  for (int i = 0; i < 34 * 12; ++i) ASSERT_EQ(turned.values[i], image.at(0, i % 12, 33 - i / 12));
}

TEST_P(Drawings, ShiftConservesFluxAndScaleSquaresIt) {
  const uint32_t image = AddImage(FlatSet({{64, 64}, 1}, 0.5F));
  const HostScene dark = FlatScene({150, 150}, PixelType::kFloat64, 0);
  EXPECT_NEAR(Flux(Compose(dark, {{image, 0.123, -7.77}})), 2048, 1e-9);
  for (const double scale : {1 / 64.0, 0.25, 2.0}) {
    EXPECT_NEAR(Flux(Compose(dark, {{image, 0.3, 0.6, 0, scale}})), 2048 * scale * scale, 1e-6);
  }
}

TEST_P(Drawings, OrderMatters) {
  const TestLayer source{.image = AddImage(FlatSet({{1, 1}, 1}, 8))};
  const TestLayer cloud{.image = AddImage(FlatSet({{1, 1}, 1}, 0.75F)),
                        .mode = LayerMode::kOcclude};
  const HostScene scene = FlatScene({1, 1}, PixelType::kUint16, 4);
  EXPECT_EQ(Compose(scene, {source, cloud}).values[0], 3);
  EXPECT_EQ(Compose(scene, {cloud, source}).values[0], 9);
}

TEST_P(Drawings, AreRoundedOnce) {
  const TestLayer little{.image = AddImage(FlatSet({{1, 1}, 1}, 0x1p-25F))};
  EXPECT_EQ(Compose(FlatScene({1, 1}, PixelType::kFloat32, 1), std::vector(4, little)).values[0],
            1 + 0x1p-23);
}

TEST_P(Drawings, BeyondTheirReachNothingChanges) {
  Random random(4);
  const uint32_t image = AddImage(RandomSet(random, {{4, 4}, 1}));
  for (const PixelType type : {PixelType::kFloat32, PixelType::kFloat64}) {
    HostScene scene = RandomScene(random, {20, 20}, type);
    for (int i = 0; i < 100; ++i) Spoil(random, scene);
    const std::vector<TestLayer> misses = {{image, 12},
                                           {image, 0, -12},
                                           {image, 1e300, -1e300},
                                           {image, 1e6, 0, 30, 64},
                                           {image, 12.4, 12.4, 45, 1, 1, LayerMode::kOcclude},
                                           {image, 0, 0, 0, 1, 0}};
    EXPECT_EQ(Bits(Compose(scene, misses).values), Bits(scene.values));
  }
}

TEST_P(Drawings, NanThatDrawingMakesIsCanonicalOrSkipped) {
  const TestLayer opaque{.image = AddImage(FlatSet({{1, 1}, 1}, 1)), .mode = LayerMode::kOcclude};
  for (const PixelType type : {PixelType::kFloat32, PixelType::kFloat64}) {
    DeviceScene scene = Upload(FlatScene({1, 1}, type, INFINITY));
    EXPECT_EQ(Bits(Draw(Plan(scene, {opaque}, {0, 0, 1, 1})).values)[0], kCanonicalNanBits);
    scene.missing = Missing::kSkip;
    EXPECT_EQ(Bits(Draw(Plan(scene, {opaque}, {0, 0, 1, 1})).values)[0], 0);
  }
}

TEST_P(Drawings, SlicesOfAnySizeHaveTheSameBits) {
  Random random(5);
  const HostScene scene = RandomScene(random, {21, 150}, PixelType::kFloat32);
  std::vector<TestLayer> layers(70);
  for (TestLayer& layer : layers) layer = RandomLayer(random, scene.shape);
  layers[9] = {.image = AddImage(RandomSet(random, {{200, 300}, 1})), .scale = 1 / 30.0};
  const HostScene whole = Compose(scene, layers);
  EXPECT_EQ(slices_, 1);
  for (const int64_t work : {1, 100'000, 400'000}) {
    EXPECT_EQ(Bits(Compose(scene, layers, work).values), Bits(whole.values));
    EXPECT_GT(slices_, 2);
  }
}

TEST_P(Drawings, StripWithMoreThanADrawingHoldsIsCarriedOver) {
  const std::vector layers(Drawing::kMostUses + 5, TestLayer{AddImage(FlatSet({{1, 1}, 1}, 1))});
  EXPECT_EQ(Compose(FlatScene({1, 1}, PixelType::kUint8, 2), layers).values[0],
            Drawing::kMostUses + 7);
  EXPECT_EQ(slices_, 2);
}

TEST_P(Drawings, OnlyTheCellsAskedForAreDrawn) {
  const HostScene scene = FlatScene({64, 300}, PixelType::kFloat32, 1);
  const TestLayer all{.image = AddImage(FlatSet({{70, 310}, 1}, 2))};
  const HostScene drawn = Draw(Plan(Upload(scene), {all}, {17, 40, 1, 200}));
  for (int i = 0; i < 64 * 300; ++i) {
    ASSERT_EQ(drawn.values[i], i / 300 / 16 == 1 && i % 300 >= 32 && i % 300 < 240 ? 3 : 0) << i;
  }
}

TEST_P(Drawings, StarsCostTheirArea) {
  Random random(6);
  const uint32_t star = AddImage(FlatSet({{3, 3}, 1}, 1));
  std::vector<TestLayer> stars(4096);
  for (TestLayer& layer : stars) layer = {star, random.Signed() * 500, random.Signed() * 500};
  const DrawingSlicer slicer = Plan({nullptr, {1024, 1024}}, stars, {0, 0, 1024, 1024});
  EXPECT_TRUE(slicer.is_last());
  EXPECT_LT(slicer.slice().uses.size(), 4096 * 3 / 2);
  EXPECT_NEAR(Flux(Draw(slicer)), 4096 * 9, 0.01);
}

TEST_P(Drawings, BatchEditsThenDrawsThenScans) {
  constexpr int kSessions = 70;
  const Shape shape{3, 5};
  const uint32_t image = AddImage(FlatSet({shape, 1}, 1));
  const Rect whole{0, 0, 3, 5};
  const std::vector<uint8_t> sevens(15, 7);
  const ByteRope rope({std::as_bytes(std::span(sevens))});
  const Placement centred;
  std::deque<DrawingSlicer> slicers;
  std::vector<Edit> edits;
  std::vector<Drawing> drawings;
  std::vector<Scan> scans;
  std::vector<double> radiances(kSessions, kUnwritten);
  for (int i = 0; i < kSessions; ++i) {
    const DeviceScene scene = Upload(FlatScene(shape, PixelType::kUint8, 0));
    edits.push_back({scene, {&whole, 1}, &rope});
    drawings.push_back(
        slicers.emplace_back(Plan(scene, {{.image = image, .gain = 1.0 * i}}, whole)).slice());
    scans.push_back(
        {{drawings.back().canvas, shape}, uploaded_[image], {&centred, 1}, {&radiances[i], 1}});
  }
  Must(lane_->Run({.edits = edits, .scans = scans, .drawings = drawings}));
  for (int i = 0; i < kSessions; ++i) EXPECT_EQ(radiances[i], 15 * (7 + i));
}

}  // namespace
}  // namespace reticle::test
