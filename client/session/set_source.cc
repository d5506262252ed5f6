#include "client/session/set_source.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/model/set_hasher.h"
#include "core/model/sparse_builder.h"
#include "core/numerics/pixels.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// A dense set does without an index that is larger, since its pixels may not be in memory at all.
constexpr int64_t kMostIndexBytes = 8 << 20;

// Reads a set in order, about `block_bytes` at a time.
class BlockReader {
 public:
  BlockReader(const ReadReticles& read, int32_t count, int64_t reticle_bytes,
              int64_t block_bytes = kChunkBytes)
      : read_(read),
        count_(count),
        reticle_bytes_(reticle_bytes),
        step_(static_cast<int32_t>(std::clamp<int64_t>(block_bytes / reticle_bytes, 1, count))) {}

  // Reads a set as it is sent.
  static BlockReader Of(const SetSource& source, int64_t block_bytes = kChunkBytes) {
    if (!source.records)
      return {source.read, source.shape.count, source.reticle_bytes(), block_bytes};
    return {source.read, static_cast<int32_t>(source.records->all.size()), sizeof(SparseRecord),
            block_bytes};
  }

  bool done() const { return next_ == count_; }
  int32_t next() const { return next_; }

  absl::StatusOr<Bytes> Read() {
    RETICLE_ASSIGN_OR_RETURN(const Bytes block,
                             read_(next_, std::min(step_, count_ - next_), scratch_));
    next_ += static_cast<int32_t>(std::ssize(block) / reticle_bytes_);
    return block;
  }

 private:
  const ReadReticles& read_;
  const int32_t count_;
  const int64_t reticle_bytes_;
  const int32_t step_;
  int32_t next_ = 0;
  std::vector<std::byte> scratch_;
};

absl::Status Ask(const SetCheck& check, SetShape shape, int64_t least_bytes) {
  return check ? check({shape.reticle, shape.count, least_bytes}) : absl::OkStatus();
}

std::span<const uint8_t> AsUint8(Bytes bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

// The place of the first pixel that is neither of the two, or the size if there is none.
size_t FindThirdByte(std::span<const uint8_t> pixels, TwoBytes two) {
  const auto is_third = [one = two[0], other = two[1]](uint8_t pixel) {
    return static_cast<uint8_t>(static_cast<int>(pixel != one) & static_cast<int>(pixel != other));
  };
  // Runs of a fixed length, with no early exit, are what the compiler vectorises.
  constexpr size_t kRun = 256;
  size_t place = 0;
  for (; place + kRun <= pixels.size(); place += kRun) {
    uint8_t any = 0;
    for (size_t i = 0; i < kRun; ++i) any |= is_third(pixels[place + i]);
    if (any != 0) break;
  }
  while (place < pixels.size() && is_third(pixels[place]) == 0) ++place;
  return place;
}

absl::Status AsLoaderError(int32_t index, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot load reticle ", index, ": ", status.message()));
}

}  // namespace

ReadReticles ReadFromMemory(Bytes all, int64_t reticle_bytes, std::shared_ptr<const void> owner) {
  return [all, reticle_bytes, owner = std::move(owner)](int32_t first, int32_t most,
                                                        std::vector<std::byte>& /*scratch*/) {
    return all.subspan(first * reticle_bytes, most * reticle_bytes);
  };
}

absl::StatusOr<std::optional<TwoBytes>> FindTwoBytes(SetShape shape, const ReadReticles& read,
                                                     const SetCheck& check) {
  // Rows of bits are padded, so the very narrowest reticles are smaller as bytes.
  const int64_t least_bytes = std::min(shape.bytes(Encoding::kBits), shape.bytes(Encoding::kBytes));
  TwoBytes two{};
  for (BlockReader blocks(read, shape.count, shape.reticle.pixels()); !blocks.done();) {
    RETICLE_RETURN_IF_ERROR(Ask(check, shape, least_bytes));
    const bool is_first = blocks.next() == 0;
    RETICLE_ASSIGN_OR_RETURN(const Bytes block, blocks.Read());
    std::span<const uint8_t> pixels = AsUint8(block);
    if (is_first) two.fill(pixels[0]);
    while (!(pixels = pixels.subspan(FindThirdByte(pixels, two))).empty()) {
      if (two[0] != two[1]) return std::nullopt;
      two = {std::min(two[0], pixels[0]), std::max(two[0], pixels[0])};
    }
  }
  return two;
}

SetSource SourceOfBytes(SetShape shape, ReadReticles read, std::optional<TwoBytes> two,
                        absl::FunctionRef<float(uint8_t)> value_of) {
  if (!two) {
    std::vector<float> values(kByteValues);
    for (size_t byte = 0; byte < kByteValues; ++byte) values[byte] = value_of(byte);
    return {shape, std::move(read), std::move(values)};
  }
  const auto read_bits = [read = std::move(read), reticle = shape.reticle, zero = (*two)[0]](
                             int32_t first, int32_t most,
                             std::vector<std::byte>& bits) -> absl::StatusOr<Bytes> {
    std::vector<std::byte> scratch;
    const int64_t cached = std::max<int64_t>(1, kChunkBytes / reticle.pixels());
    RETICLE_ASSIGN_OR_RETURN(
        const Bytes block,
        read(first, static_cast<int32_t>(std::min<int64_t>(most, cached)), scratch));
    bits.resize(block.size() / reticle.width * RowBytes(Encoding::kBits, reticle.width));
    PackBits(AsUint8(block), reticle.width, bits.data(), zero);
    return bits;
  };
  return {shape, read_bits, {value_of((*two)[0]), value_of((*two)[1])}};
}

