#ifndef RETICLE_FORMATS_TEXT_NUMBERS_H_
#define RETICLE_FORMATS_TEXT_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

// A decimal number with a point or a comma, or nan or inf. Nothing, if float64 cannot reach it.
std::optional<double> ParseNumber(absl::string_view cell);

inline bool IsNumber(absl::string_view cell) { return ParseNumber(cell).has_value(); }

// Whether there is a number, and nothing else but empty cells.
bool IsRowOfNumbers(const std::vector<absl::string_view>& cells);

// Reads the numbers of one file, which must agree on a decimal mark.
//
// In 1,234 or 1.234 the mark may instead separate thousands. It is taken as decimal where it is
// the usual one for the delimiter (a comma beside semicolons, and otherwise a point), or where
// another number in the file, such as 0,5, shows that it is.
class NumberReader {
 public:
  explicit NumberReader(char delimiter) : usual_mark_(delimiter == ';' ? ',' : '.') {}

  // Errors give the cause, and the caller adds the place.
  absl::StatusOr<double> Read(absl::string_view cell, int64_t line);

  // Call after the last number. It is an error, with its line, if the mark could still mean either.
  absl::Status Finish() const;

 private:
  char usual_mark_;
  // The first number that had a mark.
  char mark_ = 0;
  std::string example_;
  int64_t example_line_ = 0;
  bool in_doubt_ = false;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TEXT_NUMBERS_H_
