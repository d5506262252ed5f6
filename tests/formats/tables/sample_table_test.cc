#include <utility>

#include "formats/tables/sample_table.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

class SampleTableTest : public FileTest {
 protected:
  auto Read(const std::string& text) const { return formats::ReadSampleTable(Write(text)); }
};

TEST_F(SampleTableTest, ReadsWhatSpreadsheetsAndScriptsSave) {
  for (const char* text : {
           "frame,reticle,dx,dy\n0,3,-1,2\n7,0,0,-40\n",
           "DY, Dx, Reticle, FRAME\r2, -1, 3.0, 0\r-40, 0, 0, 7",
           "\uFEFFframe;reticle;dx;dy\r\n0;3,0;-1;2\r\n;;;\r\n7;0;0;-40\r\n",
           "Reticle scan, run 4\n\nframe\treticle\tdx\tdy\n0\t3\t-1\t+2\n7\t0\t0\t-40\n",
           ",\"frame\",\"reticle\",\"dx\",\"dy\",\n,\"0\",3,-1,2,\n,7,0,0,-40,\n",
           "# frame reticle dx dy\n0.0e+00 3.0e+00 -1.0e+00 2.0e+00\n# next\n7 0 0 -4e1\n",
           "frame,reticle,dx,dy,Remarks\n0,3,-1,2,\"first, of 2\"\n7,0,0,-40\n",
           "note;frame;reticle;dx;dy\n\"#1\";0;3;-1;2\n# next\n;7;0;0;-40\n",
           "Reticle,scan\n,by hand\nframe,reticle,dx,dy\n0,3,-1,2\n7,0,0,-40\n",
       }) {
    SCOPED_TRACE(text);
    const formats::SampleTable table = Must(Read(text));
    EXPECT_TRUE(table.has_frames);
    EXPECT_FALSE(table.has_angles);
    EXPECT_THAT(table.rows, ElementsAre(FieldsAre(testing::_, 0, 3, SubpixelOffset{-1, 2}, 0),
                                        FieldsAre(testing::_, 7, 0, SubpixelOffset{0, -40}, 0)));
  }
}

TEST_F(SampleTableTest, ALongTableKeepsItsRowsAndLinesWhereverItIsCut) {
  constexpr int kTitles = 300;
  constexpr int kRows = 14000;
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    // The titles fill more than one read, and each shift moves the cuts along a row.
    for (size_t shift = 0; shift < 3 + end.size(); ++shift) {
      std::string text = "\uFEFF" + std::string(shift, 'x');
      for (int i = 0; i < kTitles; ++i) text.append(250, 'x').append(end);
      text.append("reticle").append(end);
      for (int i = 0; i < kRows; ++i) text.append(std::to_string(100 + i % 900)).append(end);
      const formats::SampleTable table = Must(Read(text));
      ASSERT_EQ(table.rows.size(), kRows);
      for (int i = 0; i < kRows; ++i) {
        ASSERT_EQ(table.rows[i].reticle, 100 + i % 900);
        ASSERT_EQ(table.rows[i].line, kTitles + 2 + i);
      }
    }
  }
}

TEST_F(SampleTableTest, AnglesAloneApplyToEveryFrameAtTheCentre) {
  const formats::SampleTable table = Must(Read("Angle\n\nangle\n22,5\n\n-720\n"));
  EXPECT_FALSE(table.has_frames);
  EXPECT_TRUE(table.has_angles);
  EXPECT_THAT(table.rows, ElementsAre(FieldsAre(4, 0, 0, SubpixelOffset{}, 22.5),
                                      FieldsAre(6, 0, 0, SubpixelOffset{}, -720)));
}

TEST_F(SampleTableTest, OffsetsMayLieBetweenPixels) {
  for (const char* text : {"reticle,dx,dy\n1,0.1,-2.125\n", "reticle;dx;dy\n1;0,1;-2,125\n"}) {
    EXPECT_THAT(Must(Read(text)).rows,
                ElementsAre(FieldsAre(2, 0, 1, SubpixelOffset{0.1, -2.125}, 0)));
  }
}

