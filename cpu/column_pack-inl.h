// Packs frames and reticles for the kernel of column_sums.cc, so that a vector's lanes are tiles.
// Highway includes this once for each instruction set.
#if defined(RETICLE_CPU_COLUMN_PACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_COLUMN_PACK_INL_H_
#undef RETICLE_CPU_COLUMN_PACK_INL_H_
#else
#define RETICLE_CPU_COLUMN_PACK_INL_H_
#endif

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "cpu/decoders-inl.h"
#include "cpu/product_blocks-inl.h"
#include "cpu/resample_rect.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {

// A tile vector is as many tiles, one above another, as a vector has lanes.
inline constexpr int kTileVectorRows = kLanes * kTileRows;

// Takes the vectors as one sequence, and splits it into kStreams that follow one another: element i
// goes to stream i % kStreams. With a stream for each vector and lane, that is a transposition.
template <int kStreams, typename D, int kCount>
HWY_INLINE void Deinterleave([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> (&vectors)[kCount]) {
#if HWY_TARGET != HWY_SCALAR  // Vectors of one lane need no moving.
  if constexpr (kStreams > 1) {
    hn::Vec<D> dealt[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount / 2; ++i) {
      dealt[i] = hn::ConcatEven(d, vectors[2 * i + 1], vectors[2 * i]);
      dealt[kCount / 2 + i] = hn::ConcatOdd(d, vectors[2 * i + 1], vectors[2 * i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) vectors[i] = dealt[i];
    Deinterleave<kStreams / 2>(d, vectors);
  }
#endif
}

// A frame's column under a tile vector, arranged so that one load gives a row of every tile. Floats
// are sorted by row. Integers move only in words of 64 bits, which takes fewer shuffles: each lane
// gets a word of its tile, and the load is moved along until the row's pixel is the word's lowest.
template <typename T>
struct ArrangedColumn {
  static constexpr bool kInWords = std::is_integral_v<T> && kLanes > 1;

  // Arranges kTileVectorRows pixels.
  HWY_INLINE void Fill(const T* pixels) {
    if constexpr (kLanes == 1) {
      std::memcpy(arranged, pixels, sizeof(arranged));
    } else {
      const hn::Repartition<T, Doubles> narrow;
      const hn::Repartition<std::conditional_t<kInWords, uint64_t, T>, Doubles> moved;
      hn::Vec<decltype(moved)> vectors[sizeof(T)];
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof(T); ++i) {
        vectors[i] = hn::BitCast(moved, hn::LoadU(narrow, pixels + i * hn::MaxLanes(narrow)));
      }
      Deinterleave<kInWords ? sizeof(T) : kTileRows>(moved, vectors);
#pragma GCC unroll 8
      for (size_t i = 0; i < sizeof(T); ++i) {
        hn::Store(hn::BitCast(narrow, vectors[i]), narrow, arranged + i * hn::MaxLanes(narrow));
      }
    }
  }

  // Where a row begins among the arranged pixels.
  static constexpr int PlaceOf(unsigned row) {
    constexpr unsigned kTogether = kInWords ? sizeof(uint64_t) / sizeof(T) : 1;
    return static_cast<int>(row / kTogether * kTogether * kLanes + row % kTogether);
  }

  // The load may read, and ignore, a few bytes past the column.
  HWY_INLINE Vector WidenRow(int place) const {
    if constexpr (kInWords) {
      // The float64 2^52, with an integer n written in its lowest bits, equals 2^52 + n.
      const Doubles d;
      const hn::RebindToUnsigned<Doubles> words;
      const Vector power = hn::Set(d, 0x1p52);
      const auto word =
          hn::BitCast(words, hn::LoadU(hn::Repartition<T, Doubles>(), arranged + place));
      const auto sum =
          hn::OrAnd(hn::BitCast(words, power), word, hn::Set(words, hwy::LimitsMax<T>()));
      return hn::Sub(hn::BitCast(d, sum), power);
    } else {
      return Widen(arranged + place);
    }
  }

  alignas(kLanes * sizeof(double)) T arranged[kTileVectorRows];
};

// One macro tile of each of a scan's reticles, widened to float64 and transposed.
class WideReticles {
 public:
  // `macro_tile` begins at the corner of a tile.
  void Fill(const Scan& scan, const ReticleReader& reader, Rect macro_tile) {
    ChooseReticles(scan, macro_tile);
    tile_vectors_ = static_cast<int>(CeilDiv(macro_tile.height, kTileVectorRows));
    // The last register block may read past the last reticle.
    const size_t size = kAccumulators * pitch() + int64_t{kBlockSamples} * kMostSteps;
    if (wide_.size() < size) wide_.resize(size);
    for (int v = 0; v < tile_vectors_; ++v) {
      const int top = v * kTileVectorRows;
      const Rect rect{macro_tile.top + top, macro_tile.left,
                      std::min(kTileVectorRows, macro_tile.height - top), macro_tile.width};
      for (int place = 0; place < count_; ++place) {
        WidenTileVector(scan, reader, rect, place,
                        &wide_[(int64_t{v} * count_ + place) * kMostSteps]);
      }
    }
  }

  // Samples may share a reticle here, so each has a place, which is less than count().
  int count() const { return count_; }
  int place_of(int sample) const { return place_of_[sample]; }

  // One accumulator's steps. Each further reticle's, then tile vector's, are kMostSteps later.
  const Lanes* steps(int accumulator) const { return &wide_[accumulator * pitch()]; }

 private:
  // The extra vector keeps the accumulators from sharing sets of the cache.
  int64_t pitch() const { return int64_t{tile_vectors_} * count_ * kMostSteps + 1; }

  // The samples that are 0 all over the macro tile have the same sums, so they share a place.
  void ChooseReticles(const Scan& scan, Rect macro_tile) {
    const auto is_zero = [&](int sample) {
      if (scan.resampling != nullptr) return false;
      const uint8_t* zero_tiles = scan.set.zero_tiles_of(scan.placements[sample].reticle);
      if (zero_tiles == nullptr) return false;
      const int32_t across = TilesAcross(scan.set.shape.reticle);
      for (int32_t top = macro_tile.top; top < macro_tile.top + macro_tile.height;
           top += kTileRows) {
        if (zero_tiles[top / kTileRows * across + macro_tile.left / kTileColumns] == 0)
          return false;
      }
      return true;
    };
    count_ = 0;
    for (int sample = 0, zeros = -1; sample < std::ssize(scan.placements); ++sample) {
      const bool zero = is_zero(sample);
      if (zero && zeros >= 0) {
        place_of_[sample] = zeros;
        continue;
      }
      if (zero) zeros = count_;
      place_of_[sample] = count_;
      sample_at_[count_++] = sample;
    }
  }

  void WidenTileVector(const Scan& scan, const ReticleReader& reader, Rect rect, int place,
                       Lanes* to) {
    const int sample = sample_at_[place];
    TileView tiles[kLanes] = {};
    for (int lane = 0, top = 0; top < rect.height; ++lane, top += kTileRows) {
      const Rect tile{rect.top + top, rect.left, std::min(kTileRows, rect.height - top),
                      rect.width};
      if (scan.resampling == nullptr) {
        tiles[lane] = reader.View(scan.placements[sample].reticle, tile, copies_[lane]);
        continue;
      }
      ResampleRect(*scan.resampling, scan.degrees[sample], tile, resampled_[lane]);
      const Rect whole{0, 0, tile.height, tile.width};
      tiles[lane] = ViewOf(resampled_[lane], {tile.height, tile.width}, whole, copies_[lane]);
    }
    if (scan.resampling != nullptr) {
      return Transpose(PlainPixels<float>(), tiles, rect, to, [](Rect /*tile*/) {});
    }
    const int32_t next = scan.placements[sample_at_[std::min(place + 1, count_ - 1)]].reticle;
    const auto prefetch = [&](Rect tile) HWY_ATTR {
      PrefetchTile(scan.set, CornerOf(scan.set, next, tile), tile);
    };
    reader.WithDecoder([&](const auto& decoder)
                           HWY_ATTR { Transpose(decoder, tiles, rect, to, prefetch); });
  }

  // Writes one reticle's steps, while `prefetch` fetches the next reticle's a row at a time.
  template <typename Decoder, typename Fetch>
  void Transpose(const Decoder& decoder, const TileView* tiles, Rect rect, Lanes* step,
                 const Fetch& prefetch) {
    const Doubles d;
    const int64_t to_next = pitch();
    const int runs = TileExtent(rect).runs;
    for (int row = 0, fetched = 0; row < kTileRows; ++row) {
      for (int run = 0; run < runs; ++run, ++step) {
        for (int first = 0; first < kAccumulators; first += kLanes) {
          if (first % (2 * kLanes) == 0 && fetched < rect.height) {
            prefetch(Rect{rect.top + fetched++, rect.left, 1, rect.width});
          }
          Vector vectors[kLanes];
#pragma GCC unroll 8
          for (int lane = 0; lane < kLanes; ++lane) {
            vectors[lane] = lane * kTileRows + row < rect.height
                                ? decoder.At(tiles[lane].row(row) + run * Decoder::kRunBytes, first)
                                : hn::Zero(d);
          }
          Deinterleave<kLanes>(d, vectors);
#pragma GCC unroll 8
          for (int i = 0; i < kLanes; ++i) {
            Lanes& to = step[(first + i) * to_next];
            Prefetch<Cache::kSecond>(&to, 2 * kLineBytes);
            hn::Store(vectors[i], d, to.at);
          }
        }
      }
    }
  }

  std::vector<Lanes> wide_;
  int tile_vectors_ = 0;
  int count_ = 0;
  int sample_at_[kProductSamples];  // A sample for each place.
  int place_of_[kProductSamples];
  TileCopy copies_[kLanes];
  float resampled_[kLanes][kTilePixels];
};

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_COLUMN_PACK_INL_H_
