#include "engine/sets/zero_tiles.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace reticle::engine {

ZeroTiles::ZeroTiles(SetShape shape, std::span<const float> values)
    : shape_(shape), encoding_(EncodingWith(values.size())) {
  const auto is_zero = [](float value) { return std::bit_cast<uint32_t>(value) << 1 == 0; };
  const auto code = static_cast<size_t>(std::ranges::find_if(values, is_zero) - values.begin());
  if (values.empty() || code < values.size()) {
    zero_ = static_cast<std::byte>(encoding_ == Encoding::kBits ? code * 0xFF : code);
  }
  map_.assign(int64_t{TileCount(shape.reticle)} * shape.count, zero_ ? 1 : 0);
}

bool ZeroTiles::AllZero(Bytes pixels) const {
  const uint64_t zeros = static_cast<uint64_t>(*zero_) * 0x0101010101010101;
  const uint64_t compared = encoding_ == Encoding::kFloats ? 0x7FFFFFFF7FFFFFFF : ~uint64_t{0};
  uint64_t word = 0;
  for (; pixels.size() >= sizeof(word); pixels = pixels.subspan(sizeof(word))) {
    std::memcpy(&word, pixels.data(), sizeof(word));
    if ((word & compared) != zeros) return false;
  }
  word = zeros;
  std::memcpy(&word, pixels.data(), pixels.size());
  return (word & compared) == zeros;
}

void ZeroTiles::Add(Bytes pixels) {
  const Shape reticle = shape_.reticle;
  const int64_t row_bytes = RowBytes(encoding_, reticle.width);
  const int64_t tile_bytes = RowBytes(encoding_, kTileColumns);
  const int64_t across = TilesAcross(reticle);
  const int64_t tiles = TileCount(reticle);
  int64_t index = added_ / row_bytes / reticle.height;
  int64_t row = added_ / row_bytes % reticle.height;
  int64_t tile = added_ % row_bytes / tile_bytes;
  int64_t in_row = added_ % row_bytes;
  added_ += std::ssize(pixels);
  while (!pixels.empty()) {
    const int64_t size =
        std::min(std::min((tile + 1) * tile_bytes, row_bytes) - in_row, std::ssize(pixels));
    uint8_t& zero = map_[index * tiles + row / kTileRows * across + tile];
    if (zero != 0 && !AllZero(pixels.first(size))) zero = 0;
    pixels = pixels.subspan(size);
    in_row += size;
    if (++tile < across) continue;
    tile = in_row = 0;
    if (++row < reticle.height) continue;
    row = 0;
    ++index;
  }
}

double ZeroTiles::Share() const {
  return static_cast<double>(std::ranges::count(map_, 1)) / static_cast<double>(map_.size());
}

}  // namespace reticle::engine
