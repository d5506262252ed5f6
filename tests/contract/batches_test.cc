// Batches, edits and lanes: none of them may change a radiance.

#include <deque>
#include <limits>
#include <thread>

#include "tests/contract/contract.h"

namespace reticle::test {
namespace {

// Cuts bytes where a network might.
ByteRope Shred(Random& random, Bytes bytes, int32_t longest) {
  std::vector<Bytes> pieces;
  while (!bytes.empty()) {
    pieces.push_back(bytes.first(std::min<size_t>(bytes.size(), random.Between(0, longest))));
    bytes = bytes.subspan(pieces.back().size());
  }
  return ByteRope(std::move(pieces));
}

// Edits a scene and scans it, as a session does, and knows what must come out.
class CheckedScene {
 public:
  CheckedScene(HostScene scene, DeviceScene device_scene, const HostSet& set, DeviceSet device_set)
      : scene_(std::move(scene)), device_scene_(device_scene), set_(set), device_set_(device_set) {}

  Edit NextEdit(Random& random, std::vector<Rect> rects, int32_t longest_piece = 999) {
    rects_ = std::move(rects);
    bytes_.clear();
    for (const Rect rect : rects_) {
      scene_.Scramble(random, rect);
      const std::vector<std::byte> packed = scene_.Pack(rect);
      bytes_.insert(bytes_.end(), packed.begin(), packed.end());
    }
    rope_ = Shred(random, bytes_, longest_piece);
    return {device_scene_, rects_, &rope_};
  }

  Edit NextEdit(Random& random) {
    std::vector<Rect> rects(random.Between(0, 4));
    for (Rect& rect : rects) rect = RandomRect(random, scene_.shape);
    return NextEdit(random, std::move(rects));
  }

  Scan NextScan(std::vector<Placement> placements) {
    placements_ = std::move(placements);
    radiances_.assign(placements_.size(), kUnwritten);
    return {device_scene_, device_set_, placements_, radiances_};
  }

  Scan NextScan(Random& random, int samples) {
    return NextScan(RandomPlacements(random, samples, set_.shape, scene_.shape));
  }

  void ExpectRight() const {
    EXPECT_EQ(Bits(radiances_), Bits(DefinedRadiances(scene_, set_, placements_)));
  }

