#include <cmath>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "tests/formats/file_test.h"

namespace reticle::test {
namespace {

std::filesystem::path DataFolder() {
  const char* chosen = std::getenv("RETICLE_SHARED_DIR");
  return std::filesystem::path(chosen != nullptr ? chosen : RETICLE_SHARED_DIR) / "data";
}

// The cells are file, frames, height, width, dtype, sum and weighted_sum_first_frame.
void ExpectMatch(const std::vector<std::string>& cells) {
  ASSERT_EQ(cells.size(), 7U);
  SCOPED_TRACE(cells[0]);
  const auto stack = Must(formats::OpenImageStack(DataFolder() / cells[0]));
  const formats::StackInfo& info = stack->info();
  EXPECT_EQ(info.frames, std::stoi(cells[1]));
  EXPECT_EQ(info.shape, (Shape{std::stoi(cells[2]), std::stoi(cells[3])}));
  EXPECT_EQ(info.stored_type, cells[4]);
  if (cells[5] == "colour") {
    EXPECT_TRUE(Fails(SceneValues(*stack, 0), kInvalid, "colour"));
    return;
  }
  long double sum = 0;
  long double weighted = 0;
  for (int64_t frame = 0; frame < info.frames; ++frame) {
    const Values values = Must(SceneValues(*stack, frame));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t weight = (1 + i / info.shape.width) * (1 + 2 * (i % info.shape.width));
      sum += values[i];
      if (frame == 0) weighted += static_cast<long double>(values[i]) * weight;
    }
  }
  // Sums of whole numbers are exact. The reference added other sums in another order.
  for (const auto& [got, text] : {std::pair(sum, cells[5]), std::pair(weighted, cells[6])}) {
    const double expected = std::stod(text);
    EXPECT_NEAR(got, expected, text.ends_with(".0") ? 0 : 1e-12 * std::abs(expected));
  }
}

TEST(RealFilesTest, MatchIndependentReaders) {
  const std::filesystem::path table = DataFolder() / "expected.tsv";
  if (!std::filesystem::exists(table)) GTEST_SKIP() << "There is no " << table;
  const std::vector<std::string> lines = absl::StrSplit(Contents(table), '\n', absl::SkipEmpty());
  ASSERT_GT(lines.size(), 1U);
  for (const std::string& line : std::span(lines).subspan(1))
    ExpectMatch(absl::StrSplit(line, '\t'));
}

}  // namespace
}  // namespace reticle::test
