#include "formats/images/sparse/scipy.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "formats/errors.h"
#include "formats/images/sparse/sparse_array.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr char kSparseArrayName[] = "matrix";
constexpr int64_t kMostSparseAxes = 64;  // NumPy has the same limit.
constexpr int64_t kAnyLength = -1;

// One of the arrays of numbers that make up the sparse one.
struct NpzPart {
  NpyHeader header;
  NumberList numbers;

  int64_t side(size_t axis) const { return header.shape[axis]; }

  // Returns where an index is in `numbers`.
  int64_t PlaceOf(std::initializer_list<int64_t> index) const {
    int64_t place = 0;
    for (size_t i = 0; i < index.size(); ++i) {
      const size_t axis = header.fortran_order ? index.size() - 1 - i : i;
      place = place * side(axis) + index.begin()[axis];
    }
    return place;
  }
};

// The part must have the given sides, of which any may be kAnyLength.
absl::StatusOr<NpzPart> OpenPart(const OpenNpzMember& open, const std::string& name,
                                 const Sides& sides) {
  absl::StatusOr<NpzMember> member = open(name);
  if (absl::IsNotFound(member.status())) return Invalid("the file is damaged: it has no ", name);
  RETICLE_RETURN_IF_ERROR(Within(name, member.ok() ? member->header.type_error : member.status()));
  const NpyHeader& header = member->header;
  const auto fits = [](int64_t side, int64_t wanted) {
    return wanted == kAnyLength || side == wanted;
  };
  if (!std::ranges::equal(header.shape, sides, fits)) {
    return Invalid("the file is damaged: ", name, " has the shape (",
                   absl::StrJoin(header.shape, ", "), "), which does not fit the other arrays");
  }
  if (CappedProduct(header.shape, header.type.bytes) > member->max_bytes) {
    return Invalid("the file is truncated or damaged: ", name, " has no room for the ",
                   CappedProduct(header.shape), " numbers that its header promises");
  }
  const auto read = [header, read = member->read](int64_t first, std::span<double> numbers) {
    std::vector<std::byte> stored(numbers.size() * header.type.bytes);
    RETICLE_RETURN_IF_ERROR(read(first * header.type.bytes, stored));
    if (header.big_endian) SwapBytes(stored, header.type.bytes);
    const StoredFrame row = {stored.data(), header.type, {1, static_cast<int32_t>(numbers.size())}};
    return ConvertToScene(row, PixelType::kFloat64, std::as_writable_bytes(numbers)).ok()
               ? absl::OkStatus()
               : Invalid("float64 cannot hold every number exactly");
  };
  NpzPart part = {header, {name, CappedProduct(header.shape), read}};
  if (header.fortran_order) part.numbers.KeepAll();
  return part;
}

// CSR's lines lie along axis 0, and CSC's along axis 1.
absl::Status VisitCompressed(const OpenNpzMember& open, const Sides& sides, int axis,
                             EntryVisitor& visitor) {
  RETICLE_ASSIGN_OR_RETURN(NpzPart data, OpenPart(open, "data", {kAnyLength}));
  RETICLE_ASSIGN_OR_RETURN(NpzPart indices, OpenPart(open, "indices", {data.side(0)}));
  RETICLE_ASSIGN_OR_RETURN(NpzPart starts, OpenPart(open, "indptr", {kAnyLength}));
  const auto take = [&](int64_t line, int64_t entry) {
    std::array index = {line, line};
    RETICLE_ASSIGN_OR_RETURN(index[1 - axis], indices.numbers.Index(entry));
    RETICLE_ASSIGN_OR_RETURN(const double value, data.numbers.Value(entry));
    return visitor.Take(index, value);
  };
  const auto name = [&](int64_t line) { return visitor.Name(axis, line); };
  return ForEachInLines(starts.numbers, sides[axis], data.side(0), name, take);
}