 private:
  HostScene scene_;
  DeviceScene device_scene_;
  const HostSet& set_;
  DeviceSet device_set_;
  std::vector<Rect> rects_;
  std::vector<std::byte> bytes_;
  ByteRope rope_;
  std::vector<Placement> placements_;
  std::vector<double> radiances_;
};

void RunOneBatch(Lane& lane, Random& random, std::span<CheckedScene> scenes) {
  std::vector<Edit> edits;
  std::vector<Scan> scans;
  for (CheckedScene& checked : scenes) {
    edits.push_back(checked.NextEdit(random));
    scans.push_back(checked.NextScan(random, random.Between(0, 12)));
  }
  Must(lane.Run({edits, scans}));
  for (const CheckedScene& checked : scenes) checked.ExpectRight();
}

void RunOneFrame(Lane& lane, const CheckedScene& checked, const Edit& edit, const Scan& scan) {
  Must(lane.Run({{&edit, 1}, {&scan, 1}}));
  checked.ExpectRight();
}

TEST_P(Contract, MixedBatchesOfTenTwoAndTenOverPoisonedBuffers) {
  Random random(11);
  const std::vector<HostSet> sets = {RandomSet(random, {{16, 256}, 5}),
                                     RandomSet(random, {{33, 140}, 3}),
                                     RandomSet(random, {{3, 7}, 9})};
  const DeviceSet device_sets[] = {Upload(sets[0]), Upload(sets[1]), Upload(sets[2])};
  std::vector<CheckedScene> scenes;
  for (int i = 0; i < 10; ++i) {
    const HostScene scene = RandomScene(random, {random.Between(20, 70), random.Between(100, 400)},
                                        kPixelTypes[i < 6 ? 2 : i - 6]);
    scenes.emplace_back(scene, Upload(scene), sets[i % 3], device_sets[i % 3]);
  }
  const DeviceScene poison =
      Upload(FlatScene({33, 140}, PixelType::kFloat32, std::numeric_limits<double>::quiet_NaN()));
  for (const int frames : {10, 2, 10}) {
    // Leaves NaN in every part of the lane's scratch memory that the batch will use.
    Run(poison, device_sets[1], std::vector<Placement>(300));
    RunOneBatch(*lane_, random, std::span(scenes).first(frames));
  }
}

TEST_P(Contract, ManyLargeScenesOnOneSet) {
  Random random(12);
  const HostSet set = RandomSet(random, {{9, 129}, 2});
  const DeviceSet device_set = Upload(set);
  std::deque<CheckedScene> scenes;
  std::vector<Scan> scans;
  for (int i = 0; i < 6; ++i) {
    const HostScene scene = RandomScene(random, {700, 1400}, PixelType::kFloat64);
    scans.push_back(
        scenes.emplace_back(scene, Upload(scene), set, device_set).NextScan(random, 40));
  }
  Must(lane_->Run({.scans = scans}));
  for (const CheckedScene& checked : scenes) checked.ExpectRight();
}

TEST_P(Contract, MostSamplesThatAFrameMayHave) {
  Random random(13);
  const HostSet set = RandomSet(random, {{3, 5}, 700});
  const HostScene scene = RandomScene(random, {9, 9}, PixelType::kUint16);
  CheckedScene checked(scene, Upload(scene), set, Upload(set));
  const Edit edit = checked.NextEdit(random, {scene.whole()});
  RunOneFrame(*lane_, checked, edit, checked.NextScan(random, 65536));
}

TEST_P(Contract, MoreTilesThanScratchMemoryHolds) {
  Random random(14);
  const HostSet set = RandomSet(random, {{65536, 1}, 1});
  const HostScene scene = RandomScene(random, {1, 1}, PixelType::kFloat32);
  std::vector<Placement> placements(600);
  std::vector<double> expected;
  for (Placement& at : placements) {
    at.top = -random.Between(0, 65535);
    expected.push_back(set.pixels[-at.top] * scene.values[0]);
  }
  EXPECT_EQ(Run(scene, set, placements), expected);
}

TEST_P(Contract, LaterRectanglesWinWhereTheyOverlap) {
  Random random(15);
  for (const PixelType type : kPixelTypes) {
    const HostScene scene = RandomScene(random, {37, 301}, type);
    const HostSet set = RandomSet(random, {scene.shape, 1});
    CheckedScene checked(scene, Upload(scene), set, Upload(set));
    std::vector<Rect> rects(30);
    for (Rect& rect : rects) rect = RandomRect(random, scene.shape);
    const Edit edit = checked.NextEdit(random, rects, 7);
    RunOneFrame(*lane_, checked, edit, checked.NextScan({{}}));
  }
}

TEST_P(Contract, EditsLargerThanStagingMemory) {
  Random random(16);
  const HostScene scene = FlatScene({1500, 1501}, PixelType::kFloat64, 0);
  const HostSet set = RandomSet(random, {scene.shape, 1});
  CheckedScene checked(scene, Upload(scene), set, Upload(set));
  std::vector<Rect> rects = {scene.whole()};
  for (int i = 0; i < 9000; ++i) {
    rects.push_back({random.Between(0, 1499), random.Between(0, 1498), 1, 3});
  }
  const Edit edit = checked.NextEdit(random, rects, 100000);
  RunOneFrame(*lane_, checked, edit, checked.NextScan({{}}));
}

TEST_P(Contract, EditsAloneAndEmptyBatches) {
  Random random(17);
  const HostScene scene = RandomScene(random, {20, 20}, PixelType::kUint8);
  const HostSet set = RandomSet(random, {scene.shape, 1});
  CheckedScene checked(scene, Upload(scene), set, Upload(set));
  const Edit edit = checked.NextEdit(random, {{1, 2, 3, 4}});
  Must(lane_->Run({.edits = {&edit, 1}}));
  Must(lane_->Run({}));
  const Scan scan = checked.NextScan({{}});
  Must(lane_->Run({.scans = {&scan, 1}}));
  checked.ExpectRight();
}

TEST_P(Contract, ZeroDarkensAScene) {
  const DeviceScene scene = Upload(FlatScene({10, 10}, PixelType::kUint8, 3));
  Must(backend_->Zero(scene.pixels, 99));
  EXPECT_THAT(Run(scene, Upload(FlatSet({{10, 10}, 1}, 1)), {{Placement{}}}),
              testing::ElementsAre(3));
}

TEST_P(Contract, LanesRunSideBySide) {
  Random random(18);
  const HostSet set = RandomSet(random, {{64, 300}, 4});
  const DeviceSet device_set = Upload(set);
  std::vector<CheckedScene> scenes;
  for (int i = 0; i < 9; ++i) {
    const HostScene scene = RandomScene(random, {80, 320}, PixelType::kFloat32);
    scenes.emplace_back(scene, Upload(scene), set, device_set);
  }
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < 3; ++i) {
    threads.emplace_back([&, i] {
      Random own(i);
      const std::unique_ptr<Lane> lane = Must(backend_->NewLane());
      for (int round = 0; round < 5; ++round) {
        RunOneBatch(*lane, own, std::span(scenes).subspan(3 * i, 3));
      }
    });
  }
}

TEST_P(Contract, RunningOutOfMemoryHarmsNothingElse) {
  EXPECT_TRUE(Fails(backend_->Allocate(int64_t{1} << 50), kExhausted, ""));
  ExpectRight(FlatScene({2, 2}, PixelType::kUint8, 3), FlatSet({{2, 2}, 1}, 2), {{}});
}

}  // namespace
}  // namespace reticle::test
