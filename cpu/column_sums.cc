// The product kernel for column-major frames. A tile has only 8 neighbouring pixels of such a
// frame, so here a vector's lanes are the same accumulator of several tiles, one above another: a
// panel. Each column of a panel is then one run of memory. The 32 accumulators take turns, and the
// panels of a band, which lie side by side, are dealt together.

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <vector>

#include "cpu/highway_targets.h"
#include "cpu/product_sums.h"
#include "cpu/resample_rect.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/column_sums.cc"
#include "hwy/foreach_target.h"
// These must follow it.
#include "cpu/column_vectors-inl.h"
#include "cpu/decoders-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// Tuning. None of it changes a result.
// A panel of so many widened reticles stays in the second-level cache.
constexpr int kCachedSamples = 12;
// With more, each turn's reticles are fetched once for a group of frames. This many pairs of a
// frame and a sample have sums that wait meanwhile.
constexpr int kGroupPairs = 1500;
constexpr int kDistance = 2;
// The most lines of later frames that are prefetched in one step, or in widening one column.
constexpr int kStepLines = 2;
template <typename T>
constexpr int kColumnLines = sizeof(T) / 2 + 1;

constexpr int kLevels = std::bit_width(unsigned{kAccumulators});
constexpr int kMostRuns = kTileColumns / kAccumulators;

using FrameSteps = Lanes[kMostSteps][kBlockFrames];

// Each thread's working memory.
struct Scratch {
  FrameSteps frames;  // One turn of a block of frames, widened.
  // The lines of such a turn, as offsets from its first pixel.
  std::ptrdiff_t lines[kBlockFrames * kMostRuns * (kBandRows * sizeof(double) / kLineBytes + 1)];
  TileCopy copies[kLanes];
  float resampled[kLanes][kTilePixels];
  // A panel of each reticle, widened: by accumulator, then reticle, then step.
  std::vector<Lanes> reticles;
  // For each block of a group, the sums of 1, 2, 4 and more turns that wait for their partners.
  std::vector<BlockSums> waiting;
  // For each panel of a band, and each frame and sample, the sums of its tiles.
  std::vector<Lanes> band;
  // For each frame and sample, the accumulators that tiles are dealt to.
  std::vector<double> dealt;
};

// A block of frames by reticles, for one turn.
struct BlockTurn {
  int turn;
  int steps;
  const FrameSteps& frames;
  const Lanes* reticles;
  BlockSums* waiting;  // Its first level.
  int64_t level_pitch;
};

// The prefetches that the work in hand makes.
struct Prefetches {
  ReadAhead frames;
  uintptr_t reticles;
  uintptr_t reticle_stride;
};

// Multiplies the block, and adds the sums that were waiting for it.
template <int kSamples, bool kSlowFma>
HWY_NOINLINE void MultiplyTurn(const BlockTurn& block, Prefetches& prefetches) {
  const Doubles d;
  Prefetches ahead = prefetches;
  Vector sums[kSamples * kBlockFrames];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = hn::Zero(d);
  const Lanes* reticles = block.reticles;
  const auto* frames = block.frames;
  for (int steps = block.steps; steps > 0; --steps, ++reticles, ++frames) {
#pragma GCC unroll 2
    for (int i = 0; i < kStepLines; ++i) ahead.frames.Step();
    Prefetch<Cache::kSecond>(nullptr, ahead.reticles += ahead.reticle_stride);
    Vector masks[kSamples];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kSamples; ++i) masks[i] = hn::Load(d, reticles[i * kMostSteps].at);
#pragma GCC unroll 6
    for (int frame = 0; frame < kBlockFrames; ++frame) {
      const Vector scene = hn::Load(d, (*frames)[frame].at);
#pragma GCC unroll 4
      for (int i = 0; i < kSamples; ++i) {
        Vector& sum = sums[i * kBlockFrames + frame];
        sum = AddProducts<kSlowFma>(masks[i], scene, sum);
      }
    }
  }
  prefetches = ahead;
  BlockSums* waiting = block.waiting;
  for (int turn = block.turn; turn % 2 == 1; turn /= 2, waiting += block.level_pitch) {
#pragma GCC unroll 24
    for (int i = 0; i < kSamples * kBlockFrames; ++i)
      sums[i] = hn::Add(hn::Load(d, (*waiting)[i].at), sums[i]);
  }
#pragma GCC unroll 24
  for (int i = 0; i < kSamples * kBlockFrames; ++i) hn::Store(sums[i], d, (*waiting)[i].at);
}

