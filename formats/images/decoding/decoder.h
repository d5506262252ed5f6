// Declares what each image format implements. OpenImageFile adds the shared checks and conversions.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_DECODER_H_
#define RETICLE_FORMATS_IMAGES_DECODING_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/images/image_name.h"
#include "formats/input_file.h"
#include "formats/stored_type.h"
#include "formats/warnings.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct Layout {
  int64_t frames = 1;
  Shape shape;
  StoredType type;        // The type of the values that Read gives.
  std::string type_name;  // The name of the type that the file stores.
  // In a picture of unsigned integers, this value is a transmission of 1.
  std::optional<double> white;
  std::vector<int64_t> leading_axes;     // May be empty if the frames lie along one axis.
  bool first_axis_fastest = false;       // See StackInfo.
  std::vector<std::string> other_files;  // The files that are read besides the one named.
  bool is_sparse = false;                // Whether the decoder has ReadNonzero.

  int64_t frame_bytes() const { return shape.pixels() * type.bytes; }
};

class Decoder {
 public:
  explicit Decoder(Layout layout) : layout_(std::move(layout)) {}
  virtual ~Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  const Layout& layout() const { return layout_; }

  // Reads a frame, which must exist, row by row in this machine's byte order. `values` has exactly
  // the frame's size, and is aligned for its type.
  virtual absl::Status Read(int64_t frame, std::span<std::byte> values) = 0;

  // Reads as many successive frames as `values` holds.
  virtual absl::Status ReadFrames(int64_t first, std::span<std::byte> values);

  // Gives every stored value that is not 0, in reading order. `pixel` counts within the frame.
  using TakeNonzero = absl::FunctionRef<void(int64_t frame, int64_t pixel, double value)>;
  virtual absl::Status ReadNonzero(TakeNonzero /*take*/) {
    return absl::InternalError("the array is not sparse");
  }

  // Implements ImageStack::Locate, for the values that Read gives.
  virtual std::optional<FileRegion> Locate(int64_t /*frame*/) { return std::nullopt; }

 private:
  Layout layout_;
};

// Makes a decoder whose Read calls `read(frame, values)`.
template <typename ReadFrame>
std::unique_ptr<Decoder> MakeDecoder(const Layout& layout, ReadFrame read) {
  struct Adapter final : Decoder {
    Adapter(const Layout& of, ReadFrame with) : Decoder(of), read(std::move(with)) {}
    absl::Status Read(int64_t frame, std::span<std::byte> values) override {
      return read(frame, values);
    }
    ReadFrame read;
  };
  return std::make_unique<Adapter>(layout, std::move(read));
}

using DecoderOr = absl::StatusOr<std::unique_ptr<Decoder>>;

// Reports a warning, whose text gives the cause and the remedy.
using Warn = std::function<void(WarningKind, const std::string&)>;

struct ImageRequest {
  ImageName name;
  bool is_mask = false;
  bool is_signal = false;  // See ImageRole.
  Warn warn;
  std::optional<Shape> scene = {};  // See OpenOptions.
};

// Each of these functions refuses a header that promises more than the file can hold.
DecoderOr OpenBmp(InputFile&& file, const ImageRequest& request);
DecoderOr OpenEnvi(InputFile&& file, const ImageRequest& request);
DecoderOr OpenJpeg(InputFile&& file, const ImageRequest& request);
DecoderOr OpenMrc(InputFile&& file, const ImageRequest& request);
DecoderOr OpenNpy(InputFile&& file, const ImageRequest& request);
DecoderOr OpenPgm(InputFile&& file, const ImageRequest& request);
DecoderOr OpenPng(InputFile&& file, const ImageRequest& request);
DecoderOr OpenRaw(InputFile&& file, const ImageRequest& request);
DecoderOr OpenTextMatrix(InputFile&& file, const ImageRequest& request);
DecoderOr OpenTiff(InputFile&& file, const ImageRequest& request);

// Returns the shape that a header states, if an image can have it.
absl::StatusOr<Shape> CheckedShape(int64_t height, int64_t width);

absl::Status CheckHasChannel(int64_t index, int64_t channels);

// Returns `first` times all the factors, none of which may be negative, capped at INT64_MAX.
int64_t CappedProduct(std::span<const int64_t> factors, int64_t first = 1);
inline int64_t CappedProduct(int64_t a, int64_t b) { return CappedProduct({&a, 1}, b); }

// Refuses `bytes` of pixels that the file could not hold even if each of its bytes unpacked to
// `best_ratio` of them.
absl::Status CheckCompression(const InputFile& file, int64_t bytes, int64_t best_ratio);

inline constexpr int64_t kBestDeflateRatio = 1032;
// This is about the compression ratio of a blank image in Zstandard or CCITT Group 4.
inline constexpr int64_t kBestRatio = 65536;

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_DECODER_H_
