// Cuts a matrix in text into frames, and refuses one whose first row or column looks like labels.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/image_name.h"
#include "formats/images/text/matrix.h"
#include "formats/text_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Fewer numbers than this are too often evenly spaced by chance.
constexpr int64_t kFewestEvenSteps = 4;

// Views a matrix as a list of lines, which are either its rows or its columns.
struct NumberLines {
  const std::vector<double>& values;
  int64_t count;
  int64_t length;
  int64_t line_step;
  int64_t step;

  double At(int64_t line, int64_t i) const { return values[line * line_step + i * step]; }

  // Whether the line rises or falls evenly from `first` on. Labels are often rounded, so a longer
  // line may stray more.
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

  // Whether the line is even and most others are not. In a picture of a ramp, they all are.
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

// Applies header=yes. Tables that were appended to one file, each under that row, become frames.
absl::Status RemoveHeader(TextMatrix& matrix) {
  if (matrix.has_names) return absl::OkStatus();  // The parser has already skipped the names.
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

// Numeric column names or row labels would pass for pixels. So a first row or column that goes in
// even steps, where most others do not, is refused unless header= or labels= says what it is.
absl::Status CheckHasNoAxes(const TextMatrix& matrix, const ImageRequest& request) {
  const ImageName& name = request.name;
  const char* values = request.is_signal ? "weights" : "pixels";
  const int64_t height = std::ssize(matrix.lines);
  const NumberLines rows{matrix.values, height, matrix.width, matrix.width, 1};
  const NumberLines columns{matrix.values, matrix.width, height, 1, matrix.width};
  if (!name.header && !matrix.begins_as_pixels &&
      (rows.BeginWithAxis() || (request.is_signal && rows.IsCount(0)))) {
    return InvalidLine(matrix.lines[0],
                       "the first row goes in even steps, unlike the rest, and may ",
                       "be the columns' names: ",
                       matrix.has_names ? "delete the line" : "add :header=yes to the file's name",
                       " if so, or add :header=no if it is ", values);
  }
  if (name.labels) return absl::OkStatus();
  if (columns.BeginWithAxis() || columns.IsCount(0)) {
    return Invalid("the first column goes in even steps, unlike the rest, and may be row labels: ",
                   "add :labels=yes to the name if so, or :labels=no if it is ", values);
  }
  if (!columns.IsCount(matrix.width - 1)) return absl::OkStatus();
  return Invalid("the last column counts the rows: delete it, or add :labels=no to the name if it ",
                 "is ", values);
}

// Returns the rows in each block, if blank lines or comments cut the matrix into equal ones.
std::optional<int64_t> RowsPerBlock(const std::vector<int64_t>& lines) {
  if (lines.size() < 4) return std::nullopt;
  // Some files have a blank line after every row.
  const auto starts_block = [&](size_t row) {
    return lines[row] - lines[row - 1] > lines[1] - lines[0];
  };
  size_t height = 2;
  while (height < lines.size() && !starts_block(height)) ++height;
  if (height == lines.size() || lines.size() % height != 0) return std::nullopt;
  for (size_t row = height; row < lines.size(); ++row) {
    if (starts_block(row) != (row % height == 0)) return std::nullopt;
  }
  return height;
}

absl::StatusOr<TextMatrix> ReadMatrix(absl::string_view text, const ImageRequest& request) {
  const std::optional<bool> labels = request.name.labels;
  if (labels.value_or(false)) {
    return ReadLabelledMatrix(text, /*labels_declared=*/true)
        .value_or(Invalid("no line is a label and then numbers, as labels=yes needs"));
  }
  // An image is seldom one column, but a signal often is.
  if (request.is_signal && IsColumnWithDecimalCommas(text)) return ReadPlainMatrix(text, {{'\t'}});
  absl::StatusOr<TextMatrix> plain = ReadPlainMatrix(text);
  if (labels || plain.ok()) return plain;
  return ReadLabelledMatrix(text, /*labels_declared=*/false).value_or(plain.status());
}

absl::StatusOr<Shape> FrameShapeOf(const TextMatrix& matrix, std::optional<Shape> given) {
  const int64_t rows = std::ssize(matrix.lines);
  if (given) {
    // Frames may lie one under another, or one in each row, or all in one column.
    const bool rows_fit =
        matrix.width == given->width || matrix.width == given->pixels() || matrix.width == 1;
    if (rows_fit && std::ssize(matrix.values) % given->pixels() == 0) return *given;
    return Invalid("a matrix of ", rows, " x ", matrix.width, " cannot be cut into frames of ",
                   ToString(*given));
  }
  if (const auto height = RowsPerBlock(matrix.lines); height && matrix.frames == 1) {
    return Invalid("it has ", rows / *height, " equal blocks: add :shape=", *height, "x",
                   matrix.width, " to the name if they are frames, or :shape=", rows, "x",
                   matrix.width, " if they are one image");
  }
  return CheckedShape(rows / matrix.frames, matrix.width);
}

DecoderOr DecodeSignalText(TextMatrix matrix, const ImageRequest& request) {
  const auto bad =
      std::ranges::find_if_not(matrix.values, [](double one) { return std::isfinite(one); });
  if (const int64_t at = bad - matrix.values.begin(); bad != matrix.values.end()) {
    return InvalidLine(matrix.lines[at / matrix.width],
                       matrix.width > 1
                           ? absl::StrCat("weight ", at % matrix.width + 1, " of ", matrix.width)
                           : "the weight",
                       " is ", *bad, ", not a finite number");
  }
  int64_t width = matrix.width;
  if (request.name.shape) {
    RETICLE_ASSIGN_OR_RETURN(const Shape frame, FrameShapeOf(matrix, request.name.shape));
    width = frame.pixels();
  }
  const auto all = std::make_shared<const std::vector<double>>(std::move(matrix.values));
  const auto read = [all](int64_t offset, std::span<std::byte> bytes) {
    std::memcpy(bytes.data(), std::as_bytes(std::span(*all)).data() + offset, bytes.size());
    return absl::OkStatus();
  };
  return DecodeArray(FlatArray({std::ssize(*all) / width, width}, {StoredType::kFloat, 8},
                               /*big_endian=*/false, read),
                     request);
}

}  // namespace

DecoderOr OpenTextMatrix(InputFile&& file, const ImageRequest& request) {
  RETICLE_ASSIGN_OR_RETURN(const std::string text, ReadText(file.path()));
  RETICLE_ASSIGN_OR_RETURN(TextMatrix matrix, ReadMatrix(text, request));
  if (request.name.header.value_or(false)) RETICLE_RETURN_IF_ERROR(RemoveHeader(matrix));
  RETICLE_RETURN_IF_ERROR(CheckHasNoAxes(matrix, request));
  if (request.is_signal) return DecodeSignalText(std::move(matrix), request);
  RETICLE_ASSIGN_OR_RETURN(const Shape shape, FrameShapeOf(matrix, request.name.shape));
  const Layout layout = {.frames = std::ssize(matrix.values) / shape.pixels(),
                         .shape = shape,
                         .type = {StoredType::kFloat, 8},
                         .type_name = "float64"};
  return MakeDecoder(
      layout, [shape, all = std::move(matrix.values)](int64_t frame, std::span<std::byte> values) {
        std::memcpy(values.data(), &all[frame * shape.pixels()], values.size());
        return absl::OkStatus();
      });
}

}  // namespace reticle::formats
