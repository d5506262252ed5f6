// What each image format provides. OpenImageStack adds the checks and conversions they share.
#ifndef RETICLE_FORMATS_DECODER_H_
#define RETICLE_FORMATS_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "formats/input_file.h"
#include "formats/stored_type.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct Layout {
  int64_t frames = 1;
  Shape shape;
  StoredType type;        // Of the values that Read gives.
  std::string type_name;  // Of the values in the file.
  double full_scale = 1;  // The value that is a transmission of 1.

  int64_t frame_bytes() const { return shape.pixels() * type.bytes; }
};

class Decoder {
 public:
  explicit Decoder(Layout layout) : layout_(std::move(layout)) {}
  virtual ~Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  const Layout& layout() const { return layout_; }

  // Gives a frame that exists, row by row in this machine's byte order. `values` has just its size
  // and is aligned for its type.
  virtual absl::Status Read(int64_t frame, std::span<std::byte> values) = 0;

 private:
  Layout layout_;
};

using DecoderOr = absl::StatusOr<std::unique_ptr<Decoder>>;

// Each refuses a header that promises more than the file can hold.
DecoderOr OpenFits(InputFile file);
DecoderOr OpenNpy(InputFile file);
DecoderOr OpenPgm(InputFile file);
DecoderOr OpenPng(InputFile file);
DecoderOr OpenTextMatrix(InputFile file);
DecoderOr OpenTiff(InputFile file);

// The shape that a header states, if an image can have it.
absl::StatusOr<Shape> CheckedShape(int64_t height, int64_t width);

// Refuses `bytes` of pixels that the file could not hold even if each of its bytes unpacked to
// `best_ratio` of them.
absl::Status CheckCompression(const InputFile& file, int64_t bytes, int64_t best_ratio);

inline constexpr int64_t kBestDeflateRatio = 1032;

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_DECODER_H_
