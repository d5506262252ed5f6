#include "formats/text_cells.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/errors.h"

namespace reticle::formats {
namespace {

absl::string_view Trim(absl::string_view text) {
  constexpr absl::string_view kNoBreakSpace = "\u00A0";
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) || absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

bool StartsWithSpreadsheetError(absl::string_view text) {
  constexpr const char* kErrors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                     "#NUM!", "#NAME?",  "#NULL!"};
  return std::ranges::any_of(kErrors,
                             [&](const char* error) { return absl::StartsWith(text, error); });
}

// Returns where the first cell ends, or npos if a quote is left open. No quote opens after a letter
// or a digit, so 5" is inches. A doubled quote closes and reopens.
size_t CellEnd(absl::string_view line, char delimiter) {
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') {
      quoted = !quoted && (i == 0 || !absl::ascii_isalnum(line[i - 1]));
    }
    if (!quoted && (line[i] == delimiter || (delimiter == ' ' && line[i] == '\t'))) return i;
  }
  return quoted ? absl::string_view::npos : line.size();
}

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

bool LineReader::Next() {
  while (!rest_.empty()) {
    const auto end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    line_ = rest_.substr(0, end - rest_.begin());
    rest_.remove_prefix(line_.size());
    absl::ConsumePrefix(&rest_, "\r");
    absl::ConsumePrefix(&rest_, "\n");
    ++number_;
    if (Trim(line_).find_first_not_of(" \t,;\"") != absl::string_view::npos) return true;
  }
  return false;
}

bool LineReader::is_comment() const {
  const absl::string_view text = Trim(line_);
  return absl::StartsWith(text, "#") && !StartsWithSpreadsheetError(text);
}

std::vector<absl::string_view> SplitCells(absl::string_view line, char delimiter) {
  std::vector<absl::string_view> cells;
  while (!line.empty()) {
    const size_t end = std::min(CellEnd(line, delimiter), line.size());
    absl::string_view cell = Trim(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
    if (cell.empty() && delimiter == ' ') continue;
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') {
      cell = Trim(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

bool LeavesQuoteOpen(absl::string_view line, char delimiter) {
  while (!line.empty()) {
    const size_t end = CellEnd(line, delimiter);
    if (end == absl::string_view::npos) return true;
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return false;
}

bool IsMissingValue(absl::string_view cell) {
  constexpr const char* kWords[] = {"NA", "N/A", "null", "None", "-", "--", "?"};
  return StartsWithSpreadsheetError(cell) || std::ranges::any_of(kWords, [&](const char* word) {
           return absl::EqualsIgnoreCase(cell, word);
         });
}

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
