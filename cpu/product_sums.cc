// The product kernel for row-major frames. A vector's lanes are adjacent accumulators of one tile,
// each a chain of up to 32 steps. That chain is the depth of the innermost loop, which keeps a
// register block of reticles by frames. A tile's 32 accumulators fill several vectors. One pass
// computes one of those, and the passes run in bit-reversed order, as the fold adds them.

#include "cpu/product_sums.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <vector>

#include "cpu/highway_targets.h"
#include "cpu/resample_rect.h"

// Highway compiles this file once for each instruction set.
#define HWY_TARGET_INCLUDE "cpu/product_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/decoders-inl.h"
#include "cpu/product_blocks-inl.h"
#include "cpu/stored_pixels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectorLevels = std::bit_width(unsigned{kVectors});

// Memory is fastest read in long runs. So if the samples are few, a block of frames passes under
// several tiles in turn: as many as have this many widened reticles in all.
constexpr int kTogetherPlaces = 32;
constexpr int kMostTogether = 8;
static_assert(kTogetherPlaces <= kProductSamples && kProductSamples <= UINT8_MAX);

// Each thread's working memory.
struct RowScratch {
  // The widened pixels of one tile. Those of one step of a register block lie together.
  Lanes reticles[kVectors][kProductSamples / kBlockSamples][kMostSteps][kBlockSamples];
  Lanes frames[kMostSteps][kBlockFrames];
  // Sums of 1, 2, 4 and more passes, which the fold has yet to add. The last level is the total.
  BlockSums waiting[kVectorLevels][kProductSamples / kBlockSamples];
  // The cache lines of a tile of a block of frames, as offsets from its corner in the first frame.
  std::ptrdiff_t lines[kBlockFrames * kTileRows * (kTileColumns * sizeof(double) / kLineBytes + 1)];
  TileCopy copies[kBlockFrames];
  // For each of the accumulators that tiles are dealt to, a sum for each frame and sample.
  std::vector<double> dealt;
};

// The first of the accumulators that this pass computes.
constexpr size_t FirstSlotOf(int pass) {
  return static_cast<size_t>(BitReversed(pass, kVectors)) * kLanes;
}

// One pass over a register block's frames.
struct FramesPass {
  int number;
  TileExtent extent;
  const ClippedView* frames;  // A tile of each frame, all with one pitch.
  int first_block;            // The tile's first among the widened reticles.
};

