// Multiplies with the processor's integer dot products. A pixel is cut into digits of the size that
// those take, and each digit of a frame is a row of the product. Any order gives the same sums, so
// a few tiles at a time are laid end to end, as a chunk, and a vector's lanes run along that.

#include "cpu/integer_sums.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "core/numerics/pixels.h"

#define RETICLE_WANTS_BYTE_DOT_PRODUCTS
#include "cpu/highway_targets.h"

// Highway compiles this file once for each instruction set.
#define HWY_TARGET_INCLUDE "cpu/integer_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/decoders-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

using Sums = hn::ScalableTag<int32_t>;

#if HWY_TARGET == HWY_AVX3_DL && (HWY_MAJOR > 1 || HWY_MINOR >= 2)
// One instruction multiplies four pairs of bytes for each lane.
using Digit = uint8_t;
using Weight = int8_t;

HWY_INLINE hn::Vec<Sums> AddDots(const Digit* digits, const Weight* weights, hn::Vec<Sums> sums) {
  return hn::SumOfMulQuadAccumulate(Sums(), hn::Load(hn::Repartition<Digit, Sums>(), digits),
                                    hn::Load(hn::Repartition<Weight, Sums>(), weights), sums);
}
#else
// Every other target is quickest with two pairs of 16 bits.
using Digit = int16_t;
using Weight = int16_t;

HWY_INLINE hn::Vec<Sums> AddDots(const Digit* digits, const Weight* weights, hn::Vec<Sums> sums) {
  const hn::ScalableTag<int16_t> d;
  auto more = hn::Zero(Sums());
  sums =
      hn::ReorderWidenMulAccumulate(Sums(), hn::Load(d, digits), hn::Load(d, weights), sums, more);
  return hn::Add(sums, more);
}
#endif

constexpr int kDigitBits = 8 * sizeof(Digit);
constexpr int kLinePixels = kLineBytes / sizeof(Digit);
constexpr int kVectorPixels = static_cast<int>(hn::MaxLanes(hn::ScalableTag<Digit>()));

// These constants are tuning, and change no result. A register block is some rows by a group of
// reticles. Its rows of a chunk stay in the first-level cache.
constexpr int kGroup = 4;
constexpr int kBlockRows = kHas32Registers ? 6 : 2;
constexpr int kChunkLines = 64;
constexpr int kChunkTiles = kChunkLines * kLinePixels / kTilePixels;

// A chunk of some rows or reticles, a cache line of each in turn.
template <typename T, int kCount>
struct alignas(kLineBytes) Chunk {
  T lines[kChunkLines][kCount][kLinePixels];

  T* At(int item, int pixel) { return &lines[pixel / kLinePixels][item][pixel % kLinePixels]; }
};

// How a pixel of T is cut into digits. It is their sum, each times its place's value, plus kOffset.
template <typename T>
struct DigitsOf {
  static constexpr int kCount = CeilDiv(sizeof(T), sizeof(Digit));
  // Flipping a signed pixel's top bit adds this, and makes it unsigned.
  static constexpr uint32_t kSignBit = std::is_signed_v<T> ? 1U << (8 * sizeof(T) - 1) : 0;
  // Taking this from 16 unsigned bits makes them a signed digit.
  static constexpr int32_t kBias = sizeof(Digit) == 2 && sizeof(T) >= 2 ? 1 << 15 : 0;
  static constexpr int64_t kOffset = int64_t{kBias} * (kCount == 2 ? 0x10001 : 1) - kSignBit;
  static constexpr int32_t kLargest = std::max(kBias, 255);

  HWY_INLINE static Digit Of(BitsFor<T> bits, int place) {
    const auto field = static_cast<BitsFor<Digit>>((bits ^ kSignBit) >> place * kDigitBits);
    return static_cast<Digit>(field - kBias);
  }
};

// Each thread's working memory.
struct IntegerScratch {
  Chunk<Weight, kGroup> reticles[kIntegerSamples / kGroup];
  Chunk<Digit, kBlockRows> rows[sizeof(int32_t)];  // Of as few frames as fill whole blocks.
  TileCopy copy;
  std::vector<int64_t> sums;  // A row for each frame, in whole groups.
};

