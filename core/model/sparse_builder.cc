#include "core/model/sparse_builder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

// A dense set is mostly 0 if at most one pixel in this many is not.
constexpr int64_t kPixelsPerEntry = 32;
// The search gives up once it is this far behind that share.
constexpr int64_t kMostEntriesAhead = 1 << 16;

constexpr int kAccumulatorBits = 5;
constexpr uint32_t kLastAccumulator = kAccumulators - 1;
static_assert(kAccumulators == 1 << kAccumulatorBits && kTilePixels == 1 << 2 * kAccumulatorBits &&
              kTilesPerBlock == kTilePixels);

// In this order of the accumulators, the fold only ever adds neighbours. It is its own inverse.
constexpr auto kFoldOrder = [] {
  std::array<uint32_t, kAccumulators> order{};
  for (uint32_t i = 1; i < kAccumulators; ++i)
    order[i] = order[i / 2] / 2 | i % 2 * (kAccumulators / 2);
  return order;
}();

// The place in the order of summation of the nth number that is dealt, of up to 2^`bits`.
constexpr uint32_t DealtPlace(uint32_t n, int bits) {
  return kFoldOrder[n % kAccumulators] << (bits - kAccumulatorBits) | n / kAccumulators;
}

// How high in the tree two such places are joined: 0 if they are in one accumulator.
constexpr int DealtHeight(uint32_t one, uint32_t other, int bits) {
  return std::bit_width((one ^ other) >> (bits - kAccumulatorBits));
}

constexpr int kTileBits = 10;   // For a pixel in a tile, and for a tile in a block.
constexpr int kBlockBits = 12;  // For a block in the largest reticle.

uint32_t PlaceOfTile(const SparseTile& tile) {
  return DealtPlace(tile.tile / kTilesPerBlock, kBlockBits) << kTileBits |
         DealtPlace(tile.tile % kTilesPerBlock, kTileBits);
}

int HeightBetweenTiles(uint32_t one, uint32_t other) {
  if (one >> kTileBits == other >> kTileBits) return DealtHeight(one, other, kTileBits);
  return kAccumulatorBits + 1 + DealtHeight(one >> kTileBits, other >> kTileBits, kBlockBits);
}

// Writes a tree in postfix, from the heights at which its consecutive leaves are joined.
class Postfix {
 public:
  static constexpr int kEnd = 30;  // The height after the last leaf.

  // How many additions follow the next leaf. Those at one height go from left to right.
  int AdditionsBefore(int height) {
    const uint32_t due = waiting_ & ((2U << height) - 1);
    waiting_ = (waiting_ ^ due) | 1U << height;
    return std::popcount(due);
  }

 private:
  uint32_t waiting_ = 0;  // A bit for the height of each addition that lacks its right side.
};

// A radix sort of a band's pixels by their places, less the lowest bits. `room` is for its own use.
void SortBand(std::vector<uint64_t>& band, int skipped_bits, std::vector<uint64_t>& room) {
  if (band.size() < 2) return;
  uint64_t differences = 0;
  for (const uint64_t pixel : band) differences |= pixel ^ band[0];
  room.resize(band.size());
  for (int shift = 32 + skipped_bits; differences >> shift != 0; shift += kAccumulatorBits) {
    std::array<uint32_t, kAccumulators> next{};
    for (const uint64_t pixel : band) ++next[pixel >> shift & kLastAccumulator];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const uint64_t pixel : band) room[next[pixel >> shift & kLastAccumulator]++] = pixel;
    band.swap(room);
  }
}

// Bits are compared, since the host program may take denormals for 0.
bool IsZeroBits(float value) { return std::bit_cast<uint32_t>(value) << 1 == 0; }

absl::Status NotMostlyZero() { return absl::CancelledError(); }

}  // namespace

SparseBuilder::SparseBuilder(SetShape shape, int64_t nonzero_pixels)
    : shape_(shape), encoding_(Encoding::kSparse), most_entries_(nonzero_pixels) {
  index_.reticles.reserve(shape.count);
}

SparseBuilder::SparseBuilder(SetShape shape, std::span<const float> values)
    : shape_(shape),
      encoding_(EncodingWith(values.size())),
      values_(values.begin(), values.end()),
      most_entries_(std::min(shape.pixels() / kPixelsPerEntry, kMostSparseRecords)) {}

int64_t SparseBuilder::MostBytes(SetShape shape, int64_t nonzero_pixels) {
  const int64_t tiles = std::min(nonzero_pixels, int64_t{TileCount(shape.reticle)} * shape.count);
  const int64_t band = std::min(nonzero_pixels, int64_t{kTileRows} * shape.reticle.width);
  // The lists that grow may have room for twice as much.
  return static_cast<int64_t>(nonzero_pixels * sizeof(SparseEntry) +
                              shape.count * sizeof(SparseReticle) +
                              2 * (tiles * sizeof(SparseTile) + 2 * band * sizeof(uint64_t)));
}

