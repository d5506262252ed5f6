// Tests the copy into pinned memory, which needs no GPU.
#include "gpu/streaming_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace reticle::gpu {
namespace {

TEST(StreamingCopy, CopiesPiecesOfAnySizeAndAlignmentAndNothingMore) {
  std::mt19937 random(1);
  std::vector<std::byte> source(200'000);
  for (std::byte& byte : source) byte = static_cast<std::byte>(1 + random() % 255);

  for (int trial = 0; trial < 60; ++trial) {
    const size_t longest_piece = size_t{100} << trial % 12;
    const Bytes all = Bytes(source).subspan(random() % 64);
    std::vector<Bytes> pieces;
    for (Bytes rest = all; !rest.empty(); rest = rest.subspan(pieces.back().size())) {
      pieces.push_back(rest.first(std::min<size_t>(rest.size(), 1 + random() % longest_piece)));
    }
    const ByteRope rope(pieces);
    const size_t bytes = random() % all.size();
    const size_t start = random() % 128;
    std::vector<std::byte> expected(start + bytes + 128);
    std::copy_n(all.begin(), bytes, &expected[start]);

    for (const Vectors vectors : {Vectors::kWidest, Vectors::kNarrow}) {
      std::vector<std::byte> copy(expected.size());
      RopeReader reader(rope);
      StreamingCopy(reader, &copy[start], static_cast<int64_t>(bytes), vectors);
      ASSERT_TRUE(copy == expected) << "trial " << trial;
      ASSERT_EQ(reader.remaining(), static_cast<int64_t>(all.size() - bytes));
    }
  }
}

}  // namespace
}  // namespace reticle::gpu
