#include "formats/images/text/axes.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "formats/errors.h"

namespace reticle::formats {
namespace {

// Fewer numbers than this are too often evenly spaced by chance.
constexpr int64_t kFewestEvenSteps = 4;

// A matrix as its rows, or as its columns.
struct NumberLines {
  const std::vector<double>& values;
  int64_t count;
  int64_t length;
  int64_t line_step;
  int64_t step;

  double At(int64_t line, int64_t i) const { return values[line * line_step + i * step]; }

  // Whether the line rises or falls evenly from `first` on. Labels are often rounded, so the longer
  // it is, the more it may stray.
  bool IsEven(int64_t line, int64_t first) const {
    const int64_t steps = length - 1 - first;
    const double start = At(line, first);
    const double each = (At(line, length - 1) - start) / static_cast<double>(steps);
    const double slack = 0.01 * static_cast<double>(std::clamp<int64_t>(steps - 2, 0, 5));
    for (int64_t i = 1; i < steps; ++i) {
      const double stray = At(line, first + i) - (start + each * static_cast<double>(i));
      if (!(std::abs(stray) <= slack * std::abs(each))) return false;
    }
    return std::isnormal(each);
  }

  // In a ramp, the others are even too.
  bool IsEvenAlone(int64_t line, int64_t first = 0) const {
    if (count < 2 || !IsEven(line, first)) return false;
    int64_t others = -1;
    for (int64_t i = 0; i < count; ++i) others += IsEven(i, first) ? 1 : 0;
    return 2 * others < count - 1;
  }

  // If there are both names and labels, the corner belongs to neither.
  bool BeginWithAxis() const {
    return length >= kFewestEvenSteps && IsEvenAlone(0, length > kFewestEvenSteps ? 1 : 0);
  }

  // Whether the line alone goes 0, 1, 2 or 1, 2, 3, and so on.
  bool IsCount(int64_t line) const {
    if (length < 3 || (At(line, 0) != 0 && At(line, 0) != 1)) return false;
    return At(line, length - 1) == At(line, 0) + static_cast<double>(length - 1) &&
           IsEvenAlone(line);
  }
};

}  // namespace

absl::Status RemoveHeader(TextMatrix& matrix) {
  if (matrix.has_names) return absl::OkStatus();  // They have been passed over.
  const int64_t rows = std::ssize(matrix.lines);
  if (rows < 2 || matrix.frames > 1)
    return Invalid("header=yes finds no row of names above pixels");
  const auto row = [&](int64_t i) { return matrix.values.begin() + i * matrix.width; };
  std::vector<int64_t> repeats;
  for (int64_t i = 1; i < rows; ++i) {
    if (std::equal(row(0), row(1), row(i))) repeats.push_back(i);
  }
  int64_t period = repeats.empty() ? rows : repeats.front();
  if (period == 1 || (std::ssize(repeats) + 1) * period != rows ||
      std::ranges::any_of(repeats, [&](int64_t i) { return i % period != 0; })) {
    period = rows;
  }
  TextMatrix rest = {.width = matrix.width, .frames = rows / period};
  for (int64_t i = 0; i < rows; ++i) {
    if (i % period == 0) continue;
    rest.values.insert(rest.values.end(), row(i), row(i + 1));
    rest.lines.push_back(matrix.lines[i]);
  }
  matrix = std::move(rest);
  return absl::OkStatus();
}

absl::Status CheckHasNoAxes(const TextMatrix& matrix, const ImageName& name) {
  const int64_t height = std::ssize(matrix.lines);
  const NumberLines rows{matrix.values, height, matrix.width, matrix.width, 1};
  const NumberLines columns{matrix.values, matrix.width, height, 1, matrix.width};
  if (!name.header && !matrix.begins_as_pixels && rows.BeginWithAxis()) {
    return InvalidLine(matrix.lines[0],
                       "the first row goes in even steps, unlike the rest, and may ",
                       "be the columns' names: ",
                       matrix.has_names ? "delete the line" : "add :header=yes to the file's name",
                       " if so, or add :header=no if it is pixels");
  }
  if (name.labels) return absl::OkStatus();
  if (columns.BeginWithAxis() || columns.IsCount(0)) {
    return Invalid("the first column goes in even steps, unlike the rest, and may be row labels: ",
                   "add :labels=yes to the name if so, or :labels=no if it is pixels");
  }
  if (!columns.IsCount(matrix.width - 1)) return absl::OkStatus();
  return Invalid("the last column counts the rows: delete it, or add :labels=no to the name if it ",
                 "is pixels");
}

}  // namespace reticle::formats