absl::Status SparseBuilder::Add(Bytes next) {
  return encoding_ == Encoding::kSparse ? AddRecords(next) : AddDense(next);
}

absl::Status SparseBuilder::AddRecords(Bytes next) {
  if (!only_outlines_) entries_.reserve(most_entries_);
  const auto width = static_cast<uint32_t>(shape_.reticle.width);
  const auto bad = [&](const auto&... what) {
    return absl::InvalidArgumentError(absl::StrCat("reticle ", index_.reticles.size(), what...));
  };
  for (; !next.empty(); next = next.subspan(sizeof(SparseRecord))) {
    SparseRecord record;
    std::memcpy(&record, next.data(), sizeof(record));
    if (std::ssize(index_.reticles) == shape_.count) return bad(" is past the end of the set");
    if (std::bit_cast<uint64_t>(record) == 0) {
      RETICLE_RETURN_IF_ERROR(EndReticle());
      continue;
    }
    if (record.index >= shape_.reticle.pixels()) {
      return bad(": pixel ", record.index, " is outside the shape, ", ToString(shape_.reticle));
    }
    const auto row = static_cast<int32_t>(record.index / width);
    const auto column = static_cast<int32_t>(record.index % width);
    if (!std::isfinite(record.value) || IsZeroBits(record.value)) {
      return bad(", row ", row, ", column ", column, " is ", record.value,
                 "; a sparse set lists only pixels that are finite and not 0");
    }
    if (record.index <= std::exchange(last_index_, record.index)) {
      return bad(", row ", row, ", column ", column, " is out of reading order");
    }
    if (nonzero_pixels_ == most_entries_) {
      return bad(" takes the set past its ", most_entries_, " pixels that are not 0");
    }
    AddPixel(row, column, record.value);
  }
  return absl::OkStatus();
}

absl::Status SparseBuilder::AddDense(Bytes next) {
  const auto code =
      static_cast<uint64_t>(std::ranges::find_if(values_, IsZeroBits) - values_.begin());
  if (!values_.empty() && code == values_.size()) return NotMostlyZero();
  const bool are_bits = encoding_ == Encoding::kBits;
  const uint64_t zeros = (are_bits ? code * 0xFF : code) * 0x0101010101010101;
  const uint64_t compared = encoding_ == Encoding::kFloats ? 0x7FFFFFFF7FFFFFFF : ~uint64_t{0};
  const int64_t start = std::exchange(added_, added_ + std::ssize(next));
  const double seen = static_cast<double>(added_) / static_cast<double>(shape_.bytes(encoding_));
  const int64_t most = std::min<int64_t>(
      most_entries_, std::llround(seen * static_cast<double>(most_entries_)) + kMostEntriesAhead);

  // The words that are not all 0 are listed first, so that a dense set costs only a short look.
  constexpr int64_t kWord = sizeof(uint64_t);
  const int64_t whole = std::ssize(next) / kWord * kWord;
  std::vector<int64_t> places;
  for (int64_t at = 0, at_least = nonzero_pixels_; at < whole; at += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, &next[at], kWord);
    if ((word & compared) == zeros) continue;
    at_least += are_bits ? std::popcount(word ^ zeros) : 1;
    if (at_least > most) return NotMostlyZero();
    places.push_back(at);
  }
  places.push_back(whole);
  const int64_t unit = encoding_ == Encoding::kFloats ? sizeof(float) : 1;
  for (const int64_t place : places) {
    for (int64_t at = place; at < std::min(place + kWord, std::ssize(next)); at += unit) {
      if (unit == 1 && next[at] == static_cast<std::byte>(zeros)) continue;
      RETICLE_RETURN_IF_ERROR(AddDenseUnit(&next[at], start + at));
    }
    if (nonzero_pixels_ > most) return NotMostlyZero();
  }
  while (added_ == shape_.bytes(encoding_) && std::ssize(index_.reticles) < shape_.count) {
    RETICLE_RETURN_IF_ERROR(EndReticle());
  }
  return absl::OkStatus();
}

absl::Status SparseBuilder::AddDenseUnit(const std::byte* unit, int64_t offset) {
  const int32_t height = shape_.reticle.height;
  const int32_t width = shape_.reticle.width;
  const int64_t row_bytes = RowBytes(encoding_, width);
  const int64_t set_row = offset / row_bytes;
  while (set_row >= (std::ssize(index_.reticles) + 1) * height)
    RETICLE_RETURN_IF_ERROR(EndReticle());
  const auto row = static_cast<int32_t>(set_row - std::ssize(index_.reticles) * height);
  const auto in_row = static_cast<int32_t>(offset % row_bytes);
  const auto add = [&](int32_t column, float value) {
    if (column < width && !IsZeroBits(value)) AddPixel(row, column, value);
  };
  const auto byte = static_cast<uint8_t>(*unit);
  if (encoding_ == Encoding::kBits) {
    for (int bit = 0; bit < 8; ++bit) add(8 * in_row + bit, values_[byte >> bit & 1]);
  } else if (encoding_ == Encoding::kBytes) {
    add(in_row, values_[byte]);
  } else {
    float value = 0;
    std::memcpy(&value, unit, sizeof(value));
    add(in_row / int32_t{sizeof(value)}, value);
  }
  return absl::OkStatus();
}

