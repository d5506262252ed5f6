#include <cmath>
#include <cstdint>

#include "tests/formats/file_builders.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;
using testing::IsNan;
using FitsTest = FileTest;

TEST_F(FitsTest, AppliesScaleAndZeroInFloat64) {
  const std::string file =
      FitsUnit(16, {2, 1}, BigEndian<int16_t>({-3, 4}), {{"BSCALE", "0.25"}, {"BZERO", "1.0D9"}});
  EXPECT_EQ(Info(file).stored_type, "int16");
  EXPECT_THAT(Must(Scene(file)), ElementsAre(1e9 - 0.75, 1e9 + 1));
}

TEST_F(FitsTest, KnowsTheOffsetsThatChangeSignedness) {
  const std::string u16 =
      FitsUnit(16, {2, 1}, BigEndian<int16_t>({-32768, 32767}), {{"BZERO", "32768"}});
  EXPECT_EQ(Info(u16).scene_type, PixelType::kUint16);
  EXPECT_THAT(Mask(u16), ElementsAre(0, 65535));
  EXPECT_THAT(Must(Scene(FitsUnit(8, {2, 1}, "\x01\xFF", {{"BZERO", "-128"}}))),
              ElementsAre(-127, 127));
  EXPECT_THAT(Must(Scene(FitsUnit(64, {1, 1}, BigEndian<int64_t>({INT64_MIN + 5}),
                                  {{"BZERO", "9223372036854775808"}}))),
              ElementsAre(5));
}

TEST_F(FitsTest, BlankIsNan) {
  const std::string data = BigEndian<int16_t>({-1, 2});
  EXPECT_THAT(Must(Scene(FitsUnit(16, {2, 1}, data, {{"BLANK", "-1"}}))), ElementsAre(IsNan(), 2));
  EXPECT_THAT(Must(Scene(FitsUnit(16, {2, 1}, data, {{"BLANK", "-1"}, {"BZERO", "32768"}}))),
              ElementsAre(IsNan(), 32770));
  const std::string wide = BigEndian<int64_t>({(int64_t{1} << 53) + 1});
  EXPECT_TRUE(Fails(Scene(FitsUnit(64, {1, 1}, wide, {{"BLANK", "0"}})), kInvalid, "exactly"));
}

TEST_F(FitsTest, KeepsSpecialFloats) {
  EXPECT_THAT(Must(Scene(FitsUnit(-32, {3, 1}, BigEndian<float>({INFINITY, 0x1p-140F, NAN})))),
              ElementsAre(INFINITY, 0x1p-140, IsNan()));
}

TEST_F(FitsTest, FindsACubeInAnExtension) {
  const std::string file = FitsUnit(8, {}, "") + FitsUnit(8, {3}, "abc", {}, true) +
                           FitsUnit(8, {1, 2, 2, 1}, {1, 2, 3, 4}, {}, true);
  EXPECT_EQ(Info(file).frames, 2);
  EXPECT_EQ(Info(file).shape, (Shape{2, 1}));
  EXPECT_THAT(Must(Scene(file, 1)), ElementsAre(3, 4));
}

TEST_F(FitsTest, KeepsLeadingAxesLongerThanOne) {
  const std::string file = FitsUnit(8, {1, 1, 3, 1, 2}, "abcdef");
  EXPECT_THAT(Info(file).leading_axes, ElementsAre(2, 3));
  EXPECT_THAT(Must(Scene(file, 4)), ElementsAre('e'));
}

TEST_F(FitsTest, ReadsItsFirstImageWhateverFollows) {
  const std::string next = FitsUnit(8, {1, 1}, "a", {}, true);
  for (const std::string& rest :
       {next.substr(0, 200), std::string(3000, '\0'), std::string("junk")}) {
    EXPECT_THAT(Must(Scene(FitsUnit(8, {1, 1}, "\7") + rest)), ElementsAre(7));
  }
}

TEST_F(FitsTest, StepsOverATableUnlessItIsAbsurd) {
  const auto file = [](const char* columns) {
    std::string table = FitsUnit(8, {1, 1}, "a", {{"TFIELDS", columns}, {"TFORM1", "'B'"}}, true);
    table.replace(table.find("IMAGE"), 8, "BINTABLE");
    return FitsUnit(8, {}, "") + table + FitsUnit(8, {1, 1}, "\7", {}, true);
  };
  EXPECT_THAT(Must(Scene(file("1"))), ElementsAre(7));
  EXPECT_TRUE(Fails(Open(file("99999999")), kInvalid, "TFIELDS"));
}

TEST_F(FitsTest, TakesTheFileNameLiterally) {
  const auto stack = Must(formats::OpenImageStack(Write(FitsUnit(8, {1, 1}, "\7"), "a.fits[1]+2")));
  EXPECT_THAT(Must(SceneValues(*stack, 0)), ElementsAre(7));
}

TEST_F(FitsTest, SaysWhatIsWrong) {
  EXPECT_TRUE(Fails(Open(FitsUnit(8, {}, "")), kInvalid, "no image"));
  for (const auto& [tile, cause] : {std::pair("0", "ZTILE1"), {"2000000000", "cannot hold"}}) {
    const Cards cards = {{"ZIMAGE", "T"}, {"ZTILE1", tile}};
    EXPECT_TRUE(
        Fails(Open(FitsUnit(8, {}, "") + FitsUnit(8, {8, 1}, "a", cards, true)), kInvalid, cause));
  }
  EXPECT_TRUE(Fails(Open(FitsUnit(-64, {60000, 60000}, "a")), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(Open(FitsUnit(8, {70000, 1}, "a")), kPastLimit, "65536"));
  EXPECT_TRUE(Fails(Open(FitsUnit(8, {1, 1}, "a", {{"BSCALE", "'x'"}})), kInvalid, "BSCALE"));
  EXPECT_TRUE(Fails(Open(FitsUnit(8, {1, 1}, "a").substr(0, 100)), kInvalid, "truncated"));
}

}  // namespace
}  // namespace reticle::test