// BSR is CSR with a dense block for each entry.
absl::Status VisitBlocks(const OpenNpzMember& open, const Sides& sides, EntryVisitor& visitor) {
  RETICLE_ASSIGN_OR_RETURN(NpzPart data, OpenPart(open, "data", Sides(3, kAnyLength)));
  RETICLE_ASSIGN_OR_RETURN(NpzPart indices, OpenPart(open, "indices", {data.side(0)}));
  RETICLE_ASSIGN_OR_RETURN(NpzPart starts, OpenPart(open, "indptr", {kAnyLength}));
  const int64_t height = data.side(1);
  const int64_t width = data.side(2);
  if (height == 0 || width == 0 || sides[0] % height != 0 || sides[1] % width != 0) {
    return Invalid("the file is damaged: blocks of ", height, " x ", width, " do not tile it");
  }
  const auto take = [&](int64_t line, int64_t block) {
    RETICLE_ASSIGN_OR_RETURN(const int64_t across, indices.numbers.Index(block));
    // A block that is far outside is brought nearer, so that its columns do not overflow.
    const int64_t left = std::clamp<int64_t>(across, -1, sides[1] / width) * width;
    for (int64_t i = 0; i < height * width; ++i) {
      RETICLE_ASSIGN_OR_RETURN(const double value,
                               data.numbers.Value(data.PlaceOf({block, i / width, i % width})));
      RETICLE_RETURN_IF_ERROR(
          visitor.Take(std::array{line * height + i / width, left + i % width}, value));
    }
    return absl::OkStatus();
  };
  const auto name = [&](int64_t line) { return visitor.Name(0, line * height); };
  return ForEachInLines(starts.numbers, sides[0] / height, data.side(0), name, take);
}

// A diagonal has a value for each column. Those that lie outside the matrix are only padding.
absl::Status VisitDiagonals(const OpenNpzMember& open, const Sides& sides, EntryVisitor& visitor) {
  RETICLE_ASSIGN_OR_RETURN(NpzPart data, OpenPart(open, "data", Sides(2, kAnyLength)));
  RETICLE_ASSIGN_OR_RETURN(NpzPart offsets, OpenPart(open, "offsets", {data.side(0)}));
  for (int64_t diagonal = 0; diagonal < data.side(0); ++diagonal) {
    RETICLE_ASSIGN_OR_RETURN(const int64_t offset, offsets.numbers.Index(diagonal));
    const int64_t end = std::min({data.side(1), sides[1], sides[0] + offset});
    for (int64_t column = std::max<int64_t>(offset, 0); column < end; ++column) {
      RETICLE_ASSIGN_OR_RETURN(const double value,
                               data.numbers.Value(data.PlaceOf({diagonal, column})));
      RETICLE_RETURN_IF_ERROR(visitor.Take(std::array{column - offset, column}, value));
    }
  }
  return absl::OkStatus();
}

// COO has either a row and a col, or coords with a row for each of the `stored_axes`.
absl::Status VisitCoordinates(const OpenNpzMember& open, int64_t stored_axes,
                              EntryVisitor& visitor) {
  RETICLE_ASSIGN_OR_RETURN(NpzPart data, OpenPart(open, "data", {kAnyLength}));
  const int64_t entries = data.side(0);
  const bool has_coords = stored_axes != 2 || !absl::IsNotFound(open("coords").status());
  std::vector<NpzPart> parts;
  for (const char* name : has_coords ? std::vector{"coords"} : std::vector{"row", "col"}) {
    RETICLE_ASSIGN_OR_RETURN(
        NpzPart part,
        OpenPart(open, name, has_coords ? Sides{stored_axes, entries} : Sides{entries}));
    if (has_coords) part.numbers.KeepAll();
    parts.push_back(std::move(part));
  }
  Sides index(std::max<int64_t>(stored_axes, 2));
  const std::span stored = std::span(index).last(stored_axes);
  for (int64_t entry = 0; entry < entries; ++entry) {
    for (int64_t axis = 0; axis < stored_axes; ++axis) {
      RETICLE_ASSIGN_OR_RETURN(stored[axis],
                               has_coords ? parts[0].numbers.Index(parts[0].PlaceOf({axis, entry}))
                                          : parts[axis].numbers.Index(entry));
    }
    RETICLE_ASSIGN_OR_RETURN(const double value, data.numbers.Value(entry));
    RETICLE_RETURN_IF_ERROR(visitor.Take(index, value));
  }
  return absl::OkStatus();
}

