// Reads pixels with no header, or with one to skip.
#include <utility>

#include "formats/errors.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

DecoderOr OpenRaw(InputFile&& file, const ImageRequest& request) {
  const ImageName& name = request.name;
  if (!name.shape || !name.type) return Invalid("a raw file needs both :shape=HxW and :type=TYPE");
  const int64_t skip = name.skip.value_or(0);
  const int64_t bytes = file.size() - skip;
  const int64_t frame_bytes = name.shape->pixels() * name.type->bytes;
  if (bytes < frame_bytes) {
    return Invalid("its ", file.size(), " bytes, less ", skip,
                   " to skip, are fewer than a frame's ", frame_bytes);
  }
  if (bytes % frame_bytes != 0) {
    return Invalid(bytes % frame_bytes, " bytes are left over from frames of ", frame_bytes,
                   " bytes: check shape= and type=, and give skip= for any header");
  }
  Array array = ArrayInFile(std::move(file), skip,
                            {bytes / frame_bytes, name.shape->height, name.shape->width},
                            *name.type, name.big_endian.value_or(false));
  array.convention = Array::kBandsFirst;
  return DecodeArray(std::move(array), request);
}

}  // namespace reticle::formats
