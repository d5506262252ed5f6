#include "formats/mask_writer.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using formats::OpenMaskFile;
using testing::ElementsAre;
using Reticle = std::vector<float>;

class MaskWriterTest : public FileTest {
 protected:
  std::string Save(const std::string& name, Shape shape, const std::vector<Reticle>& set) const {
    const auto writer = Must(OpenMaskFile(Path(name), shape, static_cast<int32_t>(set.size())));
    for (const Reticle& reticle : set) Must(writer->Add(reticle));
    Must(writer->Commit());
    return Contents(Path(name));
  }
};

TEST_F(MaskWriterTest, StacksKeepEveryBit) {
  const std::vector<Reticle> set = {{0.1F, -1}, {1e-40F, 7}, {0, 1}};
  for (const char* name : {"m.npy", "m.tif", "m.TIFF"}) {
    const std::string file = Save(name, {2, 1}, set);
    EXPECT_EQ(Info(file).frames, 3) << name;
    EXPECT_EQ(Info(file).shape, (Shape{2, 1})) << name;
    for (int i = 0; i < 3; ++i) EXPECT_EQ(Mask(file, i), set[i]) << name;
  }
}

TEST_F(MaskWriterTest, ASheetShowsTheSetInReadingOrder) {
  const std::string file = Save("m.png", {1, 2}, {{0, 1}, {0.2F, 0.4F}, {1, 0}});
  ASSERT_EQ(Info(file).shape, (Shape{6, 8}));
  const Values greys = Must(Scene(file));
  EXPECT_THAT(Values(greys.begin(), greys.begin() + 8),
              ElementsAre(0, 255, 128, 128, 128, 128, 51, 102));
  EXPECT_THAT(Values(greys.end() - 8, greys.end()),
              ElementsAre(255, 0, 128, 128, 128, 128, 128, 128));
}

TEST_F(MaskWriterTest, ASheetStretchesToItsValuesAndShrinksByAveraging) {
  EXPECT_THAT(Must(Scene(Save("m.png", {1, 3}, {{-1, 0, 3}}))), ElementsAre(0, 64, 255));
  Reticle stripes(8000);
  for (size_t i = 0; i < stripes.size(); i += 2) stripes[i] = 1;
  EXPECT_EQ(Must(Scene(Save("m.png", {1, 8000}, {stripes}))), Values(4000, 128));
}

TEST_F(MaskWriterTest, AnIncompleteSetLeavesNoFile) {
  for (const char* name : {"m.npy", "m.tif", "m.png"}) {
    const auto writer = Must(OpenMaskFile(Path(name), {1, 1}, 2));
    EXPECT_TRUE(Fails(writer->Add(Reticle{1, 2}), kInvalid, "does not fit"));
    Must(writer->Add(Reticle{1}));
    EXPECT_TRUE(Fails(writer->Commit(), kInvalid, "only 1 of 2"));
  }
  EXPECT_TRUE(Fails(OpenMaskFile(Path("m.jpg"), {1, 1}, 1), kInvalid, ".npy, .tif or .png"));
  EXPECT_TRUE(Fails(OpenMaskFile(Path("m.png"), {1, 1}, 0), kInvalid, "empty"));
  EXPECT_THAT(Listing(), testing::IsEmpty());
}

}  // namespace
}  // namespace reticle::test