// One block of a product, a panel at a time.
class ColumnProduct {
 public:
  ColumnProduct(const Product& product, Scratch& scratch)
      : product_(product),
        scan_(product.scan),
        reader_(scan_.set),
        scratch_(scratch),
        shape_(scan_.set.shape.reticle),
        across_(TilesAcross(shape_)),
        frames_(static_cast<int>(product.frames.size())),
        samples_(static_cast<int>(scan_.placements.size())),
        pairs_(int64_t{frames_} * samples_) {}

  void Run(int32_t block) {
    const int32_t begin = block * kTilesPerBlock;
    const int32_t end = begin + TilesIn(shape_, block);
    const int accumulators = std::min(end - begin, kAccumulators);
    scratch_.dealt.assign(pairs_ * accumulators, 0);
    Grow(scratch_.band, pairs_ * across_);
    for (int32_t first = begin / across_ * across_; first < end; first += kLanes * across_) {
      for (int32_t panel = 0; panel < across_; ++panel)
        SumPanel(first + panel, &scratch_.band[panel * pairs_]);
      const int32_t last = std::min(end, first + kLanes * across_);
      for (int64_t pair = 0; pair < pairs_; ++pair) {
        double* const dealt = &scratch_.dealt[pair * accumulators];
        for (int32_t tile = first, lane = 0; tile < last; ++lane) {
          for (int32_t panel = 0; panel < across_; ++panel, ++tile) {
            if (tile >= begin && tile < last)
              dealt[static_cast<uint32_t>(tile) % kAccumulators] +=
                  scratch_.band[panel * pairs_ + pair].at[lane];
          }
        }
      }
    }
    double* sums = scratch_.dealt.data();
    for (int frame = 0; frame < frames_; ++frame) {
      for (int sample = 0; sample < samples_; ++sample, sums += accumulators) {
        // The accumulators that got no tile would add only zeros.
        for (unsigned from = accumulators - 1; from > 0; --from)
          sums[from - std::bit_floor(from)] += sums[from];
        scan_.radiances.data()[frame * product_.pitch + sample] =
            std::isnan(*sums) ? std::bit_cast<double>(kCanonicalNanBits) : *sums;
      }
    }
  }

 private:
  template <typename T>
  static void Grow(std::vector<T>& room, int64_t size) {
    if (std::ssize(room) < size) room.resize(size);
  }

  // Fills `sums` for each frame and sample. `tile` is the panel's top one.
  void SumPanel(int32_t tile, Lanes* sums) {
    panel_ = TileRect(shape_, tile);
    panel_.height = std::min(kBandRows, shape_.height - panel_.top);
    runs_ = TileExtent(panel_).runs;
    ChooseReticles(tile);
    Grow(scratch_.reticles, kAccumulators * turn_pitch() + kBlockSamples * kMostSteps);
    for (int place = 0; place < open_; ++place) WidenReticle(place);
    WithPixelType(scan_.scene.type, [&]<typename T>(T /*pixel*/) { SumFrames<T>(sums); });
  }

  // The samples that are 0 all over the panel have the same sums, so they share a place.
  void ChooseReticles(int32_t top_tile) {
    const auto is_zero = [&](int sample) {
      const uint8_t* zero_tiles = scan_.resampling != nullptr
                                      ? nullptr
                                      : scan_.set.zero_tiles_of(scan_.placements[sample].reticle);
      for (int lane = 0; zero_tiles != nullptr && lane * kTileRows < panel_.height; ++lane) {
        if (zero_tiles[top_tile + lane * across_] == 0) return false;
      }
      return zero_tiles != nullptr;
    };
    open_ = 0;
    for (int sample = 0, zeros = -1; sample < samples_; ++sample) {
      if (is_zero(sample)) {
        if (zeros < 0) sample_at_[zeros = open_++] = sample;
        place_of_[sample] = zeros;
      } else {
        sample_at_[place_of_[sample] = open_++] = sample;
      }
    }
  }

  // The odd line keeps the accumulators from sharing sets of the cache.
  int64_t turn_pitch() const { return open_ * kMostSteps + 1; }

  void WidenReticle(int place) {
    const int sample = sample_at_[place];
    TileView tiles[kLanes];
    for (int lane = 0; lane * kTileRows < panel_.height; ++lane) {
      const int top = lane * kTileRows;
      const Rect tile{panel_.top + top, panel_.left, std::min(kTileRows, panel_.height - top),
                      panel_.width};
      if (scan_.resampling == nullptr) {
        tiles[lane] = reader_.View(scan_.placements[sample].reticle, tile, scratch_.copies[lane]);
        continue;
      }
      ResampleRect(*scan_.resampling, scan_.degrees[sample], tile, scratch_.resampled[lane]);
      tiles[lane] = ViewOf(scratch_.resampled[lane], {tile.height, tile.width},
                           {0, 0, tile.height, tile.width}, scratch_.copies[lane]);
    }
    if (scan_.resampling != nullptr) return WidenTiles(PlainPixels<float>(), tiles, place);
    reader_.WithDecoder([&](const auto& decoder) HWY_ATTR { WidenTiles(decoder, tiles, place); });
  }