// The micro-kernel multiplies kFrames frames by kSamples reticles, and folds in the sums that were
// waiting for it. The first block of reticles widens the frames as it goes, which hides that cost.
template <typename T, int kSamples, int kFrames, Arithmetic kHow>
HWY_NOINLINE void MultiplyBlock(RowScratch& scratch, const FramesPass& of, int block,
                                Prefetcher& prefetcher) {
  const Doubles d;
  const auto [pass, extent, frames, first_block] = of;
  Prefetcher ahead = prefetcher;
  Vector sums[kSamples * kFrames];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = hn::Zero(d);
  const T* corners[kFrames];
#pragma GCC unroll 6
  for (int frame = 0; frame < kFrames; ++frame)
    corners[frame] = reinterpret_cast<const T*>(frames[frame].corner);
  const int64_t to_next_row =
      frames[0].pitch / int64_t{sizeof(T)} - int64_t{extent.runs} * kAccumulators;
  const auto* reticles = scratch.reticles[pass][first_block + block];
  auto* wide = scratch.frames;
  int64_t pixel = FirstSlotOf(pass);
  for (int steps = extent.steps(), runs = extent.runs; steps > 0; --steps, ++reticles, ++wide) {
#pragma GCC unroll 2
    for (int i = 0; i < kStepLines; ++i) ahead.Step();
    Vector masks[kSamples];
#pragma GCC unroll 4
    for (int i = 0; i < kSamples; ++i) masks[i] = hn::Load(d, (*reticles)[i].at);
#pragma GCC unroll 6
    for (int frame = 0; frame < kFrames; ++frame) {
      Vector scene;
      if constexpr (std::is_same_v<T, Widened>) {
        scene = hn::Load(d, (*wide)[frame].at);
      } else {
        scene = Widen(corners[frame] + pixel);
        hn::Store(scene, d, (*wide)[frame].at);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kSamples; ++i) {
        Vector& sum = sums[i * kFrames + frame];
        sum = AddProducts<kHow>(masks[i], scene, sum);
      }
    }
    pixel += kAccumulators;
    if (--runs > 0) continue;
    runs = extent.runs;
    pixel += to_next_row;
  }
  prefetcher = ahead;
  const int levels = std::countr_one(static_cast<unsigned>(pass));
  for (int level = 0; level < levels; ++level) {
#pragma GCC unroll 24
    for (int i = 0; i < kSamples * kFrames; ++i) {
      const Lanes& earlier =
          scratch.waiting[level][block][i / kFrames * kBlockFrames + i % kFrames];
      sums[i] = hn::Add(hn::Load(d, earlier.at), sums[i]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kSamples * kFrames; ++i) {
    hn::Store(sums[i], d,
              scratch.waiting[levels][block][i / kFrames * kBlockFrames + i % kFrames].at);
  }
}

// Widens frames that have columns to clear, in place of the first block of reticles.
template <typename T>
HWY_NOINLINE void WidenClipped(RowScratch& scratch, const FramesPass& of) {
  const auto [pass, extent, frames, first_block] = of;
  const int64_t pitch = frames[0].pitch / int64_t{sizeof(T)};
  for (int frame = 0; frame < kBlockFrames; ++frame) {
    for (int run = 0; run < extent.runs; ++run) {
      const int column = run * kAccumulators + static_cast<int>(FirstSlotOf(pass));
      const auto kept = LanesBetween(column, frames[frame].first, frames[frame].end);
      const T* pixel = reinterpret_cast<const T*>(frames[frame].corner) + column;
#pragma GCC unroll 4
      for (int row = 0; row < extent.rows; ++row) {
        hn::Store(hn::IfThenElseZero(kept, Widen(pixel + row * pitch)), Doubles(),
                  scratch.frames[row * extent.runs + run][frame].at);
      }
    }
  }
}

// The smallest micro-kernel that holds the counts. What it computes past them is never read. The
// types that no scene is held in are many, and so have only the largest.
template <typename T, Arithmetic kHow>
auto KernelFor(int samples, int frames) {
  constexpr int kFew = kBlockFrames / 2;
  if constexpr (!kIsStored<T>) {
    if (samples == 1) return &MultiplyBlock<T, 1, kBlockFrames, kHow>;
    if (samples == 2 && frames > kFew) return &MultiplyBlock<T, 2, kBlockFrames, kHow>;
    if (frames <= kFew) return &MultiplyBlock<T, kBlockSamples, kFew, kHow>;
  }
  return &MultiplyBlock<T, kBlockSamples, kBlockFrames, kHow>;
}

// The last steps of the fold, which are within a vector.
template <typename D>
HWY_INLINE double FoldLanes(D /*d*/, hn::Vec<D> sums) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(sums);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return FoldLanes(half, hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
#endif
  }
}

// Sums one block of tiles of a product, a few tiles at a time.
class BlockProduct {
 public:
  BlockProduct(const Product& product, RowScratch& scratch)
      : product_(product),
        scan_(product.scan),
        reader_(scan_.set),
        scratch_(scratch),
        frames_(static_cast<int>(product.frames.size())),
        samples_(static_cast<int>(scan_.placements.size())) {}

  void Run(int32_t block) {
    const int32_t first = block * kTilesPerBlock;
    const int32_t tiles = TilesIn(scan_.set.shape.reticle, block);
    const int accumulators = std::min(tiles, kAccumulators);
    const size_t size = static_cast<size_t>(frames_) * samples_;
    scratch_.dealt.assign(accumulators * size, 0);
    const int places = static_cast<int>(RoundUp(samples_, kBlockSamples));
    const int together = std::clamp(kTogetherPlaces / places, 1, kMostTogether);
    for (int32_t done = 0; done < tiles;) {
      int count = 0;
      for (; done < tiles && count < together; ++done) {
        Tile& tile = tiles_[count];
        tile.rect = TileRect(scan_.set.shape.reticle, first + done);
        tile.dealt = &scratch_.dealt[done % kAccumulators * size];
        tile.first_place = count * places;
        tile.hides = false;
        WidenReticles(first + done, tile);
        if (tile.open > 0) ++count;
      }
      WithLoadedType(scan_.scene.type, [&]<typename T>(T /*pixel*/) { AddTiles<T>(count); });
    }
    // The accumulators that got no tile would add only zeros.
    double* sums = scratch_.dealt.data();
    for (unsigned from = accumulators - 1; from > 0; --from) {
      double* to = sums + (from - std::bit_floor(from)) * size;
      std::transform(to, to + size, sums + from * size, to, std::plus());
    }
    for (int frame = 0; frame < frames_; ++frame, sums += samples_) {
      std::transform(sums, sums + samples_, scan_.radiances.data() + frame * product_.pitch,
                     [](double sum) { return WithCanonicalNan(sum); });
    }
  }

 private:
  // A tile of the reticles, once it is widened.
  struct Tile {
    Rect rect;
    double* dealt;                   // The accumulator that it is dealt to.
    int first_place;                 // Among the widened reticles.
    uint8_t order[kProductSamples];  // The samples, with those whose tile is all 0 last.
    int open;                        // How many samples' tiles are not all 0.
    // This stays on, since a pixel that is NaN in one frame is likely to be so in the rest.
    bool hides;
  };

  // Fills in the tile's `order` and `open`, and widens the open samples' tiles.
  void WidenReticles(int32_t number, Tile& tile) {
    tile.open = 0;
    for (int i = 0, zeros = samples_; i < samples_; ++i) {
      const uint8_t* zero_tiles = scan_.resampling != nullptr
                                      ? nullptr
                                      : scan_.set.zero_tiles_of(scan_.placements[i].reticle);
      tile.order[zero_tiles != nullptr && zero_tiles[number] != 0 ? --zeros : tile.open++] = i;
    }
    if (scan_.resampling == nullptr) {
      reader_.WithDecoder([&](const auto& decoder) HWY_ATTR { WidenStored(decoder, tile); });
      return;
    }
    for (int i = 0; i < samples_; ++i) {
      float pixels[kTilePixels];
      ResampleRect(*scan_.resampling, scan_.degrees[i], tile.rect, pixels);
      const Rect whole{0, 0, tile.rect.height, tile.rect.width};
      WidenReticle(PlainPixels<float>(),
                   ViewOf(pixels, {whole.height, whole.width}, whole, scratch_.copies[0]),
                   TileExtent(whole), tile.first_place + i);
    }
  }

  template <typename Decoder>
  void WidenStored(const Decoder& decoder, const Tile& tile) {
    const DeviceSet& set = scan_.set;
    const auto reticle = [&](int i) {
      return scan_.placements[tile.order[std::min(i, tile.open - 1)]].reticle;
    };
    for (int i = 0; i < tile.open; ++i) {
      PrefetchTile(set, CornerOf(set, reticle(i + 1), tile.rect), tile.rect);
      WidenReticle(decoder, reader_.View(reticle(i), tile.rect, scratch_.copies[0]),
                   TileExtent(tile.rect), tile.first_place + i);
    }
  }

  template <typename Decoder>
  void WidenReticle(const Decoder& decoder, TileView tile, TileExtent extent, int place) {
    for (int row = 0, step = 0; row < extent.rows; ++row) {
      for (int run = 0; run < extent.runs; ++run, ++step) {
#pragma GCC unroll 8
        for (int pass = 0; pass < kVectors; ++pass) {
          Lanes& wide = scratch_.reticles[pass][place / kBlockSamples][step][place % kBlockSamples];
          hn::Store(decoder.At(tile.row(row) + run * Decoder::kRunBytes, FirstSlotOf(pass)),
                    Doubles(), wide.at);
        }
      }
    }
  }

  // Fills scratch_.lines. Prefetching them helps only frames that are evenly spaced, as a stack's
  // are and those of different sessions are not.
  void ListLines(Shape tile, int64_t pixel_bytes) {
    if (std::exchange(listed_, tile) == tile) return;
    const int64_t pitch = scan_.scene.shape.width * pixel_bytes;
    const int64_t row_bytes = tile.width * pixel_bytes;
    lines_ = 0;
    for (int64_t frame = 0; frame < kBlockFrames; ++frame) {
      for (int64_t row = 0; row < tile.height; ++row) {
        const int64_t start = (frame * scan_.scene.shape.height + row) * pitch;
        for (int64_t at = 0; at < row_bytes; at += kLineBytes)
          scratch_.lines[lines_++] = start + at;
        // A row seldom begins where a cache line does, and so may end in one more.
        if (pitch > row_bytes || row + 1 == tile.height)
          scratch_.lines[lines_++] = start + row_bytes - 1;
      }
    }
  }

  // Passes all the frames under the first `count` of tiles_.
  template <typename T>
  void AddTiles(int count) {
    if (count == 0) return;
    ListLines({tiles_[0].rect.height, tiles_[0].rect.width}, sizeof(T));
    for (int first = 0; first < frames_; first += kBlockFrames) {
      for (int i = 0; i < count; ++i) {
        const bool is_last = i + 1 == count;
        const Rect next = tiles_[is_last ? 0 : i + 1].rect;
        const int frame = is_last ? std::min(first + kBlockFrames, frames_ - 1) : first;
        const Placement at = product_.PlacementOn(frame);
        const int64_t corner =
            (int64_t{at.top} + next.top) * scan_.scene.shape.width + at.left + next.left;
        AddTile<T>(tiles_[i], first,
                   reinterpret_cast<uintptr_t>(product_.frames[frame]) + corner * sizeof(T));
      }
    }
  }

  // Takes one block of frames. `next` is the corner of the pixels that will be taken after these.
  template <typename T>
  void AddTile(Tile& tile, int first, uintptr_t next) {
    const int frames = std::min(kBlockFrames, frames_ - first);
    const int blocks = static_cast<int>(CeilDiv(tile.open, kBlockSamples));
    const Prefetcher ahead(next, scratch_.lines, lines_,
                           blocks * kVectors * TileExtent(tile.rect).steps() * kStepLines);
    ClippedView scenes[kBlockFrames];
    ViewFramesUnder(product_, first, tile.rect, std::span(scenes, frames), scratch_.copies);
    std::fill(scenes + frames, scenes + kBlockFrames, scenes[0]);
    if (!tile.hides) {
      Multiply<T, kArithmeticFor<T>>(tile, scenes, frames, ahead);
      const Lanes* const under_first = scratch_.waiting[kVectorLevels - 1][0].data();
      tile.hides = kArithmeticFor<T, true>.hides &&
                   !std::all_of(under_first, under_first + frames, IsFinite);
    }
    if (tile.hides) Multiply<T, kArithmeticFor<T, true>>(tile, scenes, frames, ahead);
    DealSums(tile, first, frames);
  }

  // Multiplies one block of frames by every reticle whose tile is not all 0.
  template <typename T, Arithmetic kHow>
  void Multiply(const Tile& tile, const ClippedView* scenes, int frames, Prefetcher ahead) {
    FramesPass pass{0, TileExtent(tile.rect), scenes, tile.first_place / kBlockSamples};
    const bool is_clipped =
        std::any_of(scenes, scenes + frames, std::mem_fn(&ClippedView::is_clipped));
    for (; pass.number < kVectors; ++pass.number) {
      if (is_clipped) WidenClipped<T>(scratch_, pass);
      for (int block = 0, samples = tile.open; samples > 0; ++block, samples -= kBlockSamples) {
        const auto multiply = block == 0 && !is_clipped ? KernelFor<T, kHow>(samples, frames)
                                                        : KernelFor<Widened, kHow>(samples, frames);
        multiply(scratch_, pass, block, ahead);
      }
    }
  }

  void DealSums(const Tile& tile, int first_frame, int frames) {
    for (int place = 0; place < tile.open; ++place) {
      const Lanes* sums = &scratch_.waiting[kVectorLevels - 1][place / kBlockSamples]
                                           [place % kBlockSamples * kBlockFrames];
      double* to = tile.dealt + first_frame * samples_ + tile.order[place];
      for (int i = 0; i < frames; ++i, to += samples_)
        *to += FoldLanes(Doubles(), hn::Load(Doubles(), sums[i].at));
    }
  }

  const Product& product_;
  const Scan& scan_;
  const ReticleReader reader_;
  RowScratch& scratch_;
  const int frames_;
  const int samples_;

  Tile tiles_[kMostTogether];
  Shape listed_;  // The shape of tile that scratch_.lines was filled for.
  int lines_ = 0;
};

void SumProductBlockHere(const Product& product, int32_t block) {
  thread_local const auto scratch = std::make_unique<RowScratch>();
  BlockProduct(product, *scratch).Run(block);
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumProductBlockHere);

int64_t TilesInCache() {
  static const int64_t tiles = std::max<int64_t>(
      sysconf(_SC_LEVEL2_CACHE_SIZE) / 2 / (kTilePixels * int64_t{sizeof(double)}), 32);
  return tiles;
}

void SumProductBlock(const Product& product, int32_t block) {
  HWY_DYNAMIC_DISPATCH(SumProductBlockHere)(product, block);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
