#include <cstdint>
#include <random>

#include "absl/strings/str_cat.h"
#include "formats/tables/layer_table.h"
#include "formats/tables/signal_table.h"
#include "tests/formats/file_builders.h"
#include "tests/formats/file_test.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace reticle::test {
namespace {

// A seed is the keys that follow a file's name, and the file's bytes.
using Seed = std::pair<std::string, std::string>;

std::vector<Seed> SeedsWithKeys() {
  const std::string pixels = "abcdefghijklmnopqrstuvwx";
  const std::string image = MatArray(6, {2, 3, 4}, "", MatElement(2, pixels));
  const std::string fields = LittleEndian<uint32_t>({5 + (4 << 16), 2}) + MatElement(1, {'a', 0});
  const std::string sparse = MatElement(5, LittleEndian<int32_t>({1})) +
                             MatElement(5, LittleEndian<int32_t>({0, 0, 1})) + MatElement(2, "a");
  const auto tiff = [&](const char* description, int pages) {
    const TiffImage page = {.shape = {2, 2}, .blocks = {"abcd"}, .description = description};
    return Tiff(std::vector(pages, page));
  };
  return {
      {":axes=yxfc:channel=1", Npy("|u1", "2, 2, 3, 2", pixels, true)},
      {":shape=2x3:type=int16:skip=12:order=big:max=9", pixels},
      {":labels=yes:shape=1x2", "y,a,b\n0,1,2\n1,,NA\n"},
      {":1:axes=yxf", FitsUnit(8, {}, "") + FitsUnit(8, {3, 2, 4}, pixels, {}, true)},
      {":channel=all:invert=yes", Bmp({3, 4}, 16, 3, pixels)},
      {":channel=1", tiff("ImageJ=1\nimages=2\nchannels=2\n", 2)},
      {":channel=1", tiff(R"(<Pixels DimensionOrder="XYZCT" SizeC="2"><TiffData IFD="1"/>)"
                          R"(<TiffData FirstC="1" IFD="0" PlaneCount="1"/></Pixels>)",
                          2)},
      {":raw=no", tiff("ImageJ=1\ncf=0\nc0=-2\nc1=0.5\n", 1)},
      {":header=yes", "1,2,3\n4,5,6\n1,2,3\n7,8,9\n"},
      {":channel=1", tiff(R"({"shape": [2, 2, 2], "axes": "CYX"})", 2)},
      {":s.a", MatFile(MatArray(2, {1, 1}, "s", fields + image))},
      {":c{1}", MatFile(MatArray(1, {1, 1}, "c", image))},
      {":m", MatFile(MatArray(5, {2, 2}, "m", sparse))},
      {":m:shape=2x2", MatFile(MatArray(5, {4, 2}, "m", sparse))},
  };
}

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
      "frame,sample,radiance,id\n0,0,1.5,a\n0,1,-2,\"b, c\"\n2,0,3e5,a\n",
      "reticle\tdx\n1\t2,0\n",
      "id,dx,dy\n17,1.5,2\n# note\n18,3,4\n",
      "frame,image,dx,scale,mode,note\n0,\"a, b.png\",1.5,2,occlude,x\n,c\\d.npy,,,,\n",
      "Title\nimage;index;gain;what\n#1.png;2;0,5;dim\n# note\nb.tif\n",
      Png({.shape = {4, 6}, .rows = pixels, .interlaced = true}),
      Tiff({page, page}),
      Bmp({-3, 9}, 1, 0, pixels),
      Bmp({3, 5}, 4, 2, {2, 0x12, 0, 3, 0x34, 0x50, 0, 0, 0, 2, 1, 1, 1, 0x70, 0, 1}),
      Mrc(2, {2, 3}, 6, pixels),
      ",0,1\n0,1.5,2\n1,3,4\n",
      "File:,a\nFrame 1,1,2\n,3,4\nFrame 2,5,6\n,7,8\n",
      FitsUnit(16, {3, 2, 2}, pixels, {{"BSCALE", "0.5"}, {"BLANK", "7"}}),
  };
}