  template <typename Decoder>
  void WidenTiles(const Decoder& decoder, const TileView* tiles, int place) {
    const Doubles d;
    const int64_t pitch = turn_pitch();
    const int height = panel_.height;
    const int64_t row_bytes = scan_.set.row_bytes();
    const std::byte* const next =
        scan_.resampling != nullptr
            ? nullptr
            : CornerOf(scan_.set,
                       scan_.placements[sample_at_[std::min(place + 1, open_ - 1)]].reticle,
                       panel_);
    const int64_t width_bytes = RowBytes(scan_.set.encoding, panel_.width);
    Lanes* step = &scratch_.reticles[int64_t{place} * kMostSteps];
    for (int row = 0, fetched = 0; row < kTileRows; ++row) {
      for (int run = 0; run < runs_; ++run, ++step) {
        for (int slot = 0; slot < kAccumulators; slot += kLanes) {
          if (next != nullptr && fetched < height && slot % (2 * kLanes) == 0)
            Prefetch<Cache::kSecond>(next, fetched++ * row_bytes, width_bytes);
          Vector vectors[kLanes];
#pragma GCC unroll 8
          for (int lane = 0; lane < kLanes; ++lane) {
            vectors[lane] = lane * kTileRows + row < height
                                ? decoder.At(tiles[lane].row(row) + run * Decoder::kRunBytes, slot)
                                : hn::Zero(d);
          }
          Deinterleave<kLanes>(d, vectors);
#pragma GCC unroll 8
          for (int i = 0; i < kLanes; ++i) {
            Prefetch<Cache::kSecond>(step + (slot + i) * pitch, 2 * kLineBytes);
            hn::Store(vectors[i], d, step[(slot + i) * pitch].at);
          }
        }
      }
    }
  }

  // Fills scratch_.lines, and returns how many there are.
  int ListLines(int64_t pixel_bytes) {
    const Shape scene = scan_.scene.shape;
    const int64_t bytes = panel_.height * pixel_bytes;
    int lines = 0;
    for (int64_t frame = 0; frame < kBlockFrames; ++frame) {
      for (int64_t run = 0; run < runs_; ++run) {
        const int64_t start =
            (frame * scene.width + run * kAccumulators) * scene.height * pixel_bytes;
        for (int64_t at = 0; at < bytes; at += kLineBytes) scratch_.lines[lines++] = start + at;
        scratch_.lines[lines++] = start + bytes - 1;  // A column seldom begins on a line.
      }
    }
    return lines;
  }

