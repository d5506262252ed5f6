// Finding what to send, and cutting it to fit.

#include <cstring>

#include "client/remote/edits.h"
#include "client/remote/scene_copy.h"
#include "tests/support/images.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using client::SceneCopy;
using testing::ElementsAre;
using testing::IsEmpty;

class Sync : public testing::Test {
 protected:
  std::vector<Rect> Send(const std::vector<Rect>& windows, int64_t max_rects = 4096) {
    const auto* bytes = reinterpret_cast<const std::byte*>(scene_.data());
    std::vector<Rect> rects = copy_.FindChanges(View(), windows, max_rects);
    copy_.Update(bytes, rects);
    return rects;
  }

  // A view of the scene that admits to no change, unless `anywhere_` has been set since the last.
  SceneView View() {
    SceneView view{reinterpret_cast<const std::byte*>(scene_.data())};
    if (!std::exchange(anywhere_, false)) view.changed.emplace();
    return view;
  }

  static constexpr Rect kWhole{0, 0, 70, 100};
  std::vector<float> scene_ = std::vector<float>(7000);
  bool anywhere_ = false;
  SceneCopy copy_{{{70, 100}, PixelType::kFloat32}};
};

TEST_F(Sync, SendsTheCellsThatDifferAsBytes) {
  EXPECT_THAT(Send({kWhole}), IsEmpty());
  scene_[0] = -0.0F;
  scene_[6999] = NAN;
  anywhere_ = true;
  EXPECT_THAT(Send({kWhole}), ElementsAre(Rect{0, 0, 16, 16}, Rect{64, 96, 6, 4}));
  anywhere_ = true;
  EXPECT_THAT(Send({kWhole}), IsEmpty());
}

TEST_F(Sync, ChangeWaitsUntilAWindowReadsIt) {
  std::ranges::fill(scene_, 1);
  EXPECT_THAT(Send({{17, 17, 16, 2}, {-9, -9, 9, 9}}), ElementsAre(Rect{16, 16, 32, 16}));
  EXPECT_THAT(Send({{20, 20, 1, 13}}), ElementsAre(Rect{16, 32, 16, 16}));
}

TEST_F(Sync, WholeSceneIsOneRectangle) {
  std::ranges::fill(scene_, 1);
  EXPECT_THAT(Send({kWhole}), ElementsAre(kWhole));
}

TEST_F(Sync, TooManyRectanglesAreMerged) {
  for (const int pixel : {0, 40, 80, 1600, 1680}) scene_[pixel] = 1;
  EXPECT_THAT(Send({kWhole}, 2), ElementsAre(Rect{0, 0, 32, 96}));
}

TEST_F(Sync, PartlyKeptCellsAreSentAgainUntilACopyIsKept) {
  const auto* bytes = reinterpret_cast<const std::byte*>(scene_.data());
  for (const float value : {1.0F, 2.0F}) {
    EXPECT_FALSE(copy_.AllIsChanging());
    std::ranges::fill(scene_, value);
    anywhere_ = true;
    Send({kWhole});
  }
  std::ranges::fill(scene_, 3);
  anywhere_ = true;
  copy_.UpdateFirstRows(bytes, copy_.FindChanges(View(), {&kWhole, 1}, 1));
  EXPECT_TRUE(copy_.AllIsChanging());

  // The old values return but for the first rows, which a stale copy would take for no change.
  for (int pixel = 0; pixel < 7000; ++pixel) scene_[pixel] = pixel / 100 % 16 == 0 ? 3 : 2;
  EXPECT_THAT(Send({kWhole}), ElementsAre(kWhole));
  EXPECT_FALSE(copy_.AllIsChanging());
  anywhere_ = true;
  EXPECT_THAT(Send({kWhole}), IsEmpty());
}

TEST(SyncProperty, ServerAlwaysHasWhatTheWindowsRead) {
  Random random(1);
  for (int trial = 0; trial < 100; ++trial) {
    HostScene scene =
        FlatScene({random.Between(1, 90), random.Between(1, 150)}, kPixelTypes[trial % 4], 0);
    const SceneLayout layout{scene.shape, scene.type};
    SceneCopy copy(layout);
    std::vector<std::byte> server(layout.bytes());
    for (int frame = 0; frame < 12; ++frame) {
      std::vector<Rect> changes;
      for (int n = random.Between(0, 5); n > 0; --n) {
        Rect changed = RandomRect(random, scene.shape);
        if (!random.OneIn(4)) changed.height = changed.width = 1;
        scene.Scramble(random, changed);
        changes.push_back(changed);
      }
      const std::vector<std::byte> bytes = scene.Pack(scene.whole());
      const std::vector<Rect> windows = {RandomRect(random, scene.shape),
                                         RandomRect(random, scene.shape)};
      const int64_t max_rects = random.Between(1, 6);
      const int64_t max_bytes = random.Between(20, 3000);
      const SceneView view{bytes.data(), random.OneIn(3)
                                             ? std::nullopt
                                             : std::optional<std::span<const Rect>>(changes)};
      const std::vector<Rect> rects = copy.FindChanges(view, windows, max_rects);
      copy.Update(bytes.data(), rects);
      for (const Edits& part :
           client::Split(layout.Borrow(copy.pixels(), rects), layout.type, max_rects, max_bytes)) {
        ASSERT_LE(std::ssize(part.rects), max_rects);
        ASSERT_LE(part.pixels.size() + std::ssize(part.rects) * client::kRectWireBytes, max_bytes);
        client::Apply(layout, part, server.data());
      }
      ASSERT_EQ(std::memcmp(server.data(), copy.pixels(), server.size()), 0);
      layout.ForEachRun(windows, [&](int64_t at, int64_t size) {
        ASSERT_EQ(std::memcmp(&server[at], &bytes[at], size), 0);
      });
    }
  }
}

}  // namespace
}  // namespace reticle::test
