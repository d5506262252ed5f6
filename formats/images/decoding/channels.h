// From the channels of a picture's pixels to one value for each.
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

// What a pixel has.
struct Channels {
  int colours = 1;  // These come first, and in a grey picture they agree.
  int count = 1;
  std::optional<int> alpha;

  static Channels Of(int colours, bool has_alpha) {
    return {colours, colours + (has_alpha ? 1 : 0),
            has_alpha ? std::optional(colours) : std::nullopt};
  }
};

// How many frames each picture gives: one, or with channel=all one for each channel.
absl::StatusOr<int> FramesPerPicture(const Channels& channels,
                                     const std::optional<ChannelChoice>& choice);

// Pixels in a row of a frame, by their places in the whole frame.
struct PixelRun {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

// Fills one frame with the chosen channel, or with the grey that the colours agree on.
class FrameFiller {
 public:
  // `choice` has passed FramesPerPicture, and `frame` is one of those.
  FrameFiller(const Channels& channels, const std::optional<ChannelChoice>& choice, int frame,
              int value_bytes, std::span<std::byte> values);

  bool Needs(int channel) const;

  // Takes one channel of some pixels, `stride` bytes apart. Their channel 0 must come first.
  absl::Status Put(int channel, const std::byte* samples, int64_t stride, PixelRun run);

  // Takes pixels whose channels lie together.
  absl::Status PutPixels(const std::byte* pixels, PixelRun run);

  // Call it at the end. It refuses a picture of one grey on a clear ground, unless its grey and its
  // alpha agree. The grey of a clear pixel is whatever its program left there.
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

  // One colour, if all in the palette are grey.
  const Channels& channels() const { return channels_; }

  // Gives the pixels, for FrameFiller::PutPixels. They last until the next call.
  absl::StatusOr<const std::byte*> LookUp(std::span<const uint16_t> indices);

 private:
  std::vector<Colour> colours_;  // With alpha just after the colours that count.
  Channels channels_;
  int value_bytes_;
  std::vector<std::byte> pixels_;
};

// Sample `index` of a row, where samples of up to 32 bits are packed high bit first.
uint64_t PackedSample(const std::byte* row, int64_t index, int bits);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_CHANNELS_H_
