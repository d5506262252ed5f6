#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "tests/formats/file_builders.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

class NpyTest : public FileTest {
 protected:
  template <typename T>
  void ExpectExtremes(const std::string& code, const char* name, PixelType scene_type) {
    SCOPED_TRACE(code);
    const std::vector<T> stored = {std::numeric_limits<T>::lowest(), 1,
                                   std::numeric_limits<T>::max()};
    for (const std::string& file : {Npy("<" + code, "1, 3", LittleEndian(stored)),
                                    Npy(">" + code, "1, 3", BigEndian(stored))}) {
      EXPECT_EQ(Info(file).stored_type, name);
      EXPECT_EQ(Info(file).scene_type, scene_type);
      EXPECT_EQ(Must(Scene(file)), Values(stored.begin(), stored.end()));
    }
  }
};

TEST_F(NpyTest, KeepsEveryTypeInEitherByteOrder) {
  ExpectExtremes<uint8_t>("u1", "uint8", PixelType::kUint8);
  ExpectExtremes<int8_t>("i1", "int8", PixelType::kFloat32);
  ExpectExtremes<uint16_t>("u2", "uint16", PixelType::kUint16);
  ExpectExtremes<int16_t>("i2", "int16", PixelType::kFloat32);
  ExpectExtremes<uint32_t>("u4", "uint32", PixelType::kFloat64);
  ExpectExtremes<int32_t>("i4", "int32", PixelType::kFloat64);
  ExpectExtremes<float>("f4", "float32", PixelType::kFloat32);
  ExpectExtremes<double>("f8", "float64", PixelType::kFloat64);
}

TEST_F(NpyTest, ReadsBoolHalfAndLongDouble) {
  EXPECT_THAT(Must(Scene(Npy("|b1", "1, 3", {0, 1, 7}))), ElementsAre(0, 1, 1));
  const std::string halves = LittleEndian<uint16_t>({0x3C00, 0xC100, 1, 0x7BFF, 0xFC00, 0x7E00});
  EXPECT_THAT(Must(Scene(Npy("<f2", "2, 3", halves))),
              ElementsAre(1, -2.5, 0x1p-24, 65504, -INFINITY, testing::IsNan()));
  EXPECT_THAT(Must(Scene(Npy("<f16", "1, 2", LittleEndian<long double>({0.5, -3})))),
              ElementsAre(0.5, -3));
}

TEST_F(NpyTest, RefusesToRoundASceneButRoundsAMask) {
  constexpr int64_t kBig = int64_t{1} << 53;
  EXPECT_THAT(Must(Scene(Npy("<i8", "1, 2", LittleEndian<int64_t>({INT64_MIN, kBig + 2})))),
              ElementsAre(-0x1p63, 0x1p53 + 2));
  const std::string odd = Npy("<i8", "2, 1", LittleEndian<int64_t>({0, kBig + 1}));
  EXPECT_TRUE(Fails(Scene(odd), kInvalid, "row 1, column 0"));
  EXPECT_THAT(Mask(odd), ElementsAre(0, 0x1p53F));
  EXPECT_TRUE(
      Fails(Scene(Npy("<u8", "1, 1", LittleEndian<uint64_t>({UINT64_MAX}))), kInvalid, "exactly"));
}

TEST_F(NpyTest, MasksAreAsStored) {
  EXPECT_THAT(Mask(Npy("|u1", "1, 2", "\x01\xFF")), ElementsAre(1, 255));
}

TEST_F(NpyTest, ReadsFramesInAnyOrder) {
  const std::string data = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  EXPECT_THAT(Must(Scene(Npy("|u1", "2, 2, 3", data), 1)), ElementsAre(6, 7, 8, 9, 10, 11));
  EXPECT_THAT(Must(Scene(Npy("|u1", "2, 2, 3", data, true), 1)), ElementsAre(1, 5, 9, 3, 7, 11));
  EXPECT_THAT(Must(Scene(Npy("|u1", "2L, 3L", data, true))), ElementsAre(0, 2, 4, 1, 3, 5));
}

// These frames are gathered 840 at a time.
TEST_F(NpyTest, ReadsALongFortranStackAcrossBlocks) {
  constexpr int kFrames = 4200;
  std::vector<uint32_t> data(kFrames * 32 * 64);
  std::iota(data.begin(), data.end(), 0);
  const auto stack = Must(Open(Npy("<u4", "4200, 32, 64", LittleEndian(data), true)));
  for (const int frame : {0, 839, 840, 4199, 7}) {
    Values expected;
    for (int r = 0; r < 32; ++r) {
      for (int c = 0; c < 64; ++c) expected.push_back(frame + kFrames * (r + 32 * c));
    }
    EXPECT_EQ(Must(SceneValues(*stack, frame)), expected) << frame;
  }
}

TEST_F(NpyTest, SaysWhatIsWrongWithAHeader) {
  EXPECT_TRUE(Fails(Open(Npy("<c8", "1, 1", "12345678")), kInvalid, "np.abs"));
  EXPECT_TRUE(Fails(Open(Npy("<U2", "1, 1", "12345678")), kInvalid, "not a real number"));
  EXPECT_TRUE(Fails(Open(Npy("<i3", "1, 1", "123")), kInvalid, "not a real number"));
  std::string structured = Npy("('a', '<f4')", "1, 1", "1234");
  structured[structured.find("'(")] = '[';
  EXPECT_TRUE(Fails(Open(structured), kInvalid, "structured"));
  EXPECT_TRUE(Fails(Open(Npy("|u1", "4,", "1234")), kInvalid, "shape is (4)"));
  EXPECT_TRUE(Fails(Open(Npy("|u1", "0, 1, 1", "")), kInvalid, "no frames"));
  EXPECT_TRUE(Fails(Open(Npy("|u1", "-1, 1", "1")), kInvalid, "'shape'"));
  EXPECT_TRUE(Fails(Open(Npy("|u1", "1, 65537", "")), kPastLimit, "65536"));
  EXPECT_TRUE(Fails(Open(Npy("|u1", "2, 2", "123")), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(Open(Npy("<f8", absl::StrCat(INT64_MAX, ", 65536, 65536"), "")), kInvalid,
                    "truncated"));
}

TEST_F(NpyTest, ChecksEachRequest) {
  const auto stack = Must(Open(Npy("|u1", "2, 1, 1", "ab")));
  EXPECT_TRUE(Fails(SceneValues(*stack, 2), kInvalid, "input: there is no frame 2"));
  EXPECT_TRUE(Fails(stack->ReadMask(0, {}), kInvalid, "does not fit"));
  std::filesystem::resize_file(Path("input"), 10);
  EXPECT_TRUE(Fails(SceneValues(*stack, 1), kInvalid, "input has changed during the run"));
}

using OpenImageStackTest = FileTest;

TEST_F(OpenImageStackTest, NamesTheFileAndTheCause) {
  EXPECT_TRUE(Fails(formats::OpenImageStack(Path("gone")), absl::StatusCode::kNotFound, "gone: "));
  EXPECT_TRUE(Fails(formats::OpenImageStack(Path("")), kInvalid, "folder"));
  EXPECT_TRUE(Fails(Open(""), kInvalid, "input: the file is empty"));
  EXPECT_TRUE(Fails(Open("PK\3\4"), kInvalid, "zip"));
  EXPECT_TRUE(Fails(Open("\x1F\x8B\x08"), kInvalid, "gzipped file is truncated"));
  EXPECT_TRUE(Fails(Open({'B', 'M', 0, 0}), kInvalid, "format is unknown"));
}

}  // namespace
}  // namespace reticle::test
