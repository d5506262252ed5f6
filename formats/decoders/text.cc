// From a matrix in text to frames.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "formats/decoders/decoder.h"
#include "formats/decoders/text_matrix.h"
#include "formats/errors.h"
#include "formats/text_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class TextDecoder final : public Decoder {
 public:
  TextDecoder(Shape shape, std::vector<double> values)
      : Decoder({.frames = std::ssize(values) / shape.pixels(),
                 .shape = shape,
                 .type = {StoredType::kFloat, 8},
                 .type_name = "float64"}),
        values_(std::move(values)) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    std::memcpy(values.data(), &values_[frame * layout().shape.pixels()], values.size());
    return absl::OkStatus();
  }

 private:
  std::vector<double> values_;
};

// Whether a column goes up by one from each row to the next.
bool RisesByOnes(const TextMatrix& matrix, int64_t column) {
  for (size_t i = column + matrix.width; i < matrix.values.size(); i += matrix.width) {
    if (matrix.values[i] != matrix.values[i - matrix.width] + 1) return false;
  }
  return true;
}

// In a ramp its neighbour would rise too.
bool HasRowNumbers(const TextMatrix& matrix, int64_t column) {
  return matrix.width > 1 && matrix.lines.size() > 2 &&
         (matrix.values[column] == 0 || matrix.values[column] == 1) &&
         RisesByOnes(matrix, column) && !RisesByOnes(matrix, column == 0 ? 1 : column - 1);
}

// The rows in each block, if blank lines or comments cut the matrix into equal ones.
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

absl::StatusOr<TextMatrix> ReadMatrix(absl::string_view text, const Request& request) {
  const std::optional<bool> labels = request.name.labels;
  if (labels.value_or(false)) {
    return ReadLabelledMatrix(text, /*is_certain=*/true)
        .value_or(Invalid("no line is a label and then numbers, as labels=yes needs"));
  }
  absl::StatusOr<TextMatrix> plain = ReadPlainMatrix(text);
  if (labels) return plain;
  if (!plain.ok()) return ReadLabelledMatrix(text, /*is_certain=*/false).value_or(plain.status());
  if (HasRowNumbers(*plain, 0)) {
    request.warn(Ambiguity::kRowNumbers,
                 "the first column counts the rows, and is read as pixels; add :labels=yes to the "
                 "name to leave it out, or :labels=no to keep it");
  } else if (HasRowNumbers(*plain, plain->width - 1)) {
    request.warn(Ambiguity::kRowNumbers,
                 "the last column counts the rows, and is read as pixels; delete it, or add "
                 ":labels=no to the name to keep it");
  }
  return plain;
}

// Frames may lie one under another, or one in each row, or all in one column.
absl::Status CheckCut(const TextMatrix& matrix, Shape shape) {
  const bool rows_fit =
      matrix.width == shape.width || matrix.width == shape.pixels() || matrix.width == 1;
  if (rows_fit && std::ssize(matrix.values) % shape.pixels() == 0) return absl::OkStatus();
  return Invalid("a matrix of ", matrix.lines.size(), " x ", matrix.width,
                 " cannot be cut into frames of ", ToString(shape));
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): every format opens the same way.
DecoderOr OpenTextMatrix(InputFile file, const Request& request) {
  RETICLE_ASSIGN_OR_RETURN(const std::string text, ReadText(file.path()));
  RETICLE_ASSIGN_OR_RETURN(TextMatrix matrix, ReadMatrix(text, request));
  if (const std::optional<Shape> shape = request.name.shape) {
    RETICLE_RETURN_IF_ERROR(CheckCut(matrix, *shape));
    return std::make_unique<TextDecoder>(*shape, std::move(matrix.values));
  }
  const int64_t rows = std::ssize(matrix.lines);
  if (const auto height = RowsPerBlock(matrix.lines); height && matrix.frames == 1) {
    request.warn(
        Ambiguity::kBlocksOfText,
        absl::StrCat("its ", rows / *height, " equal blocks are read as one image; if ",
                     "they are frames, add :shape=", *height, "x", matrix.width, " to the name"));
  }
  RETICLE_ASSIGN_OR_RETURN(const Shape shape, CheckedShape(rows / matrix.frames, matrix.width));
  return std::make_unique<TextDecoder>(shape, std::move(matrix.values));
}

}  // namespace reticle::formats