// Returns a name such as "csr". It is stored as bytes or as UTF-32, and older COO files have none.
absl::StatusOr<std::string> ReadSparseFormat(const OpenNpzMember& open) {
  constexpr int64_t kLongestName = 32;
  const absl::StatusOr<NpzMember> member = open("format");
  if (absl::IsNotFound(member.status())) return open("indptr").ok() ? "gcxs" : "coo";
  RETICLE_RETURN_IF_ERROR(Within("format", member.status()));
  std::string name(std::clamp<int64_t>(member->max_bytes, 0, kLongestName), '\0');
  RETICLE_RETURN_IF_ERROR(member->read(0, std::as_writable_bytes(std::span(name))));
  std::erase(name, '\0');
  return name;
}

absl::StatusOr<Sides> ReadSparseSides(const OpenNpzMember& open) {
  RETICLE_ASSIGN_OR_RETURN(NpzPart shape, OpenPart(open, "shape", {kAnyLength}));
  if (shape.side(0) < 1 || shape.side(0) > kMostSparseAxes) {
    return Invalid("the file is damaged: its shape has ", shape.side(0), " axes");
  }
  Sides sides(shape.side(0));
  for (int64_t axis = 0; axis < shape.side(0); ++axis) {
    RETICLE_ASSIGN_OR_RETURN(sides[axis], shape.numbers.Index(axis));
    if (sides[axis] < 0) return Invalid("the file is damaged: its shape holds ", sides[axis]);
  }
  return sides;
}

absl::Status CheckFillIsZero(const OpenNpzMember& open) {
  if (absl::IsNotFound(open("fill_value").status())) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(NpzPart fill, OpenPart(open, "fill_value", {}));
  RETICLE_ASSIGN_OR_RETURN(const double value, fill.numbers.Value(0));
  if (value == 0) return absl::OkStatus();
  return Invalid("the sparse array's fill_value is ", value, ", not 0: save it dense");
}

class SparseNpz final : public Container {
 public:
  explicit SparseNpz(SparseArray array) : array_(std::move(array)) {}

  absl::StatusOr<std::vector<ArrayEntry>> List() override {
    return std::vector<ArrayEntry>{
        {kSparseArrayName, array_.sides, "sparse " + array_.type_name, /*is_image=*/true}};
  }

  DecoderOr Open(const std::string& name, const ImageRequest& request) override {
    if (name != kSparseArrayName) return absl::NotFoundError(name);
    return DecodeSparseArray(array_, request);
  }

 private:
  const SparseArray array_;
};

}  // namespace

ContainerOr OpenSparseNpz(const OpenNpzMember& open) {
  RETICLE_ASSIGN_OR_RETURN(const std::string format, ReadSparseFormat(open));
  RETICLE_ASSIGN_OR_RETURN(Sides sides, ReadSparseSides(open));
  RETICLE_ASSIGN_OR_RETURN(const NpzMember data, Within("data", open("data")));
  RETICLE_RETURN_IF_ERROR(data.header.type_error);
  RETICLE_RETURN_IF_ERROR(CheckFillIsZero(open));
  const int64_t stored_axes = std::ssize(sides);
  if (stored_axes == 1) sides.insert(sides.begin(), 1);  // A vector is one row.

  SparseArray array = {.sides = sides,
                       .is_bool = data.header.type.kind == StoredType::kBool,
                       .type_name = data.header.type_name,
                       .usual_order = FlatOrder::kByRow};
  if (format == "coo") {
    array.visit = std::bind_front(VisitCoordinates, open, stored_axes);
  } else if (format == "csr" || format == "csc") {
    array.visit = std::bind_front(VisitCompressed, open, sides, format == "csr" ? 0 : 1);
  } else if (format == "bsr" || format == "dia") {
    array.visit = std::bind_front(format == "bsr" ? VisitBlocks : VisitDiagonals, open, sides);
  } else {
    return Invalid("the sparse format ", Excerpt(format),
                   " is not read: save the array's .tocoo()");
  }
  if (format != "coo" && stored_axes > 2) {
    return Invalid("the file is damaged: a ", format, " matrix cannot have ", stored_axes, " axes");
  }
  return std::make_unique<SparseNpz>(std::move(array));
}

}  // namespace reticle::formats