void SparseBuilder::AddPixel(int32_t row, int32_t column, float value) {
  if (row >= band_top_ + kTileRows) {
    EndBand();
    band_top_ = row / kTileRows * kTileRows;
  }
  // A tile's pixels are dealt to its accumulators in reading order.
  const uint32_t pixel = (row - band_top_) * kTileColumns + column % kTileColumns;
  const uint64_t place = column / kTileColumns << kTileBits | DealtPlace(pixel, kTileBits);
  band_.push_back(place << 32 | std::bit_cast<uint32_t>(value));
  ++nonzero_pixels_;
}

void SparseBuilder::EndBand() {
  // Each accumulator's pixels are in order already.
  SortBand(band_, only_outlines_ ? kTileBits : kAccumulatorBits, sorted_);
  for (auto first = band_.begin(); first != band_.end();) {
    const auto end = std::find_if(first, band_.end(), [&](uint64_t pixel) {
      return (pixel ^ *first) >> 32 >> kTileBits != 0;
    });
    AddTile({std::exchange(first, end), end});
  }
  band_.clear();
}

void SparseBuilder::AddTile(std::span<const uint64_t> pixels) {
  const auto place_of = [&](size_t i) {
    return static_cast<uint32_t>(pixels[i] >> 32) % kTilePixels;
  };
  const auto across = static_cast<int32_t>(pixels[0] >> 32 >> kTileBits);
  const auto first_entry = static_cast<uint32_t>(entries_.size());
  int32_t top = kTileRows, left = kTileColumns, bottom = 0, right = 0;
  Postfix postfix;
  for (size_t i = 0; i < pixels.size(); ++i) {
    const uint32_t place = place_of(i);
    const auto pixel = static_cast<uint16_t>((place & kLastAccumulator) * kAccumulators +
                                             kFoldOrder[place / kAccumulators]);
    top = std::min(top, pixel / kTileColumns);
    left = std::min(left, pixel % kTileColumns);
    bottom = std::max(bottom, pixel / kTileColumns + 1);
    right = std::max(right, pixel % kTileColumns + 1);
    if (only_outlines_) continue;
    const int height =
        i + 1 < pixels.size() ? DealtHeight(place, place_of(i + 1), kTileBits) : Postfix::kEnd;
    const auto end = static_cast<uint16_t>(height == 0 ? 0 : 1 + postfix.AdditionsBefore(height));
    entries_.push_back({std::bit_cast<float>(static_cast<uint32_t>(pixels[i])), pixel, end});
  }
  const Rect box{band_top_ + top, across * kTileColumns + left, bottom - top, right - left};
  index_.tiles.push_back({band_top_ / kTileRows * TilesAcross(shape_.reticle) + across, first_entry,
                          static_cast<uint16_t>(pixels.size()), 0, static_cast<uint8_t>(top),
                          static_cast<uint8_t>(left), static_cast<uint8_t>(box.height),
                          static_cast<uint8_t>(box.width)});
  ++reticle_.tiles;
  reticle_.entries += std::ssize(pixels);
  reticle_.box = BoxAround(reticle_.box, box);
  reticle_.tile_pixels += box.pixels();
}

absl::Status SparseBuilder::EndReticle() {
  EndBand();
  if (reticle_.tiles > kMostSparseTiles) {
    return absl::OutOfRangeError(absl::StrCat(
        "reticle ", index_.reticles.size(), " has pixels in ", reticle_.tiles, " tiles of ",
        kTileRows, " x ", kTileColumns, ", which exceed the limit of ", kMostSparseTiles));
  }
  const std::span<SparseTile> tiles = std::span(index_.tiles).subspan(reticle_.first_tile);
  if (!only_outlines_) std::ranges::sort(tiles, {}, PlaceOfTile);
  Postfix postfix;
  for (size_t i = 0; i < tiles.size() && !only_outlines_; ++i) {
    tiles[i].additions = postfix.AdditionsBefore(
        i + 1 < tiles.size() ? HeightBetweenTiles(PlaceOfTile(tiles[i]), PlaceOfTile(tiles[i + 1]))
                             : Postfix::kEnd);
  }
  index_.reticles.push_back(reticle_);
  reticle_ = {.first_tile = static_cast<uint32_t>(index_.tiles.size())};
  last_index_ = -1;
  band_top_ = 0;
  return absl::OkStatus();
}

}  // namespace reticle
