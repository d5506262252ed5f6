#include "formats/text_cells.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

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

// Where the first cell ends, or npos if a quote is left open. None opens after a letter or a
// digit, so 5" is inches. A doubled quote closes and reopens.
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

}  // namespace reticle::formats