// Each is a 4 x 6 matrix, or an array of that many pixels.
std::vector<Members> SparseArchives() {
  const auto numbers = [](const std::string& shape, const std::vector<int16_t>& values,
                          bool fortran = false) {
    return Npy("<i2", shape, LittleEndian(values), fortran);
  };
  const auto archive = [&](const char* format, Members members,
                           const std::vector<int16_t>& sides = {4, 6}) {
    members.emplace_back("format", Npy("|S3", "", format));
    members.emplace_back("shape", numbers(absl::StrCat(sides.size(), ","), sides));
    return members;
  };
  const std::pair<std::string, std::string> data = {"data", numbers("3,", {7, 8, 9})};
  const std::pair<std::string, std::string> indices = {"indices", numbers("3,", {3, 1, 1})};
  return {
      archive("csr", {data, indices, {"indptr", numbers("5,", {0, 1, 1, 3, 3})}}),
      archive("csc", {data, indices, {"indptr", numbers("7,", {0, 0, 1, 1, 2, 3, 3})}}),
      archive("coo", {data, {"row", indices.second}, {"col", numbers("3,", {5, 0, 0})}}),
      archive("coo",
              {data,
               {"coords", numbers("3, 3", {0, 1, 2, 1, 0, 5, 1, 1, 0}, true)},
               {"fill_value", numbers("", {0})}},
              {2, 2, 6}),
      archive("bsr", {{"data", numbers("1, 2, 3", {1, 2, 3, 4, 5, 6})},
                      {"indices", numbers("1,", {1})},
                      {"indptr", numbers("3,", {0, 0, 1})}}),
      archive("dia",
              {{"data", numbers("2, 3", {1, 2, 3, 4, 5, 6})}, {"offsets", numbers("2,", {-2, 1})}}),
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

// The fuzzer's entry point aborts on a broken promise. `make fuzz` has the seeds saved, to start
// from.
TEST_F(MutationTest, DamagedFilesAreReadOrRefused) {
  std::vector<std::string> seeds = Seeds();
  for (const std::string& seed : seeds) {
    ASSERT_TRUE(Scene(seed).ok() || formats::ReadLayerTable(Write(seed)).ok() ||
                formats::IsSignalTable(Write(seed)).value_or(false))
        << seed;
  }
  for (const auto& [keys, bytes] : SeedsWithKeys()) {
    Must(SceneValues(*Must(formats::OpenImageStack(Write(bytes).string() + keys)), 0));
    seeds.push_back(absl::StrCat(keys, "\n", bytes));
  }
  for (const Members& members : SparseArchives()) seeds.push_back(Npz(members));
  seeds.emplace_back(
      "ENVI\nx = {a,\nb}\nsamples=3\nlines=2\nbands=4\ndata type=12\ninterleave=bil\n"
      "data gain values={1,2,\n3,4}\ndata ignore value=7\n");
  Write(std::string(48, 'a'), "cube.img");
  Must(formats::OpenImageStack(Write(seeds.back(), "cube.hdr")));

  const char* const corpus = std::getenv("RETICLE_FUZZ_SEEDS");
  std::mt19937 random(1);
  for (const std::string& seed : seeds) {
    if (corpus != nullptr) std::ofstream(absl::StrCat(corpus, "/", &seed - seeds.data())) << seed;
    for (int round = 0; round < 1000; ++round) {
      std::string bytes = seed;
      for (int i = 0; i <= round % 3; ++i) Mutate(bytes, random);
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
  }
}

// A zip archive's checksums would stop most damage, so here it is done before they are computed.
TEST_F(MutationTest, SparseArchivesWithDamagedArraysAreReadOrRefused) {
  std::mt19937 random(1);
  for (const Members& seed : SparseArchives()) {
    ASSERT_THAT(Must(Scene(Npz(seed))), testing::Contains(testing::Gt(0)));
    for (int round = 0; round < 1000; ++round) {
      Members members = seed;
      for (int i = 0; i <= round % 2; ++i) {
        std::string& array = members[random() % members.size()].second;
        if (random() % 2 == 0 || array.size() < 8) {
          Mutate(array, random);
        } else {
          array[array.size() - 1 - random() % 6] = static_cast<char>(random() % 9 - 1);
        }
      }
      const std::string bytes = (round % 3 == 0 ? ":shape=2x3\n" : "") + Npz(members);
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
  }
}

}  // namespace
}  // namespace reticle::test
