#include <cmath>
#include <initializer_list>

#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

class TextMatrixTest : public FileTest {
 protected:
  // The tests of dialects all spell the same matrix.
  void ExpectTheUsualMatrix(std::initializer_list<const char*> texts) const {
    for (const char* text : texts) {
      SCOPED_TRACE(text);
      EXPECT_EQ(Info(text).shape, (Shape{2, 3}));
      EXPECT_THAT(Must(Scene(text)), ElementsAre(1.5, -2, 3, 4, 5, 600));
    }
  }
};

TEST_F(TextMatrixTest, ReadsWhatSpreadsheetsAndScriptsSave) {
  ExpectTheUsualMatrix({
      "1.5,-2,3\n4,5,600\n",
      "1.5, -2, 3\r4, 5, 6e2",
      "  1.5   -2 +3\n\n  4\t5 6.0E+02\n",
      "\uFEFF1,5;-2;3\r\n4;5;600\r\n",
      "1,5\t\u22122\t3\n4\t5\t600\u00A0\n",
      "1,5 -2 3\n4 5 600\n",
      "\"1,5\",\"-2\",\"3\"\n\"4\",\"5\",\"600\"\n",
      "sep=;\nRun 4, cooled;;\n;;\nA;B;C\n1,5;-2;3\n;;\n4;5;600\n;;\n",
      "Frame 7 only\n1.5 -2 3\n4 5 600\n",
      "# 2 3\n1.5 -2 3\n# half way\n4 5 600\n",
      ",V1,V2,V3,\n,1.5,-2,3,\n,4,5,600,\n",
  });
}

TEST_F(TextMatrixTest, LeavesOutTheLabelsThatProgramsWrite) {
  ExpectTheUsualMatrix({
      ",0,1,2\n0,1.5,-2,3\n1,4,5,600\n",
      "\t0\t1\t2\r\ntop\t1.5\t-2\t3\r\n2026-01-02 10:00\t4\t5\t600\r\n",
      " 0 1 2\n0 1.5 -2 3\n1 4 5 600\n",
      ",0.0,1.0,2.0\n0.0,1.5,-2,3\n1.0,4,5,600\n",
      "row,0,1,2\n0,1.5,-2,3\n1,4,5,600\n",
      ",1,2,3\n1,1.5,-2,3\n2,4,5,600\n",
      "Run 4\n\n\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1.5,-2,3\n\"2\",4,5,600\n",
      "\"\";\"V1\";\"V2\";\"V3\"\n\"1\";1,5;-2;3\n\"2\";4;5;600\n",
      "\"V1\" \"V2\" \"V3\"\n\"a\" 1.5 -2 3\n\"b\" 4 5 600\n",
      "File:,wall.jpg\nEmissivity:,0.95\n\nFrame 1,1.5,-2,3\n,4,5,600\n",
      "File:;wall.jpg\n\nFrame 1;1,5;-2;3;\n;4;5;600;\n",
  });
}

TEST_F(TextMatrixTest, LeavesOutAnyLabelsWhenTold) {
  for (const std::string text :
       {"0,1.5,-2\n1,4,5\n", "a,1.5,-2\nb,4,5\n", "row,A,B\n7,1.5,-2\n9,4,5\n",
        "y/x,0.5,1.5\n7,1.5,-2\n9,4,5\n", ",0.5,1.5\n7,1.5,-2\n9,4,5\n",
        "\"V1\" \"V2\"\n\"1\" 1.5 -2\n\"2\" 4 5\n"}) {
    const auto stack = Must(formats::OpenImageStack(Write(text).string() + ":labels=yes"));
    EXPECT_THAT(Must(SceneValues(*stack, 0)), ElementsAre(1.5, -2, 4, 5)) << text;
  }
}

TEST_F(TextMatrixTest, TakesTheGapsOfPandasAndRAsNan) {
  const auto nan = testing::IsNan();
  EXPECT_THAT(Must(Scene(",0,1\n0,,\n1,,4\n2,5,\n")), ElementsAre(nan, nan, nan, 4, 5, nan));
  EXPECT_THAT(Must(Scene("\"\",\"V1\",\"V2\"\n\"1\",NA,2\n")), ElementsAre(nan, 2));
  EXPECT_TRUE(Fails(Open(",0,1\n0,1,2\n1,3\n"), kInvalid, "line 3: the row has 1 values"));
  EXPECT_TRUE(Fails(Open(",0,1,2\n0,1,x,3\n"), kInvalid, "line 2: column 3: \"x\" is not"));
}

