#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "formats/images/decoding/array.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using formats::Sides;

struct ArrayCase {
  Sides sides;
  std::string axes;  // A letter for each side.
  int bytes = 1;
  int64_t block_frames = 0;
  Sides chunk = {};
};

class ArrayTest : public FileTest {
 protected:
  // Reads random bytes, and checks them one value at a time. Returns the bytes that the first pass
  // over the frames asked of the array.
  int64_t ExpectEveryFrame(const ArrayCase& of) {
    SCOPED_TRACE(absl::StrCat(absl::StrJoin(of.sides, " x "), " as ", of.axes, ", ", of.bytes,
                              " bytes, in ", of.block_frames, ", by ",
                              absl::StrJoin(of.chunk, " x ")));
    constexpr int64_t kOffset = 3;
    std::string data(kOffset + formats::CappedProduct(of.sides, of.bytes), '\0');
    for (char& byte : data) byte = static_cast<char>(random_());
    formats::Array array = formats::ArrayInFile(Must(formats::InputFile::Open(Write(data))),
                                                kOffset, of.sides, {.bytes = of.bytes}, false);
    array.chunk = of.chunk;
    int64_t asked = 0;
    array.read = [&, read = array.read](const formats::Box& box, std::span<std::byte> values) {
      asked += of.chunk.empty() ? std::ssize(values) : ChunkBytesUnder(box, of);
      return read(box, values);
    };
    const int64_t frame_bytes =
        of.sides[of.axes.find('y')] * of.sides[of.axes.find('x')] * of.bytes;
    formats::ImageRequest request = {.name = {.axes = of.axes}};
    if (absl::StrContains(of.axes, 'c'))
      request.name.channel = {.index = of.sides[of.axes.find('c')] - 1};
    const auto decoder = Must(DecodeArray(array, request, of.block_frames * (frame_bytes + 128)));

    const int64_t frames = decoder->layout().frames;
    std::string all(frames * frame_bytes, '\0');
    Must(decoder->ReadFrames(0, std::as_writable_bytes(std::span(all))));
    const int64_t first_pass = asked;
    EXPECT_TRUE(all == Arranged(of, data.substr(kOffset), all.size()));
    std::string one(frame_bytes, '\0');
    for (const int64_t frame : {frames - 1, int64_t{0}, frames / 2, int64_t{0}}) {
      Must(decoder->Read(frame, std::as_writable_bytes(std::span(one))));
      EXPECT_TRUE(one == all.substr(frame * frame_bytes, frame_bytes)) << "frame " << frame;
    }
    return first_pass;
  }

  std::mt19937 random_{1};

 private:
  static int64_t ChunkBytesUnder(const formats::Box& box, const ArrayCase& of) {
    int64_t bytes = of.bytes;
    for (size_t i = 0; i < of.chunk.size(); ++i) {
      const int64_t side = of.chunk[i];
      bytes *= ((box.start[i] + box.count[i] - 1) / side - box.start[i] / side + 1) * side;
    }
    return bytes;
  }

  static std::string Arranged(const ArrayCase& of, const std::string& data, size_t size) {
    std::string frames(size, '\0');
    Sides index(of.sides.size());
    for (int64_t stored = 0; stored * of.bytes < std::ssize(data); ++stored) {
      for (int64_t rest = stored, i = std::ssize(index) - 1; i >= 0; rest /= of.sides[i--]) {
        index[i] = rest % of.sides[i];
      }
      const size_t channel = of.axes.find('c');
      if (channel != std::string::npos && index[channel] != of.sides[channel] - 1) continue;
      int64_t place = 0;
      for (const char letter : {'f', 'y', 'x'}) {
        for (size_t i = 0; i < index.size(); ++i) {
          if (of.axes[i] == letter) place = place * of.sides[i] + index[i];
        }
      }
      std::memcpy(&frames[place * of.bytes], &data[stored * of.bytes], of.bytes);
    }
    return frames;
  }
};

TEST_F(ArrayTest, ReadsEveryWidthOfValueInBlocksOfAnySize) {
  for (const int bytes : {1, 2, 4, 8, 16}) {
    ExpectEveryFrame({{70, 131, 1}, "xyf", bytes, 0});
    ExpectEveryFrame({{67, 1, 3}, "xyf", bytes, 2});
    ExpectEveryFrame({{67, 80, 83}, "xyf", bytes, 70});  // Several pieces, read through their gaps.
    ExpectEveryFrame({{10, 7, 5000 / bytes}, "xyf", bytes, 100 / bytes});  // A read for each pixel.
  }
}

TEST_F(ArrayTest, ReadsAxesInAnyOrderAndChunksOfAnyShape) {
  for (int round = 0; round < 600; ++round) {
    ArrayCase of = {.axes = std::string(random_() % 4, 'f') + (round % 3 == 0 ? "yxc" : "yx"),
                    .bytes = 1 << random_() % 4,
                    .block_frames = static_cast<int64_t>(random_() % 30)};
    std::ranges::shuffle(of.axes, random_);
    for (size_t i = 0; i < of.axes.size(); ++i) {
      of.sides.push_back(1 + random_() % 6);
      if (round % 2 == 0) of.chunk.push_back(1 + random_() % of.sides[i]);
    }
    ExpectEveryFrame(of);
  }
}

TEST_F(ArrayTest, UnpacksEachChunkOnceIfABlockHasRoom) {
  EXPECT_EQ(ExpectEveryFrame({{8, 12, 64, 64}, "ffyx", 2, 48, {4, 3, 16, 32}}),
            8 * 12 * 64 * 64 * 2);
  EXPECT_EQ(ExpectEveryFrame({{128, 96, 40}, "yxf", 4, 20, {32, 32, 10}}), 128 * 96 * 40 * 4);
}

}  // namespace
}  // namespace reticle::test