  template <typename T>
  void SumFrames(Lanes* sums) {
    const int frame_blocks = static_cast<int>(CeilDiv(frames_, kBlockFrames));
    const int sample_blocks = static_cast<int>(CeilDiv(open_, kBlockSamples));
    const int most = open_ <= kCachedSamples ? 1 : std::max(1, kGroupPairs / kBlockFrames / open_);
    const int group = static_cast<int>(CeilDiv(frame_blocks, CeilDiv(frame_blocks, most)));
    const int64_t level_pitch = int64_t{group} * sample_blocks;
    Grow(scratch_.waiting, kLevels * level_pitch);
    const int steps = kTileRows * runs_;
    const int lines = ListLines(sizeof(T));
    const int prefetches =
        sample_blocks * steps * kStepLines + kBlockFrames * runs_ * kColumnLines<T>;
    const Placement at = scan_.placements[0];
    const int64_t height = scan_.scene.shape.height;
    const int64_t corner = (int64_t{at.left} + panel_.left) * height + at.top + panel_.top;
    for (int first = 0; first < frame_blocks; first += group) {
      const int blocks = std::min(group, frame_blocks - first);
      const int64_t turn_bytes = turn_pitch() * int64_t{sizeof(Lanes)};
      const uintptr_t reticle_stride =
          std::min<int64_t>(kLineBytes, turn_bytes / (int64_t{blocks} * sample_blocks * steps)) *
          (group > 1);
      for (int turn = 0; turn < kAccumulators; ++turn) {
        const int slot = OwnerOf(turn, kAccumulators);
        auto next_reticles = reinterpret_cast<uintptr_t>(
            &scratch_.reticles[OwnerOf((turn + 1) % kAccumulators, kAccumulators) * turn_pitch()]);
        for (int block = 0; block < blocks; ++block) {
          const int later = turn * blocks + block + kDistance;
          int later_turn = later / blocks;
          int later_block = first + later % blocks + later_turn / kAccumulators * blocks;
          int later_column = OwnerOf(later_turn % kAccumulators, kAccumulators);
          const std::byte* later_frame =
              product_.frames[std::min(later_block * kBlockFrames, frames_ - 1)];
          Prefetches ahead{{reinterpret_cast<uintptr_t>(later_frame) +
                                (corner + later_column * height) * sizeof(T),
                            scratch_.lines, lines, prefetches},
                           next_reticles,
                           reticle_stride};
          WidenFrames<T>((first + block) * kBlockFrames, slot, ahead.frames);
          for (int place = 0; place < open_; place += kBlockSamples) {
            const auto multiply = open_ - place == 1 ? &MultiplyTurn<1, kNeedsSlowFma<T>>
                                  : open_ - place == 2
                                      ? &MultiplyTurn<2, kNeedsSlowFma<T>>
                                      : &MultiplyTurn<kBlockSamples, kNeedsSlowFma<T>>;
            multiply(
                {turn, steps, scratch_.frames,
                 &scratch_.reticles[slot * turn_pitch() + int64_t{place} * kMostSteps],
                 &scratch_.waiting[block * sample_blocks + place / kBlockSamples], level_pitch},
                ahead);
          }
          next_reticles = ahead.reticles;
        }
      }
      const BlockSums* folded = &scratch_.waiting[(kLevels - 1) * level_pitch];
      for (int i = 0; i < std::min(blocks * kBlockFrames, frames_ - first * kBlockFrames); ++i) {
        for (int sample = 0; sample < samples_; ++sample) {
          const int place = place_of_[sample];
          *sums++ = folded[i / kBlockFrames * sample_blocks + place / kBlockSamples]
                          [place % kBlockSamples * kBlockFrames + i % kBlockFrames];
        }
      }
    }
  }

  // Widens the columns of one accumulator, in the block of frames from `first`. They are dark
  // outside the scene, and past the reticle's edge.
  template <typename T>
  HWY_NOINLINE void WidenFrames(int first, int slot, ReadAhead& read_ahead) {
    ReadAhead ahead = read_ahead;
    const Shape scene = scan_.scene.shape;
    const Placement at = scan_.placements[0];
    const Rect under{at.top + panel_.top, at.left + panel_.left, panel_.height, panel_.width};
    const Rect seen = Intersection(under, {0, 0, scene.height, scene.width});
    const int frames = std::min(kBlockFrames, frames_ - first);
    const int64_t pitch = int64_t{runs_} * kBlockFrames;
    for (int run = 0; run < runs_; ++run) {
      const int column = under.left + run * kAccumulators + slot;
      const bool is_seen =
          seen.pixels() > 0 && column >= seen.left && column < seen.left + seen.width;
      const int64_t start = int64_t{column} * scene.height + seen.top;
      const T* columns[kBlockFrames];
      HWY_ALIGN T padded[kBlockFrames][kBandRows];
      for (int i = 0; i < frames; ++i) {
        const T* pixels = reinterpret_cast<const T*>(product_.frames[first + i]);
        if (is_seen && seen.height == kBandRows) {
          columns[i] = pixels + start;
          continue;
        }
        columns[i] = padded[i];
        std::ranges::fill(padded[i], T{0});
        if (is_seen) std::copy_n(pixels + start, seen.height, padded[i] + (seen.top - under.top));
      }
      for (int i = 0; i < frames; ++i) {
#pragma GCC unroll 8
        for (int line = 0; line < kColumnLines<T>; ++line) ahead.Step();
        WidenColumn(columns[i], &scratch_.frames[run][i], pitch);
      }
    }
    read_ahead = ahead;
  }

  const Product& product_;
  const Scan& scan_;
  const ReticleReader reader_;
  Scratch& scratch_;
  const Shape shape_;
  const int32_t across_;
  const int frames_;
  const int samples_;
  const int64_t pairs_;

  // Of the panel in hand.
  Rect panel_;
  int runs_ = 0;
  int open_ = 0;                    // How many reticles are widened.
  int sample_at_[kProductSamples];  // The sample of each of those,
  int place_of_[kProductSamples];   // and the place among them of each sample.
};

void SumColumnBlockHere(const Product& product, int32_t block) {
  thread_local const auto scratch = std::make_unique<Scratch>();
  ColumnProduct(product, *scratch).Run(block);
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumColumnBlockHere);

void SumColumnBlock(const Product& product, int32_t block) {
  HWY_DYNAMIC_DISPATCH(SumColumnBlockHere)(product, block);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
