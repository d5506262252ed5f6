// Tests what a lane allocates, by replacing operator new with one that counts, and can fail.

#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/contract/stacks.h"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> failing_allocation = -1;

}  // namespace

[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocations++ == failing_allocation ? nullptr : std::malloc(size);
}

[[gnu::noinline]] void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace reticle::test {
namespace {

TEST_P(Contract, FramesAllocateNothing) {
  Random random(1);
  const HostScene host = RandomScene(random, {100, 300}, PixelType::kFloat32);
  const DeviceScene scene = Upload(host);
  const DeviceSet set = Upload(RandomSet(random, {{64, 256}, 5}));
  const std::vector<Placement> placements = RandomPlacements(random, 40, set.shape, scene.shape);
  const std::vector<std::byte> bytes = host.Pack(host.whole());
  const ByteRope pixels({bytes});
  const Rect whole = host.whole();
  std::vector<double> radiances(40);
  const Edit edit{scene, {&whole, 1}, &pixels};
  const Scan all{scene, set, placements, radiances};
  const Scan halves[] = {all.Slice(0, 20), all.Slice(20, 20)};
  const auto count_for_two_batches = [&] {
    const int64_t before = allocations;
    Must(lane_->Run({{&edit, 1}, {&all, 1}}));
    Must(lane_->Run({{&edit, 1}, halves}));
    return allocations - before;
  };
  ASSERT_GT(allocations, 0);
  count_for_two_batches();
  EXPECT_EQ(count_for_two_batches(), 0);
}

TEST_P(Contract, ALaneOutlastsAStackThatRanOutOfMemory) {
  Random random(2);
  const std::vector<HostScene> scenes = RandomScenes(random, 40, {16, 128}, PixelType::kFloat32);
  const HostSet set = RandomSet(random, {{16, 128}, 3});
  const std::vector<Placement> placements = AllAt(random, 40, 3, 0, 0);
  const std::vector<std::byte> bytes = scenes[0].Pack(scenes[0].whole());
  const ByteRope frame({bytes});
  const ByteRope frames(std::vector<Bytes>(scenes.size(), bytes));
  const Rect whole = scenes[0].whole();
  const Edit edit{Upload(scenes[1]), {&whole, 1}, &frame};
  const DeviceSet uploaded = Upload(set);
  int failures = 0;
  for (int64_t spared = 0; spared == failures; ++spared) {
    const std::unique_ptr<Lane> lane = Must(backend_->NewLane());
    std::vector<double> rows(scenes.size() * placements.size());
    Scan scan{edit.scene, uploaded, placements, std::span(rows).first(placements.size())};
    const StackScan stack{scan, &frames, 0, std::ssize(scenes), std::ssize(placements)};
    failing_allocation = allocations + spared;
    try {
      lane->Run({.stacks = {&stack, 1}}).IgnoreError();
    } catch (const std::bad_alloc&) {
      ++failures;
    }
    failing_allocation = -1;
    std::ranges::fill(rows, -1);
    Must(lane->Run({{&edit, 1}, {&scan, 1}}));
    EXPECT_EQ(Bits(scan.radiances), Bits(DefinedRadiances(scenes[0], set, placements)));
    EXPECT_EQ(std::ranges::count(rows, -1), rows.size() - placements.size());
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace reticle::test
