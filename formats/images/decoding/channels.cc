#include "formats/images/decoding/channels.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

absl::StatusOr<int> FramesPerPicture(const Channels& channels,
                                     const std::optional<ChannelChoice>& choice) {
  if (!choice) return 1;
  if (choice->kind == ChannelChoice::kAll) return channels.count;
  if (choice->kind == ChannelChoice::kAlpha && !channels.alpha) {
    return Invalid("the image has no alpha channel");
  }
  RETICLE_RETURN_IF_ERROR(CheckHasChannel(choice->index, channels.count));
  return 1;
}

FrameFiller::FrameFiller(const Channels& channels, const std::optional<ChannelChoice>& choice,
                         int frame, int value_bytes, std::span<std::byte> values)
    : channels_(channels), value_bytes_(value_bytes), values_(values) {
  if (!choice) return;
  chosen_ = static_cast<int>(choice->index);
  if (choice->kind == ChannelChoice::kAll) chosen_ = frame;
  if (choice->kind == ChannelChoice::kAlpha) chosen_ = channels.alpha;
}

bool FrameFiller::Needs(int channel) const {
  return chosen_ ? channel == *chosen_ : channel < channels_.colours || channel == channels_.alpha;
}

template <typename T>
absl::Status FrameFiller::PutAs(int channel, const std::byte* samples, int64_t stride,
                                PixelRun run) {
  T* const values = reinterpret_cast<T*>(values_.data()) + run.first;
  const auto sample = [&](int64_t i) {
    T value;
    std::memcpy(&value, samples + i * stride, sizeof(T));
    return value;
  };
  if (channel == chosen_.value_or(0) && stride == sizeof(T) && run.step == 1) {
    std::memcpy(values, samples, run.count * sizeof(T));
  } else if (channel == chosen_.value_or(0)) {
    for (int64_t i = 0; i < run.count; ++i) values[i * run.step] = sample(i);
  } else if (channel == channels_.alpha) {
    if (!first_alpha_) first_alpha_ = sample(0);
    for (int64_t i = 0; i < run.count && !visible_grey_varies_; ++i) {
      const T grey = values[i * run.step];
      alpha_varies_ |= sample(i) != *first_alpha_;
      grey_is_alpha_ &= sample(i) == grey;
      if (sample(i) == 0) continue;
      if (!first_visible_grey_) first_visible_grey_ = grey;
      visible_grey_varies_ = grey != *first_visible_grey_;
    }
  } else {
    for (int64_t i = 0; i < run.count; ++i) {
      if (values[i * run.step] == sample(i)) continue;
      return Invalid("the image is in colour, and a pixel must have one value: add :channel=N to ",
                     "the name for one channel (0 to ", channels_.count - 1,
                     ") or :channel=all for each as a frame, or convert it to grey");
    }
  }
  return absl::OkStatus();
}

absl::Status FrameFiller::Put(int channel, const std::byte* samples, int64_t stride, PixelRun run) {
  if (!Needs(channel)) return absl::OkStatus();
  if (value_bytes_ == 1) return PutAs<uint8_t>(channel, samples, stride, run);
  if (value_bytes_ == 2) return PutAs<uint16_t>(channel, samples, stride, run);
  if (value_bytes_ == 4) return PutAs<uint32_t>(channel, samples, stride, run);
  return PutAs<uint64_t>(channel, samples, stride, run);
}

absl::Status FrameFiller::PutPixels(const std::byte* pixels, PixelRun run) {
  for (int channel = 0; channel < channels_.count; ++channel) {
    RETICLE_RETURN_IF_ERROR(
        Put(channel, pixels + channel * value_bytes_, channels_.count * value_bytes_, run));
  }
  return absl::OkStatus();
}

absl::Status FrameFiller::CheckIsNotInAlpha() const {
  if (!alpha_varies_ || visible_grey_varies_ || grey_is_alpha_) return absl::OkStatus();
  return Invalid("all that shows is one grey, so the picture is drawn in alpha: add ",
                 ":channel=alpha to the name, and :invert=yes if the clear parts are the bright ",
                 "ones; or :channel=0 for the grey");
}

Palette::Palette(std::vector<Colour> colours, bool has_alpha, int value_bytes)
    : colours_(std::move(colours)), value_bytes_(value_bytes) {
  const bool is_grey = std::ranges::all_of(colours_, [](const Colour& colour) {
    return colour[0] == colour[1] && colour[0] == colour[2];
  });
  channels_ = Channels::Of(is_grey ? 1 : 3, has_alpha);
  for (Colour& colour : colours_) colour[channels_.colours] = colour[3];
}

absl::StatusOr<const std::byte*> Palette::LookUp(std::span<const uint16_t> indices) {
  pixels_.resize(indices.size() * channels_.count * value_bytes_);
  std::byte* to = pixels_.data();
  for (const uint16_t index : indices) {
    if (index >= colours_.size()) return Invalid("a pixel is not in the palette");
    for (const uint16_t value : std::span(colours_[index]).first(channels_.count)) {
      *to++ = static_cast<std::byte>(value);
      if (value_bytes_ == 2) *to++ = static_cast<std::byte>(value >> 8);
    }
  }
  return pixels_.data();
}

uint64_t PackedSample(const std::byte* row, int64_t index, int bits) {
  uint64_t sample = 0;
  const int64_t end = (index + 1) * bits;
  for (int64_t at = index * bits / 8; at * 8 < end; ++at) {
    sample = sample << 8 | std::to_integer<uint64_t>(row[at]);
  }
  return (sample >> (-end & 7)) & ((uint64_t{1} << bits) - 1);
}

}  // namespace reticle::formats
