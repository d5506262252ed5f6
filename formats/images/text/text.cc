// From a matrix in text to frames.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/text/axes.h"
#include "formats/images/text/matrix.h"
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
  if (labels || plain.ok()) return plain;
  return ReadLabelledMatrix(text, /*is_certain=*/false).value_or(plain.status());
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
  if (request.name.header.value_or(false)) RETICLE_RETURN_IF_ERROR(RemoveHeader(matrix));
  RETICLE_RETURN_IF_ERROR(CheckHasNoAxes(matrix, request.name));
  if (const std::optional<Shape> shape = request.name.shape) {
    RETICLE_RETURN_IF_ERROR(CheckCut(matrix, *shape));
    return std::make_unique<TextDecoder>(*shape, std::move(matrix.values));
  }
  const int64_t rows = std::ssize(matrix.lines);
  if (const auto height = RowsPerBlock(matrix.lines); height && matrix.frames == 1) {
    return Invalid("it has ", rows / *height, " equal blocks: add :shape=", *height, "x",
                   matrix.width, " to the name if they are frames, or :shape=", rows, "x",
                   matrix.width, " if they are one image");
  }
  RETICLE_ASSIGN_OR_RETURN(const Shape shape, CheckedShape(rows / matrix.frames, matrix.width));
  return std::make_unique<TextDecoder>(shape, std::move(matrix.values));
}

}  // namespace reticle::formats