// Adds up the lanes of each of a group's four vectors.
HWY_INLINE void SumLanes(const hn::Vec<Sums> (&group)[kGroup], int32_t (&totals)[kGroup]) {
  const Sums d;
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < kGroup; ++i) totals[i] = hn::GetLane(hn::SumOfLanes(d, group[i]));
#else
  // Two rounds of interleaving leave a sum of each vector in every 128 bits.
  const hn::Repartition<int64_t, Sums> pairs;
  const auto first = hn::BitCast(pairs, hn::Add(hn::InterleaveLower(d, group[0], group[1]),
                                                hn::InterleaveUpper(d, group[0], group[1])));
  const auto second = hn::BitCast(pairs, hn::Add(hn::InterleaveLower(d, group[2], group[3]),
                                                 hn::InterleaveUpper(d, group[2], group[3])));
  const auto fours = hn::Add(hn::BitCast(d, hn::InterleaveLower(pairs, first, second)),
                             hn::BitCast(d, hn::InterleaveUpper(pairs, first, second)));
  HWY_ALIGN int32_t lanes[hn::MaxLanes(d)];
  hn::Store(fours, d, lanes);
  const hn::Full128<int32_t> four;
  auto total = hn::Load(four, lanes);
  for (size_t i = kGroup; i < std::size(lanes); i += kGroup)
    total = hn::Add(total, hn::Load(four, lanes + i));
  hn::StoreU(total, four, totals);
#endif
}

// The micro-kernel: a block of rows by a group of reticles, from line `first` up to `end`.
HWY_NOINLINE void MultiplyLines(const Chunk<Digit, kBlockRows>& rows,
                                const Chunk<Weight, kGroup>& reticles, int first, int end,
                                int32_t (&totals)[kBlockRows][kGroup]) {
  hn::Vec<Sums> sums[kBlockRows][kGroup];
#pragma GCC unroll 24
  for (int i = 0; i < kBlockRows * kGroup; ++i) sums[i / kGroup][i % kGroup] = hn::Zero(Sums());
  int line = first;
  do {
#pragma GCC unroll 1
    for (int at = 0; at < kLinePixels; at += kVectorPixels) {
#pragma GCC unroll 24
      for (int i = 0; i < kBlockRows * kGroup; ++i) {
        hn::Vec<Sums>& sum = sums[i / kGroup][i % kGroup];
        sum =
            AddDots(rows.lines[line][i / kGroup] + at, reticles.lines[line][i % kGroup] + at, sum);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
        // Or else GCC keeps each sum under two types, and runs out of registers.
        asm("" : "+v"(sum.raw));
#endif
      }
    }
  } while (++line < end);
#pragma GCC unroll 6
  for (int row = 0; row < kBlockRows; ++row) SumLanes(sums[row], totals[row]);
}

// A pixel counts as 0 unless its element of `kept` is all ones.
template <typename T, bool kBigEndian>
HWY_INLINE void CutRun(const std::byte* HWY_RESTRICT pixels, const BitsFor<T>* HWY_RESTRICT kept,
                       int place, Digit* HWY_RESTRICT digits) {
  for (int i = 0; i < kAccumulators; ++i) {
    BitsFor<T> bits;
    std::memcpy(&bits, pixels + i * sizeof(T), sizeof(T));
    bits &= kept[i];
    digits[i] = DigitsOf<T>::Of(kBigEndian ? SwapBytes(bits) : bits, place);
  }
}

HWY_INLINE void WeighRun(const BitPixels& /*decoder*/, const DeviceSet& set, const std::byte* run,
                         Weight* weights) {
  const hn::CappedTag<Weight, kAccumulators> d;
  uint32_t word = 0;
  std::memcpy(&word, run, sizeof(word));
  for (size_t i = 0; i < kAccumulators; i += hn::Lanes(d)) {
    const uint64_t bits = word >> i;
    hn::Store(hn::IfThenElse(hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits)),
                             hn::Set(d, static_cast<Weight>(set.values[1])),
                             hn::Set(d, static_cast<Weight>(set.values[0]))),
              d, weights + i);
  }
}

// Past a tile's edge a float may be any of the table's, which no integer need hold.
HWY_INLINE void WeighRun(const PlainPixels<float>& /*decoder*/, const DeviceSet& /*set*/,
                         const std::byte* HWY_RESTRICT run, Weight* HWY_RESTRICT weights) {
  const auto* floats = reinterpret_cast<const float*>(run);
  // Adding this leaves a small integer in the lowest bits of the sum.
  constexpr float kShift = 0x1.8p23F;
  for (int i = 0; i < kAccumulators; ++i)
    weights[i] = static_cast<Weight>(std::bit_cast<uint32_t>(floats[i] + kShift));
}

// Sums one block of tiles of a product, a chunk at a time.
class IntegerProduct {
 public:
  IntegerProduct(const Product& product, IntegerScratch& scratch)
      : product_(product),
        scan_(product.scan),
        reader_(scan_.set),
        scratch_(scratch),
        frames_(static_cast<int>(product.frames.size())),
        samples_(static_cast<int>(scan_.placements.size())),
        pitch_(RoundUp(samples_, kGroup)) {}