TEST_F(SampleTableTest, RemarkThatNamesAColumnIsNoHeader) {
  EXPECT_THAT(Must(Read("reticle,note\n4,angle\n5,a new reticle\n")).rows,
              ElementsAre(FieldsAre(2, 0, 4, SubpixelOffset{}, 0),
                          FieldsAre(3, 0, 5, SubpixelOffset{}, 0)));
}

TEST_F(SampleTableTest, IdsAreAnyTextAndOneReticleNeedsNoColumn) {
  for (const char* text : {
           "id,dx\n\"M 3, \"\"a\"\" b\",1\n1779546757669063552,2\n\"#007\",3\n",
           "Stars by id\nDX;ID\n1;\"M 3, \"\"a\"\" b\"\n2;1779546757669063552\n3;#007\n",
           "# id dx\n\"M 3, \"\"a\"\" b\" 1\n# faint ones\n1779546757669063552 2\n\"#007\" 3\n",
       }) {
    SCOPED_TRACE(text);
    const auto table = Must(formats::ReadSampleTable(Write(text), {}, /*has_one_reticle=*/true));
    EXPECT_THAT(table.ids, ElementsAre("M 3, \"a\" b", "1779546757669063552", "#007"));
    EXPECT_THAT(table.rows.back(), FieldsAre(testing::_, 0, 0, SubpixelOffset{3, 0}, 0));
  }
}

TEST_F(SampleTableTest, OffsetsWithNoFrameColumnAreThoseOfSuccessiveFrames) {
  EXPECT_THAT(Must(formats::ReadOffsetTable(Write("dy,dx\n1,2\n3,4.5\n"))),
              ElementsAre(FieldsAre(2, 0, 0, SubpixelOffset{2, 1}, 0),
                          FieldsAre(3, 1, 0, SubpixelOffset{4.5, 3}, 0)));
  EXPECT_TRUE(Fails(formats::ReadOffsetTable(Write("reticle,dx\n1,2\n")), kInvalid,
                    "the column \"reticle\" is unknown"));
}

TEST_F(SampleTableTest, NamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "input: the file is empty"},
      {"0,1\n", "line 1: a header must come"},
      {"reticule\n0\n", "line 1: \"reticule\" is not a header"},
      {"reticle,dxx\n0,1\n", "line 1: the column \"dxx\" is unknown"},
      {"reticle note\n0 first\n", "line 1: the column \"note\" is unknown"},
      {"note,reticle\n#1,0\nb,1\n", "line 2: # may begin a comment or a remark"},
      {"id,reticle\n#1,0\nb,1\n", "line 2: # may begin a comment or an id"},
      {"reticle,id\n0,\"a\nb\"\n", "line 2: a quote is not closed"},
      {"reticle,id\n0,a\x1B\n", "control character"},
      {"id,reticle\na,1\nTotal,1\n", "line 3: id: \"Total\" may mark a row of totals"},
      {"reticle,dx,DX\n0,1,1\n", "comes twice"},
      {"reticle,angle\n0,1\n", "not both"},
      {"frame,dx\n0,1\n", "either a reticle or an angle"},
      {"reticle\n", "no rows"},
      {",reticle\n0,1\n", "line 2: \"0\" is in column 1, which has no name"},
      {"reticle,dx\n0,1,5\n", "column 3"},
      {"reticle,dx\n0,1\n0\n", "line 3: dx: the cell is empty"},
      {"reticle,dx\n0.5,1\n", "line 2: reticle: \"0.5\" is not a whole number"},
      {"reticle,dx\n0,inf\n", "line 2: dx: \"inf\" is not a finite number"},
      {"reticle;dx\n0;1.125\n", "ambiguous"},
      {"reticle,dx\nx,1\n0,1\n", "line 2: reticle: \"x\" is not a number"},
      {"reticle,dx\n#N/A,1\n0,1\n", "line 2: reticle"},
      {"reticle\n-1\n", "negative"},
      {"reticle,dy\n0,3000000000\n", "too large"},
      {"angle\nnan\n", "not a finite"},
      {"frame;reticle\n1.000;0\n", "ambiguous"},
      {"\xFF\xFEr", "UTF-16"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_TRUE(Fails(Read(text), kInvalid, message)) << text;
  EXPECT_TRUE(Fails(formats::ReadSampleTable(Path("gone")), absl::StatusCode::kNotFound, "gone"));
}

}  // namespace
}  // namespace reticle::test
