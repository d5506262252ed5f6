#include <numeric>

#include "tests/formats/file_builders.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;
using PgmTest = FileTest;
using PngTest = FileTest;

TEST_F(PgmTest, ReadsPlainFilesWithComments) {
  const std::string file = "P2\r\n# by hand\r\n2 2 # size\r\n1000\r\n0 250\r\n500 1000";
  EXPECT_THAT(Must(Scene(file)), ElementsAre(0, 250, 500, 1000));
  EXPECT_THAT(Mask(file), ElementsAre(0, 0.25, 0.5, 1));
}

TEST_F(PgmTest, ReadsRawFilesAndStacks) {
  EXPECT_THAT(Must(Scene("P5 2 1 4095\n" + BigEndian<uint16_t>({258, 4095}))),
              ElementsAre(258, 4095));
  EXPECT_THAT(Must(Scene("P5 2 1 255\n\n ")), ElementsAre('\n', ' '));
  EXPECT_THAT(Must(Scene("P5\r\n2 1\r\n255\r\nab")), ElementsAre('a', 'b'));
  EXPECT_THAT(Must(Scene("P5 2 1 255\nabP5 2 1 255\ncd\n", 1)), ElementsAre('c', 'd'));
}

TEST_F(PgmTest, SaysWhatIsWrong) {
  EXPECT_TRUE(Fails(Open("P5 2"), kInvalid, "header"));
  EXPECT_TRUE(Fails(Open("P5 1 1 0\na"), kInvalid, "maximum value"));
  EXPECT_TRUE(Fails(Open("P5 60000 60000 255\na"), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(Open("P2 60000 60000 255\n1"), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(Open("P5 2 1 255\nabP5 2 1 255\nc"), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(Open("P6 1 1 255\nabc"), kInvalid, "only PGM"));
  EXPECT_TRUE(Fails(Scene("P5 2 1 255\nabP5 1 2 255\ncd", 1), kInvalid, "header differs"));
  EXPECT_TRUE(Fails(Scene("P5 1 1 9\na"), kInvalid, "exceeds"));
  EXPECT_TRUE(Fails(Scene("P2 2 1 9\n1\n10"), kInvalid, "line 3"));
  EXPECT_TRUE(Fails(Scene("P2 1 1 9\n1 2"), kInvalid, "more pixels"));
}

TEST_F(PngTest, ScenesAreRawAndMasksAreScaled) {
  const std::string two_bits = Png({.shape = {1, 3}, .rows = "\x1C", .bits = 2});
  EXPECT_THAT(Must(Scene(two_bits)), ElementsAre(0, 1, 3));
  EXPECT_THAT(Mask(two_bits), ElementsAre(0, 1.0F / 3, 1));
  const std::string deep =
      Png({.shape = {2, 1}, .rows = BigEndian<uint16_t>({258, 65535}), .bits = 16});
  EXPECT_THAT(Must(Scene(deep)), ElementsAre(258, 65535));
  EXPECT_THAT(Mask(deep), ElementsAre(258.0F / 65535, 1));
}

TEST_F(PngTest, ReadsInterlacedImagesOfEverySmallShape) {
  for (int32_t height = 1; height <= 9; ++height) {
    for (int32_t width = 1; width <= 9; ++width) {
      std::string rows(height * width, '\0');
      std::iota(rows.begin(), rows.end(), 1);
      EXPECT_EQ(Must(Scene(Png({.shape = {height, width}, .rows = rows, .interlaced = true}))),
                Values(rows.begin(), rows.end()));
    }
  }
}

TEST_F(PngTest, GreyInAnyDressIsGreyAndColourIsRefused) {
  PngImage image = {.shape = {1, 2}, .rows = "aaaXbbbY", .colour_type = PNG_COLOR_TYPE_RGBA};
  EXPECT_THAT(Must(Scene(Png(image))), ElementsAre('a', 'b'));
  image.rows = "aaaXbbcY";
  EXPECT_TRUE(Fails(Scene(Png(image)), kInvalid, "convert it to grey"));

  image = {.shape = {1, 2},
           .rows = {1, 0},
           .colour_type = PNG_COLOR_TYPE_PALETTE,
           .palette = {{9, 9, 9}, {200, 200, 200}, {1, 2, 3}}};
  EXPECT_THAT(Must(Scene(Png(image))), ElementsAre(200, 9));
  image.rows = {1, 2};
  EXPECT_TRUE(Fails(Scene(Png(image)), kInvalid, "colour"));
  image.rows = {1, 3};
  EXPECT_TRUE(Fails(Scene(Png(image)), kInvalid, "palette"));
}

TEST_F(PngTest, ReportsDamageAndPrintsNothing) {
  std::string file = Png({.shape = {2, 2}, .rows = "abcd"});
  testing::internal::CaptureStderr();
  for (size_t size = 4; size < file.size(); ++size) {
    EXPECT_TRUE(Fails(Open(file.substr(0, size)), kInvalid, "truncated")) << size;
  }
  file[file.find("IDAT") + 8] ^= 1;
  EXPECT_TRUE(Fails(Scene(file), kInvalid, "damaged"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(PngTest, RefusesAHeaderThatTheFileCannotFill) {
  const std::string large = Png({.shape = {1000, 1000}, .rows = std::string(1000000, '\0')});
  const std::string small = Png({.shape = {1, 1}, .rows = "a"});
  constexpr size_t kHeaderBytes = 33;
  EXPECT_EQ(Info(large).shape, (Shape{1000, 1000}));
  EXPECT_TRUE(Fails(Open(large.substr(0, kHeaderBytes) + small.substr(kHeaderBytes)), kInvalid,
                    "cannot hold"));
}

TEST_F(PngTest, RefusesAnAnimation) {
  std::string file = Png({.shape = {1, 1}, .rows = "a"});
  file.insert(file.size() - 12, BigEndian<uint32_t>({0}) + "fdAT" + "crc.");
  EXPECT_TRUE(Fails(Open(file), kInvalid, "animated"));
}

}  // namespace
}  // namespace reticle::test
