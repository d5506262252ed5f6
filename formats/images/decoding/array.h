// Arrays with any number of axes, as the scientific formats hold them, and their frames.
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

// A number for each axis, in the order of storage: the last varies fastest.
using Sides = std::vector<int64_t>;

struct Box {
  Sides start;
  Sides count;
};

struct Array {
  // Which axis is which, unless axes= says.
  enum Convention {
    kFramesFirst,  // Frames, the last of them fastest; then the row and the column.
    kBandsFirst,   // The same, but the frames are also the channels.
    kMatlab,       // The row and the column; then frames, the first of them fastest.
  };

  Sides sides;
  // For each axis that the format's users see, the stored one. Empty if the order is the same.
  std::vector<int> axis_order;
  Convention convention = kFramesFirst;
  bool keeps_single_axes = true;  // Whether axes of length 1 count among the leading ones.
  Sides chunk;    // The box that is unpacked to give any of its values. Empty if there is none.
  Layout values;  // Its frames, shape and leading axes are not used.
  int64_t max_bytes = INT64_MAX;  // The most bytes of values that the file can hold.

  // Gives the values in a box, the last axis fastest, in this machine's byte order.
  std::function<absl::Status(const Box&, std::span<std::byte>)> read;
  // Where a file has the values from an index on, in just that form, for as far as they lie
  // together. It may be null.
  std::function<std::optional<FileRegion>(const Sides& index)> locate;

  // Makes it column-major: users see the axes in the order opposite to their storage.
  void SetColumnMajor();
};

// Fills a span with bytes from an offset in an array's values.
using ReadBytes = std::function<absl::Status(int64_t offset, std::span<std::byte>)>;

// An array whose values lie one after another.
Array FlatArray(Sides sides, StoredType type, bool big_endian, ReadBytes read);
Array ArrayInFile(InputFile file, int64_t offset, Sides sides, StoredType type, bool big_endian);

// A decoder's frames, so that their axes can be taken another way.
Array ArrayOfFrames(std::shared_ptr<Decoder> decoder);

// What this machine can spare for a block of frames.
int64_t MostBlockBytes();

// Applies channel= and axes=, and checks the array against the limits and its room. Where a frame
// is spread over the file, frames are gathered in blocks of about `most_block_bytes` or less.
DecoderOr DecodeArray(Array array, const ImageRequest& request,
                      int64_t most_block_bytes = MostBlockBytes());

// The same for a column-major array under MATLAB's convention.
inline DecoderOr DecodeMatlabArray(Array array, const ImageRequest& request) {
  array.SetColumnMajor();
  array.convention = Array::kMatlab;
  return DecodeArray(std::move(array), request);
}

// The bytes from one value to the next along each axis.
Sides StridesOf(const Sides& sides, int value_bytes);

// Where an index is, in bytes.
int64_t OffsetOf(const Sides& index, const Sides& strides);

absl::Status ComplexError();
absl::Status InexactError();

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_ARRAY_H_
