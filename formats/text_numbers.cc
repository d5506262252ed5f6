#include "formats/text_numbers.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"

namespace reticle::formats {
namespace {

// Removes a sign, and says whether it was a minus.
bool ConsumeSign(absl::string_view& cell) {
  if (absl::ConsumePrefix(&cell, "+")) return false;
  return absl::ConsumePrefix(&cell, "-") || absl::ConsumePrefix(&cell, "\u2212");
}

// Whether a number with one mark would also be right as a whole number in thousands.
bool CouldBeThousands(absl::string_view cell) {
  ConsumeSign(cell);
  const size_t mark = cell.find_first_of(".,");
  return mark >= 1 && mark <= 3 && cell[0] != '0' && cell.size() == mark + 4 &&
         std::ranges::all_of(cell.substr(mark + 1), absl::ascii_isdigit);
}

}  // namespace

std::optional<double> ParseNumber(absl::string_view cell) {
  const bool negative = ConsumeSign(cell);
  if (cell.empty() || cell.front() == '-' || cell.front() == ',' || cell.back() == ',') {
    return std::nullopt;
  }
  std::string with_point;
  if (absl::StrContains(cell, ',')) {
    with_point = std::string(cell);
    std::ranges::replace(with_point, ',', '.');
    cell = with_point;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
  return negative ? -value : value;
}

bool IsRowOfNumbers(const std::vector<absl::string_view>& cells) {
  return !cells.empty() && std::ranges::all_of(cells, [](absl::string_view cell) {
    return cell.empty() || ParseNumber(cell);
  });
}

absl::StatusOr<double> NumberReader::Read(absl::string_view cell, int64_t line) {
  if (cell.empty()) return Invalid("the cell is empty");
  const std::optional<double> value = ParseNumber(cell);
  if (!value) {
    return Invalid(Excerpt(cell), " is not a number: write it like -1234.5 or 1.2e-3, with no ",
                   "unit or thousands separator");
  }
  const auto mark = std::ranges::find_if(cell, [](char c) { return c == '.' || c == ','; });
  if (mark == cell.end()) return *value;
  if (mark_ == 0) {
    mark_ = *mark;
    example_ = Excerpt(cell);
    example_line_ = line;
    in_doubt_ = mark_ != usual_mark_;
  }
  if (*mark != mark_) {
    return Invalid(Excerpt(cell), " and ", example_, " on line ", example_line_,
                   " have different marks: use one decimal mark, and no thousands separator");
  }
  in_doubt_ = in_doubt_ && CouldBeThousands(cell);
  return *value;
}

absl::Status NumberReader::Finish() const {
  if (!in_doubt_) return absl::OkStatus();
  return InvalidLine(example_line_, example_,
                     " is ambiguous, since its mark may be decimal or separate thousands: save "
                     "the file with no thousands separator, or with a fourth decimal place");
}

}  // namespace reticle::formats