TEST_F(TextMatrixTest, StartsAFrameAtEachRepeatOfTheHeader) {
  const std::string first = ",0,1\n0,1,2\n1,3,4\n";
  EXPECT_THAT(Must(Scene(first + ",0,1\n0,5,6\n1,7,8\n", 1)), ElementsAre(5, 6, 7, 8));
  EXPECT_TRUE(Fails(Open(first + ",0,1\n"), kInvalid, "has 0 rows"));
  EXPECT_TRUE(Fails(Open(first + ",2,3\n0,5,6\n"), kInvalid, "line 4: the row has no label"));
}

TEST_F(TextMatrixTest, StartsAFrameAtEachOfAThermalCamerasLabels) {
  const std::string two = "Frame 1,1,2\n,3,4\n\nFrame 2,5,6\n,7,8\n";
  EXPECT_THAT(Must(Scene(two, 1)), ElementsAre(5, 6, 7, 8));
  EXPECT_TRUE(Fails(Open(two + ",9,9\n"), kInvalid, "line 4: the frame that starts here has 3"));
}

TEST_F(TextMatrixTest, ReadsOneRowOrOneColumn) {
  EXPECT_EQ(Info("1,5").shape, (Shape{1, 2}));
  EXPECT_THAT(Must(Scene("1,5;\n2;\n")), ElementsAre(1.5, 2));
  EXPECT_THAT(Must(Scene("flux\nNaN\n-inf\n0.1\n")), ElementsAre(testing::IsNan(), -INFINITY, 0.1));
}

TEST_F(TextMatrixTest, NeverGuessesAtThousands) {
  EXPECT_THAT(Must(Scene("1,234;2\n")), ElementsAre(1.234, 2));
  EXPECT_THAT(Must(Scene("1.234,2\n")), ElementsAre(1.234, 2));
  EXPECT_THAT(Must(Scene("1.234;0.125\n")), ElementsAre(1.234, 0.125));
  EXPECT_TRUE(Fails(Open("1;2\n1.234;2\n"), kInvalid, "line 2: \"1.234\" is ambiguous"));
  EXPECT_TRUE(Fails(Open("1,234\t2\n"), kInvalid, "ambiguous"));
  EXPECT_TRUE(Fails(Open("1.234;2\n0,5;2\n"), kInvalid, "different marks"));
  EXPECT_TRUE(Fails(Open("1;2\n1.234,5;2\n"), kInvalid, "thousands"));
}

TEST_F(TextMatrixTest, NeverTakesAFlawedFirstRowForAHeader) {
  for (const char* text : {"1,x,3\n4,5,6\n", "1 2 O\n4 5 6\n", "NA,NA\n1,2\n", "#N/A,#N/A\n1,2\n",
                           "1.2.3\n4\n", "1,,3\n4,5,6\n", ",2,3\n4,5,6\n", "x,2,3\n4,5,6\n"}) {
    EXPECT_TRUE(Fails(Open(text), kInvalid, "input: line 1: ")) << text;
  }
}

TEST_F(TextMatrixTest, NeverTakesNumberedColumnsForPixels) {
  for (const char* text : {"0,1,2,3\n0.5,0.25,1.0,0.0\n", "0;1;2;3\r\n0;0;0;0\r\n0;9;9;0\r\n",
                           "0.5,1.0,1.5,2.0\n0,0,9,0\n"}) {
    EXPECT_TRUE(Fails(Open(text), kInvalid, "line 1: the first row goes in even steps")) << text;
  }
  EXPECT_THAT(Must(Scene("+0,1,2,3\n0,0,9,0\n")), ElementsAre(0, 1, 2, 3, 0, 0, 9, 0));
  EXPECT_THAT(Must(Scene("0,1,2,3\n4,5,6,7\n")), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(Must(Scene("0,1,2,3\n")), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(Must(Scene("0,1\n1,0\n")), ElementsAre(0, 1, 1, 0));
}

TEST_F(TextMatrixTest, NamesTheLineAndTheCause) {
  EXPECT_TRUE(Fails(Open("1,2\r\n\r\n3\r\n"), kInvalid, "line 3: the row has 1 values"));
  EXPECT_TRUE(Fails(Open("1,2\n3,4 K\n"), kInvalid, "line 2: column 2: \"4 K\" is not a number"));
  EXPECT_TRUE(Fails(Open("1,2\n3,1e999\n"), kInvalid, "line 2: column 2"));
  EXPECT_TRUE(Fails(Open("A,B,C\n1,2,\n"), kInvalid, "line 2: column 3: the cell is empty"));
  EXPECT_TRUE(Fails(Open("a,1\nb,2\n"), kInvalid, "row labels"));
  EXPECT_TRUE(Fails(Open("\n \n"), kInvalid, "empty"));
  EXPECT_TRUE(Fails(Open({'\xFF', '\xFE', '1', 0}), kInvalid, "UTF-16"));
}

}  // namespace
}  // namespace reticle::test