absl::Status CheckFullScale(double full_scale) {
  if (full_scale > 0 && std::isfinite(full_scale)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("full_scale is ", full_scale,
                   ", but must be above 0, and finite; 1 takes the pixels as they are"));
}

void ScaleMasks(PixelType type, const std::byte* pixels, double full_scale, std::span<float> out) {
  const StandardFloatEnvironment environment;
  WithStoredType(type, [&]<typename T>(T /*pixel*/) {
    const auto* stored = reinterpret_cast<const BitsFor<T>*>(pixels);
    std::transform(stored, stored + out.size(), out.begin(), [&](BitsFor<T> bits) {
      return static_cast<float>(ValueOfBits<T>(bits, IsBigEndian(type)) / full_scale);
    });
  });
}

absl::StatusOr<SetSource> CopyOf(const SetSource& source, const SetCheck& check) {
  const int64_t each = source.reticle_bytes();
  const int64_t size = each * source.shape.count;
  RETICLE_RETURN_IF_ERROR(Ask(check, source.shape, size));
  const std::shared_ptr<std::byte[]> copy = std::make_unique_for_overwrite<std::byte[]>(size);
  for (BlockReader blocks(source.read, source.shape.count, each); !blocks.done();) {
    std::byte* place = copy.get() + blocks.next() * each;
    RETICLE_ASSIGN_OR_RETURN(const Bytes block, blocks.Read());
    std::memcpy(place, block.data(), block.size());
    RETICLE_RETURN_IF_ERROR(Ask(check, source.shape, size));
  }
  return SetSource{source.shape, ReadFromMemory(Bytes(copy.get(), size), each, copy),
                   source.values};
}

absl::StatusOr<ReticleSet> HashSet(SetSource source, const SetCheck& check) {
  const SetShape shape = source.shape;
  const int64_t each = source.reticle_bytes();
  SetHasher hasher(shape, source.values, source.records != nullptr);
  const std::optional<int64_t> nonzero_pixels = source.nonzero_pixels();
  std::optional builder =
      nonzero_pixels ? SparseBuilder(shape, *nonzero_pixels) : SparseBuilder(shape, source.values);
  builder->OnlyOutline();
  for (BlockReader blocks = BlockReader::Of(source); !blocks.done();) {
    RETICLE_RETURN_IF_ERROR(Ask(check, shape, each * shape.count));
    const int64_t first_pixel = blocks.next() * shape.reticle.pixels();
    RETICLE_ASSIGN_OR_RETURN(const Bytes block, blocks.Read());
    if (source.values.empty() && !nonzero_pixels) {
      const std::span pixels(reinterpret_cast<const float*>(block.data()),
                             block.size() / sizeof(float));
      RETICLE_RETURN_IF_ERROR(CheckFinite(pixels, first_pixel, shape.reticle));
    }
    hasher.Add(block);
    const absl::Status added = builder ? builder->Add(block) : absl::OkStatus();
    if (nonzero_pixels) RETICLE_RETURN_IF_ERROR(added);
    if (builder && !nonzero_pixels && (!added.ok() || builder->bytes() > kMostIndexBytes))
      builder.reset();
  }
  if (builder) source.index = std::make_shared<const SparseIndex>(std::move(builder->index()));
  return ReticleSet(std::move(source), hasher.Finish());
}

absl::StatusOr<ReticleSet> AsFloats(const ReticleSet& set, const SetCheck& check) {
  if (set.values().empty() && !set.is_sparse()) return set;
  const auto load = [set](int32_t index, std::span<float> pixels) {
    return AsLoaderError(index, set.Load(index, pixels));
  };
  return ReticleSet::FromLoader(set.shape(), set.count(), load, check);
}

absl::Status ForEachChunk(const SetSource& source, int64_t most_bytes,
                          absl::FunctionRef<bool(const ByteRope&)> send) {
  const size_t chunk_bytes = most_bytes / sizeof(SparseRecord) * sizeof(SparseRecord);
  std::vector<std::byte> gathered;  // Blocks that are too short to be a chunk each.
  for (BlockReader blocks = BlockReader::Of(source, most_bytes); !blocks.done();) {
    const int32_t first = blocks.next();
    const absl::StatusOr<Bytes> block = blocks.Read();
    RETICLE_RETURN_IF_ERROR(AsLoaderError(first, block.status()));
    const auto is_enough = [&](size_t size) { return blocks.done() || 2 * size > chunk_bytes; };
    Bytes rest = *block;
    if (!gathered.empty() || !is_enough(rest.size())) {
      gathered.insert(gathered.end(), rest.begin(), rest.end());
      if (!is_enough(gathered.size())) continue;
      rest = gathered;
    }
    while (!rest.empty()) {
      const Bytes chunk = rest.first(std::min(rest.size(), chunk_bytes));
      if (!send(ByteRope({chunk}))) return absl::OkStatus();
      rest = rest.subspan(chunk.size());
    }
    gathered.clear();
  }
  return absl::OkStatus();
}

}  // namespace reticle::client
