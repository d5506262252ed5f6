// Tests that a lane allocates nothing for a frame, by replacing operator new with one that counts.

#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/contract/contract.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(size);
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

}  // namespace
}  // namespace reticle::test