  void Run(int32_t block) {
    scratch_.sums.assign(frames_ * pitch_, 0);
    const int32_t first = block * kTilesPerBlock;
    const int32_t end = first + TilesIn(scan_.set.shape.reticle, block);
    for (int32_t tile = first; tile < end; ++tile) {
      if (IsOpen(0, samples_, {&tile, 1})) tiles_[tile_count_++] = tile;
      if (std::cmp_less(tile_count_, tile + 1 == end ? 1 : kChunkTiles)) continue;
      reader_.WithDecoder([&](const auto& decoder) HWY_ATTR { WeighReticles(decoder); });
      WithStoredType(scan_.scene.type, [&]<typename T>(T /*pixel*/) {
        if constexpr (std::is_integral_v<T>) AddChunk<T>();
      });
      tile_count_ = 0;
    }
    for (int frame = 0; frame < frames_; ++frame) {
      double* radiances = scan_.radiances.data() + frame * product_.pitch;
      for (int i = 0; i < samples_; ++i) {
        radiances[i] =
            static_cast<double>(scratch_.sums[frame * pitch_ + i] + offset_ * total_weights_[i]);
      }
    }
  }

 private:
  std::span<const int32_t> tiles() const { return {tiles_, tile_count_}; }

  // Whether any of the samples from `first` up to `end` may be other than 0 in any of the tiles.
  bool IsOpen(int first, int end, std::span<const int32_t> tiles) const {
    if (scan_.set.zero_tiles == nullptr) return true;
    for (const Placement& at : scan_.placements.subspan(first, end - first)) {
      const uint8_t* zero_tiles = scan_.set.zero_tiles_of(at.reticle);
      if (std::ranges::any_of(tiles, [&](int32_t tile) { return zero_tiles[tile] == 0; }))
        return true;
    }
    return false;
  }

  // Lists the groups that are not all 0 in this chunk, and gives their pixels as integers.
  template <typename Decoder>
  void WeighReticles(const Decoder& decoder) {
    open_count_ = 0;
    for (int first = 0; first < samples_; first += kGroup) {
      const int end = std::min(first + kGroup, samples_);
      if (!IsOpen(first, end, tiles())) continue;
      Chunk<Weight, kGroup>& group = scratch_.reticles[open_count_];
      open_[open_count_++] = first;
      for (int sample = first; sample < end; ++sample) WeighReticle(decoder, sample, group);
    }
  }

  template <typename Decoder>
  void WeighReticle(const Decoder& decoder, int sample, Chunk<Weight, kGroup>& group) {
    const int item = sample % kGroup;
    int pixel = 0;
    for (const int32_t index : tiles()) {
      const Rect tile = TileRect(scan_.set.shape.reticle, index);
      const TileView view = reader_.View(scan_.placements[sample].reticle, tile, scratch_.copy);
      for (int row = 0; row < tile.height; ++row) {
        const std::byte* run = view.row(row);
        for (int left = tile.width; left > 0; left -= kAccumulators, pixel += kAccumulators) {
          Weight* weights = group.At(item, pixel);
          WeighRun(decoder, scan_.set, std::exchange(run, run + Decoder::kRunBytes), weights);
          if (left < kAccumulators) std::fill(weights + left, weights + kAccumulators, 0);
        }
      }
    }
    lines_ = static_cast<int>(CeilDiv(pixel, kLinePixels));
    if (pixel % kLinePixels != 0) std::fill_n(group.At(item, pixel), -pixel & (kLinePixels - 1), 0);
  }

  template <typename T>
  void AddChunk() {
    using Digits = DigitsOf<T>;
    constexpr int kFrames = kBlockRows / std::gcd(kBlockRows, Digits::kCount);
    if constexpr (Digits::kOffset != 0) AddUpWeights(Digits::kOffset);
    // No sum of this many lines overflows 32 bits.
    const int lines_at_once = INT32_MAX / (Digits::kLargest * scan_.set.int8_bound * kLinePixels);
    for (int first = 0; first < frames_; first += kFrames) {
      const int frames = std::min(kFrames, frames_ - first);
      for (int i = 0; i < frames; ++i) {
        IsBigEndian(scan_.scene.type) ? CutFrame<T, (sizeof(T) > 1)>(first + i, i, kFrames)
                                      : CutFrame<T, false>(first + i, i, kFrames);
      }
      for (int row = 0; row < frames * Digits::kCount; row += kBlockRows) {
        for (int line = 0; line < lines_; line += lines_at_once) {
          MultiplyRows<Digits::kCount>(first, row, frames * Digits::kCount, line,
                                       line + std::min(lines_at_once, lines_ - line));
        }
      }
    }
  }

