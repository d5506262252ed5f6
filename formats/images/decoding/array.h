// Describes arrays with any number of axes, and cuts them into frames.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_ARRAY_H_
#define RETICLE_FORMATS_IMAGES_DECODING_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/decoder.h"

namespace reticle::formats {

// A length or an index for each axis, in the order of storage: the last axis varies fastest.
using Sides = std::vector<int64_t>;

struct Box {
  Sides start;
  Sides count;
};

struct Array {
  // Which axes are the frames, the row and the column, if axes= is not given.
  enum Convention {
    kFramesFirst,  // Frames, the last of them fastest; then the row and the column.
    kBandsFirst,   // As kFramesFirst, but channel= chooses among the frames.
    kMatlab,       // The row and the column; then frames, the first of them fastest.
  };

  Sides sides;
  // Gives the stored axis for each axis that the format's users see. Empty means the same order.
  std::vector<int> axis_order;
  Convention convention = kFramesFirst;
  bool keeps_single_axes = true;  // Whether axes of length 1 count among the leading axes.
  Sides chunk;  // The shape of the blocks that are decompressed whole, or empty if there are none.
  Layout values;  // Describes the values. Its frames, shape and leading axes are not used.
  int64_t max_bytes = INT64_MAX;  // The most bytes of values that the file can hold.

  // Reads the values in a box, the last axis fastest, in this machine's byte order.
  std::function<absl::Status(const Box&, std::span<std::byte>)> read;
  // Finds the contiguous bytes of a file that hold the values from an index on, in the form that
  // `read` gives. This function may be null.
  std::function<std::optional<FileRegion>(const Sides& index)> locate;

  // Marks the array as one whose users see the axes in the order opposite to their storage.
  void SetColumnMajor();
};

// Fills a span with bytes from an offset in an array's values.
using ReadBytes = std::function<absl::Status(int64_t offset, std::span<std::byte>)>;

// Makes an array whose values lie one after another.
Array FlatArray(Sides sides, StoredType type, bool big_endian, ReadBytes read);
Array ArrayInFile(InputFile file, int64_t offset, Sides sides, StoredType type, bool big_endian);

// Views a decoder's frames as an array, so that axes= can assign its axes another way.
Array ArrayOfFrames(std::shared_ptr<Decoder> decoder);

// Returns how much memory this machine can spare for a block of frames.
int64_t MostBlockBytes();

// Applies channel= and axes=, and checks the array against the limits and its max_bytes. Where a
// frame is spread over the file, frames are gathered in blocks of about `most_block_bytes` or less.
DecoderOr DecodeArray(Array array, const ImageRequest& request,
                      int64_t most_block_bytes = MostBlockBytes());

// Calls DecodeArray for a column-major array under MATLAB's convention.
inline DecoderOr DecodeMatlabArray(Array array, const ImageRequest& request) {
  array.SetColumnMajor();
  array.convention = Array::kMatlab;
  return DecodeArray(std::move(array), request);
}

// Returns the bytes from one value to the next along each axis.
Sides StridesOf(const Sides& sides, int value_bytes);

// Returns the offset of an index, in the unit of the strides.
int64_t OffsetOf(const Sides& index, const Sides& strides);

absl::Status ComplexError();
absl::Status InexactError();

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_ARRAY_H_
