#include <cstdint>
#include <random>

#include "formats/layer_table.h"
#include "tests/formats/file_builders.h"
#include "tests/formats/file_test.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace reticle::test {
namespace {

std::vector<std::string> Seeds() {
  const std::string pixels = "abcdefghijklmnopqrstuvwx";
  const TiffImage page = {.shape = {4, 4}, .blocks = {pixels}, .bits = 12};
  return {
      Npy(">i2", "2, 2, 3", pixels, true),
      Npy("<f8", "1, 3", pixels),
      "P2\n# plain\n3 2\n300\n1 2 3\n4 5 300\n",
      "P5 4 3 65535\n" + pixels + "P5 4 3 65535\n" + pixels,
      "\uFEFFTitle;;\r\nA;B;C\r\n1,5;\"2\";-3e2\r\n;;\r\n4;nan;6\r\n",
      "# note\nframe,angle,dx,dy\n0,22.5,-1,2\n1,45,3.0,4\n",
      "reticle\tdx\n1\t2,0\n",
      "frame,image,dx,scale,mode,note\n0,\"a, b.png\",1.5,2,occlude,x\n,c\\d.npy,,,,\n",
      "Title\nimage;index;gain;what\n#1.png;2;0,5;dim\n# note\nb.tif\n",
      Png({.shape = {4, 6}, .rows = pixels, .interlaced = true}),
      Tiff({page, page}),
      FitsUnit(16, {3, 2, 2}, pixels, {{"BSCALE", "0.5"}, {"BLANK", "7"}}),
  };
}

void Mutate(std::string& bytes, std::mt19937& random) {
  constexpr const char* kTokens[] = {",",  ";", "\t", " ",    "\n",    "\r",
                                     "\"", "'", "#",  "-",    ".",     "0",
                                     "e",  ")", "dx", "\xFF", "65536", "9223372036854775807"};
  if (bytes.empty()) return;
  // Headers come first, and are where the parsing is.
  const size_t at = random() % std::min<size_t>(bytes.size(), 700);
  switch (random() % 8) {
    case 0:
      bytes.resize(at);
      break;
    case 1:
      bytes.erase(at, 1 + random() % 4);
      break;
    case 2:
    case 3:
      bytes.insert(at, kTokens[random() % std::size(kTokens)]);
      break;
    case 4:
      bytes[at] = static_cast<char>(random());
      break;
    default:
      bytes[at] ^= static_cast<char>(1 << random() % 8);
  }
}

using MutationTest = FileTest;

// The fuzzer's entry point aborts on a broken promise.
TEST_F(MutationTest, DamagedFilesAreReadOrRefused) {
  std::mt19937 random(1);
  for (const std::string& seed : Seeds()) {
    ASSERT_TRUE(Scene(seed).ok() || formats::ReadLayerTable(Write(seed)).ok()) << seed;
    for (int round = 0; round < 1000; ++round) {
      std::string bytes = seed;
      for (int i = 0; i <= round % 3; ++i) Mutate(bytes, random);
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
  }
}

}  // namespace
}  // namespace reticle::test
