#include <cstdint>
#include <random>

#include "tests/formats/file_builders.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;
using TiffTest = FileTest;

// Packs one row, high bit first.
std::string Packed(const std::vector<int64_t>& values, int bits) {
  std::string row((values.size() * bits + 7) / 8, '\0');
  for (size_t i = 0; i < values.size() * bits; ++i) {
    row[i / 8] |= (values[i / bits] >> (bits - 1 - i % bits) & 1) << (7 - i % 8);
  }
  // libtiff takes whole bytes in this machine's order.
  for (auto at = row.begin(); bits % 8 == 0 && at != row.end(); at += bits / 8) {
    std::reverse(at, at + bits / 8);
  }
  return row;
}

TEST_F(TiffTest, ReadsEveryDepthSignedOrNotInEitherByteOrder) {
  std::mt19937_64 random(1);
  for (int bits = 1; bits <= 32; ++bits) {
    for (const char* mode : {"wl", "wb"}) {
      SCOPED_TRACE(testing::Message() << bits << " bits, " << mode);
      const int64_t range = int64_t{1} << bits;
      std::vector<int64_t> values = {range - 1, 0, static_cast<int64_t>(random() % range)};
      TiffImage page = {.shape = {2, 3}, .bits = bits};
      page.blocks = {Packed({0, 0, 0}, bits) + Packed(values, bits)};
      EXPECT_THAT(Must(Scene(Tiff({page}, mode))), ElementsAre(0, 0, 0, range - 1, 0, values[2]));
      EXPECT_EQ(Mask(Tiff({page}, mode))[3], 1);

      for (int64_t& value : values) value -= range / 2;
      page = {.shape = {1, 3},
              .blocks = {Packed(values, bits)},
              .bits = bits,
              .format = SAMPLEFORMAT_INT};
      EXPECT_EQ(Must(Scene(Tiff({page}, mode))), Values(values.begin(), values.end()));
      EXPECT_EQ(Mask(Tiff({page}, mode))[1], -range / 2);
    }
  }
}

TEST_F(TiffTest, ReadsFloatsFromShortStripsInABigTiff) {
  const TiffImage page = {
      .shape = {3, 1},
      .blocks = {LittleEndian<double>({0.1, -2}), LittleEndian<double>({1e300})},
      .bits = 64,
      .format = SAMPLEFORMAT_IEEEFP,
      .compression = COMPRESSION_LZW,
      .strip_rows = 2};
  EXPECT_THAT(Must(Scene(Tiff({page}, "w8b"))), ElementsAre(0.1, -2, 1e300));
}

TEST_F(TiffTest, ReadsTilesThatOverhang) {
  TiffImage page = {.shape = {17, 18}, .compression = COMPRESSION_ADOBE_DEFLATE, .tile_side = 16};
  for (char tile = 0; tile < 4; ++tile) page.blocks.emplace_back(256, tile);
  page.blocks[3][1] = 9;
  Values expected;
  for (int r = 0; r < 17; ++r) {
    for (int c = 0; c < 18; ++c) expected.push_back((r < 16 ? 0 : 2) + (c < 16 ? 0 : 1));
  }
  expected.back() = 9;
  EXPECT_EQ(Must(Scene(Tiff({page}))), expected);
}

TEST_F(TiffTest, GreyInAnyDressIsGreyAndColourIsRefused) {
  TiffImage page = {.shape = {1, 2},
                    .blocks = {"aaaXbbbY"},
                    .photometric = PHOTOMETRIC_RGB,
                    .samples = 4,
                    .alpha = true};
  EXPECT_THAT(Must(Scene(Tiff({page}))), ElementsAre('a', 'b'));
  page.blocks = {"aaaXbcbY"};
  EXPECT_TRUE(Fails(Scene(Tiff({page})), kInvalid, "colour"));
  page.planar = true;
  page.blocks = {"ab", "ab", "ab", "XY"};
  EXPECT_THAT(Must(Scene(Tiff({page}))), ElementsAre('a', 'b'));
  page.blocks[2] = "ac";
  EXPECT_TRUE(Fails(Scene(Tiff({page})), kInvalid, "colour"));

  page = {.shape = {1, 2}, .blocks = {"aXbY"}, .samples = 2, .alpha = true};
  EXPECT_THAT(Must(Scene(Tiff({page}))), ElementsAre('a', 'b'));
  page.alpha = false;
  EXPECT_TRUE(Fails(Scene(Tiff({page})), kInvalid, "one channel"));
}

TEST_F(TiffTest, LooksUpPalettesButNeverInverts) {
  TiffImage page = {.shape = {1, 2},
                    .blocks = {"\x80"},
                    .bits = 1,
                    .photometric = PHOTOMETRIC_PALETTE,
                    .palette = {65535, 2560, 65535, 2560, 65535, 2560}};
  EXPECT_THAT(Must(Scene(Tiff({page}))), ElementsAre(10, 255));
  page.palette = {1000, 7, 1000, 7, 1000, 7};
  EXPECT_THAT(Must(Scene(Tiff({page}))), ElementsAre(7, 1000));
  page.palette[5] = 8;
  EXPECT_TRUE(Fails(Scene(Tiff({page})), kInvalid, "colour"));

  page.palette.clear();
  page.photometric = PHOTOMETRIC_MINISWHITE;
  page.compression = COMPRESSION_CCITTFAX4;
  EXPECT_THAT(Mask(Tiff({page})), ElementsAre(1, 0));
}

TEST_F(TiffTest, PagesAreFramesAndThumbnailsAreNot) {
  const auto stack = Must(Open(Tiff({{.shape = {1, 2}, .blocks = {"ab"}},
                                     {.shape = {1, 1}, .blocks = {"x"}, .thumbnail = true},
                                     {.shape = {1, 2}, .blocks = {"cd"}}})));
  EXPECT_EQ(stack->info().frames, 2);
  EXPECT_THAT(Must(SceneValues(*stack, 1)), ElementsAre('c', 'd'));
  EXPECT_THAT(Must(SceneValues(*stack, 0)), ElementsAre('a', 'b'));
  EXPECT_THAT(Must(SceneValues(*stack, 1)), ElementsAre('c', 'd'));
}

TEST_F(TiffTest, SaysWhatIsWrongAndPrintsNothing) {
  const TiffImage page = {.shape = {1, 2}, .blocks = {"ab"}};
  const std::string stack = Tiff({page, page});
  testing::internal::CaptureStderr();
  EXPECT_TRUE(Fails(Open(Tiff({page, {.shape = {2, 1}, .blocks = {"ab"}}})), kInvalid,
                    "page 1: it is 2 x 1 uint8 where the first is 1 x 2 uint8"));
  EXPECT_TRUE(Fails(Open(stack.substr(0, stack.size() - 40)), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(Open(stack.substr(0, 9)), kInvalid, "truncated"));
  EXPECT_TRUE(Fails(
      Open(Tiff({{.shape = {60000, 60000}, .blocks = {"ab"}, .compression = COMPRESSION_LZW}})),
      kInvalid, "cannot hold"));
  EXPECT_TRUE(
      Fails(Scene(Tiff({{.shape = {9, 2}, .blocks = {"ab"}, .compression = COMPRESSION_LZW}})),
            kInvalid, "damaged"));
  EXPECT_TRUE(Fails(
      Open(Tiff({{.shape = {1, 2}, .blocks = {"ab"}, .description = "ImageJ=1.54\nimages=9\n"}})),
      kInvalid, "9 frames"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace reticle::test
