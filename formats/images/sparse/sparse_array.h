// Describes an array that is stored as a list of entries, and is 0 everywhere else.
#ifndef RETICLE_FORMATS_IMAGES_SPARSE_SPARSE_ARRAY_H_
#define RETICLE_FORMATS_IMAGES_SPARSE_SPARSE_ARRAY_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/sparse/number_list.h"

namespace reticle::formats {

// Receives a sparse array's entries, in any order. Those at one index add up.
class EntryVisitor {
 public:
  virtual ~EntryVisitor() = default;

  // `index` has a number for each axis, and is refused if it lies outside the array.
  virtual absl::Status Take(std::span<const int64_t> index, double value) = 0;

  // Returns what a message calls one place along an axis, such as "mask 3" or "row 3".
  virtual std::string Name(int axis, int64_t at) const = 0;
};

struct SparseArray {
  std::vector<int64_t> sides;  // In the order that the format's users see. There are two or more.
  bool is_bool = false;
  std::string type_name;
  // How the file's author would have flattened an image, or nullopt if that cannot be told.
  std::optional<FlatOrder> usual_order;
  // Reads the entries. It is called only once they are needed.
  std::function<absl::Status(EntryVisitor&)> visit;
};

// Finds the images in the array, as docs/files.md describes. The decoder's memory follows the
// number of entries that are not 0.
DecoderOr DecodeSparseArray(SparseArray array, const ImageRequest& request);

// Steps through a matrix that is stored line by line. Line i has the entries from starts[i] up to
// starts[i + 1], of `entries` in all. `name` says what a message calls a line.
absl::Status ForEachInLines(NumberList& starts, int64_t lines, int64_t entries,
                            absl::FunctionRef<std::string(int64_t line)> name,
                            absl::FunctionRef<absl::Status(int64_t line, int64_t entry)> take);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_SPARSE_SPARSE_ARRAY_H_
