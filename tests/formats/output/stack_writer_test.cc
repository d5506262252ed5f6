#include <cmath>

#include "formats/output/stack_writer.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using formats::ImageKind;
using formats::OpenStackFile;
using testing::ElementsAre;

class StackWriterTest : public FileTest {
 protected:
  std::string Save(const std::string& name, Shape shape, const std::vector<Values>& images,
                   ImageKind kind = ImageKind::kReticles, bool is_float64 = false) {
    const auto writer =
        Must(OpenStackFile(Path(name), {kind, shape, std::ssize(images), is_float64}));
    for (const Values& image : images) Must(writer->Add(image));
    Must(writer->Commit());
    scale_ = writer->grey_scale();
    return Contents(Path(name));
  }

  // The grey scale of the file last saved, if that was a contact sheet.
  Values Scale() const { return scale_ ? Values{scale_->black, scale_->white} : Values{}; }

 private:
  std::optional<formats::GreyScale> scale_;
};

TEST_F(StackWriterTest, StacksKeepEveryBit) {
  const std::vector<Values> set = {{0.1F, -1}, {1e-40F, 7}, {0, 1}};
  for (const char* name : {"m.npy", "m.tif", "m.TIFF"}) {
    const std::string file = Save(name, {2, 1}, set);
    EXPECT_EQ(Info(file).frames, 3) << name;
    EXPECT_EQ(Info(file).shape, (Shape{2, 1})) << name;
    for (int i = 0; i < 3; ++i) EXPECT_EQ(Must(Scene(file, i)), set[i]) << name;
  }
}

TEST_F(StackWriterTest, ASheetShowsTheSetInReadingOrder) {
  const std::string file = Save("m.png", {1, 2}, {{0, 1}, {0.2F, 0.4F}, {1, 0}});
  ASSERT_EQ(Info(file).shape, (Shape{6, 8}));
  const Values greys = Must(Scene(file));
  EXPECT_THAT(Values(greys.begin(), greys.begin() + 8),
              ElementsAre(0, 255, 128, 128, 128, 128, 51, 102));
  EXPECT_THAT(Values(greys.end() - 8, greys.end()),
              ElementsAre(255, 0, 128, 128, 128, 128, 128, 128));
}

TEST_F(StackWriterTest, ASheetStretchesToItsValuesAndShrinksByAveraging) {
  EXPECT_THAT(Must(Scene(Save("m.png", {1, 3}, {{-1, 0, 3}}))), ElementsAre(0, 64, 255));
  Values stripes(8000);
  for (size_t i = 0; i < stripes.size(); i += 2) stripes[i] = 1;
  EXPECT_EQ(Must(Scene(Save("m.png", {1, 8000}, {stripes}))), Values(4000, 128));
}

TEST_F(StackWriterTest, Float64ScenesKeepEveryBit) {
  const std::vector<Values> scenes = {{0.1, -1e300}, {1e-320, INFINITY}};
  for (const char* name : {"s.npy", "s.tif"}) {
    const std::string file = Save(name, {1, 2}, scenes, ImageKind::kScenes, true);
    for (int i = 0; i < 2; ++i) EXPECT_EQ(Must(Scene(file, i)), scenes[i]) << name;
    EXPECT_THAT(Scale(), testing::IsEmpty());
  }
}

TEST_F(StackWriterTest, ASheetOfScenesHasOneScaleOverTheirFiniteValues) {
  const std::string file =
      Save("s.png", {1, 3}, {{290, 294, NAN}, {310, INFINITY, 298}}, ImageKind::kScenes);
  EXPECT_THAT(Must(Scene(file)), ElementsAre(0, 51, 0, 128, 128, 128, 128, 255, 0, 102));
  EXPECT_THAT(Scale(), ElementsAre(290, 310));
}

TEST_F(StackWriterTest, AFlatSceneIsScaledFromZero) {
  EXPECT_THAT(Must(Scene(Save("s.png", {1, 1}, {{0.25}}, ImageKind::kScenes))), ElementsAre(255));
  EXPECT_THAT(Scale(), ElementsAre(0, 0.25));
  for (const double value : Values{0, NAN}) {
    EXPECT_THAT(Must(Scene(Save("s.png", {1, 1}, {{value}}, ImageKind::kScenes))), ElementsAre(0));
    EXPECT_THAT(Scale(), ElementsAre(0, 1));
  }
}

TEST_F(StackWriterTest, AnIncompleteSetLeavesNoFile) {
  for (const char* name : {"m.npy", "m.tif", "m.png"}) {
    const auto writer = Must(OpenStackFile(Path(name), {.shape = {1, 1}, .count = 2}));
    EXPECT_TRUE(Fails(writer->Add(Values{1, 2}), kInvalid, "does not fit"));
    Must(writer->Add(Values{1}));
    EXPECT_TRUE(Fails(writer->Commit(), kInvalid, "only 1 of 2"));
  }
  EXPECT_TRUE(Fails(OpenStackFile(Path("m.jpg"), {.shape = {1, 1}, .count = 1}), kInvalid,
                    ".npy, .tif or .png"));
  EXPECT_TRUE(Fails(OpenStackFile(Path("m.png"), {.shape = {1, 1}}), kInvalid, "empty"));
  EXPECT_THAT(Listing(), testing::IsEmpty());
}

}  // namespace
}  // namespace reticle::test
