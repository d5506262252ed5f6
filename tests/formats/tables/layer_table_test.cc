#include <utility>

#include "formats/tables/layer_table.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

class LayerTableTest : public FileTest {
 protected:
  auto Read(const std::string& text) const { return formats::ReadLayerTable(Write(text)); }

  // Returns the file of each row, relative to the table's folder.
  std::vector<std::string> Images(const std::string& text) const {
    const formats::LayerTable table = Must(Read(text));
    std::vector<std::string> names;
    names.reserve(table.rows.size());
    for (const formats::LayerRow& row : table.rows) {
      names.push_back(table.files[row.file].substr(Path("").string().size()));
    }
    return names;
  }
};

TEST_F(LayerTableTest, ReadsWhatSpreadsheetsAndScriptsSave) {
  const std::string header = "frame,image,index,dx,dy,angle,scale,gain,mode";
  const std::string rows = "7,a.png,2,-1.5,3,90,0.5,4,occlude\n,b.npy\n";
  const std::string texts[] = {
      header + "\n" + rows,
      "The image at an angle, scale and gain\nImage\n\n" + header + "\n" + rows,
      "# " + header + "\n# frame and image come first\n" + rows,
      header + ",Notes\n7,a.png,2,-1.5,3,90,0.5,4,occlude,\"add, later\"\n,b.npy,,,,,,,,image\n",
      std::string("\uFEFFMode;Gain;Scale;Angle;DY;DX;Index;Image;Frame\r\n") +
          "Occlude;4;0,5;90;3;-1,5;2,0;a.png;7\r\n;;;;;;;;\r\nADD;;;;;;; \"b.npy\" ;\r\n",
      std::string("image\tframe\tindex\tdx\tdy\tangle\tscale\tgain\tmode\r") +
          "a.png\t7\t2\t-1.5\t3\t90\t.5\t4\tocclude\rb.npy",
      "image frame index dx dy angle scale gain mode\na.png  7 2 -1.5 3 90 .5 +4 occlude\nb.npy\n",
  };
  for (const std::string& text : texts) {
    SCOPED_TRACE(text);
    const formats::LayerTable table = Must(Read(text));
    EXPECT_THAT(table.files, ElementsAre(Path("a.png").string(), Path("b.npy").string()));
    EXPECT_THAT(table.rows, ElementsAre(FieldsAre(testing::_, 7, 0, 2, SubpixelOffset{-1.5, 3}, 90,
                                                  0.5, 4, LayerMode::kOcclude),
                                        FieldsAre(testing::_, std::nullopt, 1, 0, SubpixelOffset{},
                                                  0, 1, 1, LayerMode::kAdd)));
    EXPECT_THAT(table.ignored_columns, testing::IsEmpty());
  }
}

TEST_F(LayerTableTest, NamesAreReadAsPeopleTypeThem) {
  Write("", "back\\slash.png");
  EXPECT_THAT(Images("image\nan image at an angle.png\na, b.png\n\"c, d.png\"\n12\n"),
              ElementsAre("an image at an angle.png", "a, b.png", "c, d.png", "12"));
  EXPECT_THAT(
      Images("image,dx\n\"5\"\" disk, left.png\",1\nétoile #2.png\n"
             "sky\\north\\a.png,2\nback\\slash.png\n"),
      ElementsAre("5\" disk, left.png", "étoile #2.png", "sky/north/a.png", "back\\slash.png"));
  EXPECT_THAT(Must(Read("image\n/data/a.png\n")).files, ElementsAre("/data/a.png"));
}

TEST_F(LayerTableTest, AnInchMarkHidesNoCell) {
  const formats::LayerTable table = Must(Read("image,note,dx,remark\na.png,a 5\" disk,3,or 6\"\n"));
  EXPECT_EQ(table.rows[0].offset.dx, 3);
}