  // Each pixel's digits lack `offset`, so each radiance lacks that times its reticle's sum.
  void AddUpWeights(int64_t offset) {
    offset_ = offset;
    for (int i = 0; i < open_count_ * kGroup; ++i) {
      int32_t sum = 0;
      for (int line = 0; line < lines_; ++line) {
        for (const Weight weight : scratch_.reticles[i / kGroup].lines[line][i % kGroup])
          sum += weight;
      }
      total_weights_[open_[i / kGroup] + i % kGroup] += sum;
    }
  }

  // Cuts a frame's chunk into the rows from `item` times its digits on. The frame that is `ahead`
  // of it is prefetched.
  template <typename T, bool kBigEndian>
  void CutFrame(int frame, int item, int ahead) {
    constexpr int kDigits = DigitsOf<T>::kCount;
    constexpr int kRunBytes = kAccumulators * sizeof(T);
    const Placement at = product_.PlacementOn(frame);
    const std::byte* later = product_.frames[std::min(frame + ahead, frames_ - 1)];
    const int64_t width = scan_.scene.shape.width;
    int pixel = 0;
    for (const int32_t index : tiles()) {
      const Rect tile = TileRect(scan_.set.shape.reticle, index);
      const TileExtent extent(tile);
      const int64_t corner = (at.top + tile.top) * width + at.left + tile.left;
      ClippedView view;
      ViewFramesUnder(product_, frame, tile, {&view, 1}, &scratch_.copy);
      BitsFor<T> kept[kTileColumns];
      const auto first = static_cast<BitsFor<T>>(view.first);
      const auto end = static_cast<BitsFor<T>>(view.end);
      for (BitsFor<T> i = 0; i < kTileColumns; ++i)
        kept[i] = i >= first && i < end ? ~BitsFor<T>{0} : 0;
      for (int row = 0; row < extent.rows; ++row) {
        for (int step = 0; step < extent.runs; ++step, pixel += kAccumulators) {
          const std::byte* run = view.row(row) + step * kRunBytes;
          Prefetch<Cache::kSecond>(later, (corner + row * width) * sizeof(T) + step * kRunBytes,
                                   kRunBytes);
#pragma GCC unroll 4
          for (int place = 0; place < kDigits; ++place) {
            const int to = item * kDigits + place;
            CutRun<T, kBigEndian>(run, kept + step * kAccumulators, place,
                                  scratch_.rows[to / kBlockRows].At(to % kBlockRows, pixel));
          }
        }
      }
    }
  }

  // Multiplies the block of rows from `first_row`, of `rows` in all, by every open group.
  template <int kDigits>
  void MultiplyRows(int first_frame, int first_row, int rows, int first_line, int end_line) {
    int64_t* const sums = scratch_.sums.data() + first_frame * pitch_;
    const int count = std::min(kBlockRows, rows - first_row);
    for (int group = 0; group < open_count_; ++group) {
      int32_t totals[kBlockRows][kGroup];
      MultiplyLines(scratch_.rows[first_row / kBlockRows], scratch_.reticles[group], first_line,
                    end_line, totals);
      for (int i = 0; i < count; ++i) {
        const int row = first_row + i;
        int64_t* const to = sums + row / kDigits * pitch_ + open_[group];
        for (int k = 0; k < kGroup; ++k)
          to[k] += int64_t{totals[i][k]} << row % kDigits * kDigitBits;
      }
    }
  }

  const Product& product_;
  const Scan& scan_;
  const ReticleReader reader_;
  IntegerScratch& scratch_;
  const int frames_;
  const int samples_;
  const int64_t pitch_;
  int64_t offset_ = 0;
  int64_t total_weights_[kIntegerSamples] = {};

  // These describe the chunk that is being summed.
  int32_t tiles_[kChunkTiles];
  size_t tile_count_ = 0;
  int lines_ = 0;
  int open_[kIntegerSamples / kGroup];  // The first sample of each group that is not all 0.
  int open_count_ = 0;
};

void SumIntegerBlockHere(const Product& product, int32_t block) {
  thread_local const auto scratch = std::make_unique<IntegerScratch>();
  IntegerProduct(product, *scratch).Run(block);
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumIntegerBlockHere);

void SumIntegerBlock(const Product& product, int32_t block) {
  HWY_DYNAMIC_DISPATCH(SumIntegerBlockHere)(product, block);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
