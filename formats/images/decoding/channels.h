// Reduces the channels of a picture's pixels to one value for each pixel.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_CHANNELS_H_
#define RETICLE_FORMATS_IMAGES_DECODING_CHANNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/decoder.h"

namespace reticle::formats {

// The channels that each pixel of a picture has.
struct Channels {
  int colours = 1;  // The colour channels come first, and are equal in a grey picture.
  int count = 1;
  std::optional<int> alpha;

  static Channels Of(int colours, bool has_alpha) {
    return {colours, colours + (has_alpha ? 1 : 0),
            has_alpha ? std::optional(colours) : std::nullopt};
  }
};

// Returns how many frames each picture gives: one, or with channel=all one for each channel.
absl::StatusOr<int> FramesPerPicture(const Channels& channels,
                                     const std::optional<ChannelChoice>& choice);

// Evenly spaced pixels in one row. `first` is an index into the whole frame.
struct PixelRun {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

// Fills one frame with the chosen channel, or with the grey that the colours agree on.
class FrameFiller {
 public:
  // FramesPerPicture must have accepted `choice`, and `frame` must be less than what it returned.
  FrameFiller(const Channels& channels, const std::optional<ChannelChoice>& choice, int frame,
              int value_bytes, std::span<std::byte> values);

  bool Needs(int channel) const;

  // Takes one channel of some pixels, `stride` bytes apart. Channel 0 must be put first.
  absl::Status Put(int channel, const std::byte* samples, int64_t stride, PixelRun run);

  // Takes pixels whose channels are interleaved.
  absl::Status PutPixels(const std::byte* pixels, PixelRun run);

  // Call this after the last pixel. It refuses a picture of one grey on a transparent ground,
  // unless grey and alpha are equal. The grey of a transparent pixel is arbitrary, and is ignored.
  absl::Status CheckIsNotInAlpha() const;

 private:
  template <typename T>
  absl::Status PutAs(int channel, const std::byte* samples, int64_t stride, PixelRun run);

  const Channels channels_;
  const int value_bytes_;
  const std::span<std::byte> values_;
  std::optional<int> chosen_;
  std::optional<uint64_t> first_alpha_;
  std::optional<uint64_t> first_visible_grey_;
  bool alpha_varies_ = false;
  bool visible_grey_varies_ = false;
  bool grey_is_alpha_ = true;
};

// Colours that pixels refer to by index.
class Palette {
 public:
  using Colour = std::array<uint16_t, 4>;  // Red, green, blue and alpha.

  Palette(std::vector<Colour> colours, bool has_alpha, int value_bytes);

  // The channels have only one colour if every entry of the palette is grey.
  const Channels& channels() const { return channels_; }

  // Returns the pixels for FrameFiller::PutPixels. They last until the next call.
  absl::StatusOr<const std::byte*> LookUp(std::span<const uint16_t> indices);

 private:
  std::vector<Colour> colours_;  // Alpha is moved to just after the colours that are used.
  Channels channels_;
  int value_bytes_;
  std::vector<std::byte> pixels_;
};

// Returns sample `index` of a row, where samples of up to 32 bits are packed high bit first.
uint64_t PackedSample(const std::byte* row, int64_t index, int bits);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_CHANNELS_H_