TEST_F(LayerTableTest, ANameThatStartsWithAHashIsNoComment) {
  for (const char* name : {"a.png", "#1.png", "# 2.png"}) Write("", name);
  EXPECT_THAT(Images("image,dx\n#1.png,1\n# 2.png\n#a.png,1\n# a.png,1\n# see v1.2\n#\n"
                     "#absent.png,1\n\"#a.png\"\n"),
              ElementsAre("#1.png", "# 2.png", "#absent.png", "#a.png"));
  EXPECT_THAT(Images("frame,image\n#0,a.png\n1,#1.png\n"), ElementsAre("#1.png"));
}

TEST_F(LayerTableTest, AFileIsListedOnceHoweverItIsSpelt) {
  std::filesystem::create_symlink(Write("", "a.png"), Path("link.png"));
  const formats::LayerTable table =
      Must(Read("image\na.png\n./a.png\n.\\a.png\nlink.png\na.png\n"));
  EXPECT_THAT(table.files, ElementsAre(Path("a.png").string()));
  EXPECT_EQ(table.rows.size(), 5);
}

TEST_F(LayerTableTest, ColumnsThatAreIgnoredAreListedUnlessNamedAsRemarks) {
  EXPECT_THAT(Must(Read("image,mode,model,Comment,what\na.png,,disk,new,sun\n")).ignored_columns,
              ElementsAre("model", "what"));
}

TEST_F(LayerTableTest, NamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "input: the file is empty"},
      {"a.png,1\nb.png,2\n", "line 1: \"a.png,1\" is not a header"},
      {"# sky\nimgae\na.png\n", "line 2: \"imgae\" is not a header"},
      {"frame,imgae\n0,a.png\n", "line 1: the column \"imgae\" is unknown: name it image"},
      {"frame,file\n0,a.png\n", "an image column, and the column \"file\" is unknown"},
      {"frame,dx\n0,1\n", "line 1: the header must have an image column"},
      {"image,Mdoe\na.png,oclude\n", "line 1: the column \"Mdoe\" is unknown: name it mode"},
      {"image,gains\na.png,\n", "the column \"gains\" is unknown: name it gain"},
      {"image,blend\na.png,occlude\n", "line 1: the column \"blend\" is unknown: name it mode"},
      {"image,rotation\na.png,\nb.png,45\n", "line 1: the column \"rotation\" is unknown"},
      {"image dx gian\na.png 1 2\n", "line 1: the column \"gian\" is unknown"},
      {"image,dx,DX\na.png,1,1\n", "comes twice"},
      {"image\n", "no rows"},
      {"note,image\n#1,a.png\n", "line 2: # may begin a comment or a remark"},
      {"image,note,dx\na.png,\"two\nlines\",1\n", "line 2: a quote is not closed"},
      {"image,dx\na.png,1,5\n", "line 2: \"5\" is in column 3"},
      {"image,dx\na.png,1\n,2\n", "line 3: image: the cell is empty"},
      {"image\n\x1b[2Ja.png\n", "line 2: image: \"\\x1b[2Ja.png\" holds a tab or another control"},
      {"image,mode\na.png,oclude\n", "line 2: mode: \"oclude\" is neither add nor occlude"},
      {"image,gain\na.png,nan\n", "line 2: gain: \"nan\" is not a finite number"},
      {"image,dy\na.png,3px\n", "line 2: dy: \"3px\" is not a number"},
      {"image,scale\na.png,0\n", "line 2: scale: \"0\" is not more than 0"},
      {"image,frame\na.png,-1\n", "line 2: frame: \"-1\" is negative"},
      {"image,frame\na.png,1e300\n", "line 2: frame: \"1e300\" is too large"},
      {"image,index\na.png,0.5\n", "line 2: index: \"0.5\" is not a whole number"},
      {"image;gain\na.png;1.000\n", "line 2: \"1.000\" is ambiguous"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(Fails(Read(text), kInvalid, message)) << text;
  }
}

}  // namespace
}  // namespace reticle::test
