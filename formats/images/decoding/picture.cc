#include "formats/images/decoding/picture.h"

#include <memory>
#include <utility>

#include "formats/images/decoding/orientation.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class PictureDecoder final : public Decoder {
 public:
  PictureDecoder(Layout layout, Picture picture, std::optional<ChannelChoice> choice)
      : Decoder(std::move(layout)), picture_(std::move(picture)), choice_(choice) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    FrameFiller filler(picture_.channels, choice_, static_cast<int>(frame), layout().type.bytes,
                       values);
    RETICLE_RETURN_IF_ERROR(picture_.fill(filler));
    return filler.CheckIsNotInAlpha();
  }

 private:
  const Picture picture_;
  const std::optional<ChannelChoice> choice_;
};

}  // namespace

DecoderOr DecodePicture(Picture picture, const Request& request) {
  Layout layout = {.shape = picture.shape,
                   .type = {StoredType::kUnsigned, picture.bits == 16 ? 2 : 1},
                   .type_name = TypeName(StoredType::kUnsigned, picture.bits),
                   .white = (1 << picture.bits) - 1};
  RETICLE_ASSIGN_OR_RETURN(layout.frames, FramesPerPicture(picture.channels, request.name.channel));
  const int orientation = picture.orientation;
  return Orient(
      std::make_unique<PictureDecoder>(std::move(layout), std::move(picture), request.name.channel),
      orientation, request);
}

}  // namespace reticle::formats
