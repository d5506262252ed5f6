// Multiplies column-major frames by one macro tile of the reticles, for column_sums.cc. The 32
// accumulators each have a pass over the frames, in the order in which the fold adds them.
#if defined(RETICLE_CPU_COLUMN_MULTIPLY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RETICLE_CPU_COLUMN_MULTIPLY_INL_H_
#undef RETICLE_CPU_COLUMN_MULTIPLY_INL_H_
#else
#define RETICLE_CPU_COLUMN_MULTIPLY_INL_H_
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <vector>

#include "cpu/column_pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {  // With internal linkage, the compiler inlines what has only one caller.

// These constants are tuning, and change no result.
constexpr int kMostMacroTileRows = 512;
// If the widened reticles do not stay in the cache, each pass fetches them once for a group of
// frames, which has about this many pairs of a frame and a reticle.
constexpr int kGroupPairs = 2000;
// The most cache lines of later frames that are prefetched in arranging one column.
template <typename T>
constexpr int kColumnLines = sizeof(T) / 2;

constexpr int kAccumulatorLevels = std::bit_width(unsigned{kAccumulators});
constexpr int kMostRuns = kTileColumns / kAccumulators;

// How many widened tile vectors of reticles stay in the cache while the frames pass under them.
int64_t TileVectorsInCache() { return TilesInCache() / kLanes; }

// The columns of a tile vector that one accumulator reads, in a register block of frames.
template <typename T>
struct PassColumns {
  ArrangedColumn<T> at[kMostRuns][kBlockFrames];
  uint64_t overrun;  // ArrangedColumn::WidenRow may read into this.
};

// Each thread's working memory.
struct ColumnScratch {
  WideReticles reticles;
  std::tuple<PassColumns<uint8_t>, PassColumns<uint16_t>, PassColumns<float>, PassColumns<double>>
      columns;
  Lanes frames[kMostSteps][kBlockFrames];  // One of `columns`, widened.
  // The cache lines that one pass reads of a block of frames, as offsets from its first pixel.
  std::ptrdiff_t
      lines[kBlockFrames * kMostRuns * (kMostMacroTileRows * sizeof(double) / kLineBytes + 1)];
  // For each block of a group, the sums of 1, 2, 4 and more passes that the fold has yet to add.
  std::vector<BlockSums> waiting;
  // For each frame and sample, the sums of each tile vector of a row of macro tiles.
  std::vector<Lanes> tile_sums;
  // For each frame and sample, the accumulators that tiles are dealt to.
  std::vector<double> dealt;
};

// One pass over a tile vector, for a register block of frames by reticles.
struct BlockPass {
  int pass;
  int runs;
  const Lanes* reticles;
  BlockSums* waiting;  // The first level of ColumnScratch::waiting.
  int64_t level_pitch;
};

// What a pass prefetches: a later pass's frames, and the next pass's reticles.
struct Prefetches {
  Prefetcher frames;
  uintptr_t reticles;
  uintptr_t reticle_stride;
};

// The micro-kernel multiplies a register block, and folds in the sums that were waiting for it. The
// first block of reticles widens the frames as it goes.
template <typename T, int kSamples, Arithmetic kHow>
HWY_NOINLINE void MultiplyPass(ColumnScratch& scratch, const BlockPass& block,
                               Prefetches& prefetches) {
  const Doubles d;
  Prefetches ahead = prefetches;
  Vector sums[kSamples * kBlockFrames];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = hn::Zero(d);
  const Lanes* reticles = block.reticles;
  auto* wide = scratch.frames;
  const int runs = block.runs;
  for (int steps = kTileRows * runs, row = 0, run = 0; steps > 0; --steps, ++reticles, ++wide) {
#pragma GCC unroll 2
    for (int i = 0; i < kStepLines; ++i) ahead.frames.Step();
    Prefetch<Cache::kSecond>(nullptr, ahead.reticles += ahead.reticle_stride);
    Vector masks[kSamples];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kSamples; ++i) masks[i] = hn::Load(d, reticles[i * kMostSteps].at);
#pragma GCC unroll 6
    for (int frame = 0; frame < kBlockFrames; ++frame) {
      Vector scene;
      if constexpr (std::is_same_v<T, Widened>) {
        scene = hn::Load(d, (*wide)[frame].at);
      } else {
        scene = std::get<PassColumns<T>>(scratch.columns)
                    .at[run][frame]
                    .WidenRow(ArrangedColumn<T>::PlaceOf(row));
        if (kSamples == kBlockSamples && !std::is_same_v<T, double>)
          hn::Store(scene, d, (*wide)[frame].at);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kSamples; ++i) {
        Vector& sum = sums[i * kBlockFrames + frame];
        sum = AddProducts<kHow>(masks[i], scene, sum);
      }
    }
    if (++run < runs) continue;
    run = 0;
    ++row;
  }
  prefetches = ahead;
  BlockSums* waiting = block.waiting;
  for (int pass = block.pass; pass % 2 == 1; pass /= 2, waiting += block.level_pitch) {
#pragma GCC unroll 24
    for (int i = 0; i < kSamples * kBlockFrames; ++i)
      sums[i] = hn::Add(hn::Load(d, (*waiting)[i].at), sums[i]);
  }
#pragma GCC unroll 24
  for (int i = 0; i < kSamples * kBlockFrames; ++i) hn::Store(sums[i], d, (*waiting)[i].at);
}

// The smallest micro-kernel for `samples` reticles. What it computes past them is never read.
template <typename T, Arithmetic kHow>
auto KernelFor(int samples) {
  if (samples == 1) return &MultiplyPass<T, 1, kHow>;
  return samples == 2 ? &MultiplyPass<T, 2, kHow> : &MultiplyPass<T, kBlockSamples, kHow>;
}

template <typename T>
void Grow(std::vector<T>& room, int64_t size) {
  if (std::ssize(room) < size) room.resize(size);
}

// Sums each tile of one macro tile, for all of a product's frames, which are of type T.
template <typename T>
class MacroTileProduct {
 public:
  // `scratch.reticles` must have been filled. `hides` is as in Arithmetic, and is set once a pixel
  // turns out not to be finite.
  MacroTileProduct(const Product& product, ColumnScratch& scratch, Rect macro_tile, bool& hides)
      : product_(product),
        scratch_(scratch),
        hides_(hides),
        scene_(product.scan.scene.shape),
        under_{product.scan.placements[0].top + macro_tile.top,
               product.scan.placements[0].left + macro_tile.left, macro_tile.height,
               macro_tile.width},
        seen_(Intersection(under_, {0, 0, scene_.height, scene_.width})),
        frames_(static_cast<int>(product.frames.size())),
        runs_(TileExtent(macro_tile).runs),
        tile_vectors_(static_cast<int>(CeilDiv(macro_tile.height, kTileVectorRows))),
        reticles_(scratch.reticles.count()),
        reticle_blocks_(static_cast<int>(CeilDiv(reticles_, kBlockSamples))) {}

  // A pair is a frame and a sample. Its tile vectors' sums go to `sums + pair * pitch`.
  void Run(Lanes* sums, int64_t pitch) {
    ListLines();
    const int64_t samples = std::ssize(product_.scan.placements);
    const int frame_blocks = static_cast<int>(CeilDiv(frames_, kBlockFrames));
    const int most = reticles_ * tile_vectors_ <= TileVectorsInCache()
                         ? 1
                         : kGroupPairs / kBlockFrames / reticles_;
    const int group = static_cast<int>(CeilDiv(frame_blocks, CeilDiv(frame_blocks, most)));
    level_pitch_ = int64_t{group} * tile_vectors_ * reticle_blocks_;
    Grow(scratch_.waiting, kAccumulatorLevels * level_pitch_);
    const BlockSums* folded = &scratch_.waiting[(kAccumulatorLevels - 1) * level_pitch_];
    // The sums of tile vector `v`, for a frame of the group under the reticle at a place.
    const auto sums_of = [&](int frame, int place, int v) -> const Lanes& {
      const BlockSums& block = folded[(frame / kBlockFrames * tile_vectors_ + v) * reticle_blocks_ +
                                      place / kBlockSamples];
      return block[place % kBlockSamples * kBlockFrames + frame % kBlockFrames];
    };
    for (int first = 0; first < frames_; first += group * kBlockFrames) {
      const int frames = std::min(group * kBlockFrames, frames_ - first);
      const int blocks = static_cast<int>(CeilDiv(frames, kBlockFrames));
      SumGroup(first, blocks);
      for (int i = 0; std::is_floating_point_v<T> && !hides_ && i < frames * tile_vectors_; ++i) {
        hides_ = !IsFinite(sums_of(i % frames, 0, i / frames));
        if (hides_) SumGroup(first, blocks);
      }
      for (int i = 0; i < frames; ++i) {
        for (int sample = 0; sample < samples; ++sample, sums += pitch) {
          const int place = scratch_.reticles.place_of(sample);
          for (int v = 0; v < tile_vectors_; ++v) sums[v] = sums_of(i, place, v);
        }
      }
    }
  }

 private:
  static int AccumulatorOf(int pass) {
    static constexpr auto kOrder = [] {
      std::array<int, kAccumulators> order{};
      for (int i = 0; i < kAccumulators; ++i) order[i] = BitReversed(i, kAccumulators);
      return order;
    }();
    return kOrder[static_cast<unsigned>(pass) % kAccumulators];
  }

  void ListLines() {
    const int64_t bytes = under_.height * int64_t{sizeof(T)};
    for (int64_t frame = 0; frame < kBlockFrames; ++frame) {
      for (int64_t run = 0; run < runs_; ++run) {
        const int64_t start =
            (frame * scene_.width + run * kAccumulators) * scene_.height * int64_t{sizeof(T)};
        for (int64_t at = 0; at < bytes; at += kLineBytes) scratch_.lines[lines_++] = start + at;
        scratch_.lines[lines_++] = start + bytes - 1;  // A column may end in one more line.
      }
    }
  }

  // Runs every pass for `blocks` blocks of frames, from frame `first`.
  void SumGroup(int first, int blocks) {
    const int steps = tile_vectors_ * reticle_blocks_ * kTileRows * runs_;
    const int prefetches =
        steps * kStepLines + tile_vectors_ * runs_ * kBlockFrames * kColumnLines<T>;
    const int64_t pass_bytes =
        int64_t{tile_vectors_} * reticles_ * kMostSteps * int64_t{sizeof(Lanes)};
    const uintptr_t reticle_stride =
        blocks > 1 ? std::min<int64_t>(kLineBytes, pass_bytes / blocks / steps) : 0;
    // Pixels are prefetched `distance` blocks ahead, which after the last pass is the next group.
    const int distance = reticle_blocks_ > 4 ? 1 : 2;
    int later_pass = distance / blocks;
    int later_block = distance % blocks;
    for (int pass = 0; pass < kAccumulators; ++pass) {
      auto next_reticles =
          reinterpret_cast<uintptr_t>(scratch_.reticles.steps(AccumulatorOf(pass + 1)));
      for (int block = 0; block < blocks; ++block) {
        const int later_frame =
            first + (later_block + later_pass / kAccumulators * blocks) * kBlockFrames;
        const int64_t later_pixel =
            int64_t{under_.left + AccumulatorOf(later_pass)} * scene_.height + under_.top;
        const uintptr_t corner =
            reinterpret_cast<uintptr_t>(product_.frames[std::min(later_frame, frames_ - 1)]) +
            later_pixel * sizeof(T);
        Prefetches ahead{
            {corner, scratch_.lines, lines_, prefetches}, next_reticles, reticle_stride};
        SumBlock(pass, first + block * kBlockFrames,
                 &scratch_.waiting[int64_t{block} * tile_vectors_ * reticle_blocks_], ahead);
        next_reticles = ahead.reticles;
        if (++later_block < blocks) continue;
        later_block = 0;
        ++later_pass;
      }
    }
  }

  // The micro-kernel for the block of reticles that begins at `place`.
  template <Arithmetic kHow>
  auto KernelAt(int place) const {
    using Again = std::conditional_t<std::is_same_v<T, double>, T, Widened>;
    return place == 0 ? KernelFor<T, kHow>(reticles_) : KernelFor<Again, kHow>(reticles_ - place);
  }

  // Runs one pass for the block of frames that begins at `first`.
  void SumBlock(int pass, int first, BlockSums* waiting, Prefetches& ahead) {
    const int accumulator = AccumulatorOf(pass);
    const Lanes* reticles = scratch_.reticles.steps(accumulator);
    for (int v = 0; v < tile_vectors_; ++v, reticles += int64_t{reticles_} * kMostSteps) {
      ArrangeColumns(first, under_.top + v * kTileVectorRows, under_.left + accumulator,
                     ahead.frames);
      for (int place = 0; place < reticles_; place += kBlockSamples) {
        const auto multiply =
            hides_ ? KernelAt<kArithmeticFor<T, true>>(place) : KernelAt<kArithmeticFor<T>>(place);
        multiply(scratch_,
                 {pass, runs_, reticles + int64_t{place} * kMostSteps, waiting++, level_pitch_},
                 ahead);
      }
    }
  }

  // Arranges every 32nd column of a tile vector from `left`, in the block of frames from `first`.
  // Pixels outside the scene, or past the reticle's edge, become 0.
  HWY_NOINLINE void ArrangeColumns(int first, int top, int left, Prefetcher& prefetcher) {
    Prefetcher ahead = prefetcher;
    const int frames = std::min(kBlockFrames, frames_ - first);
    const int seen_top = std::max(top, seen_.top);
    const int rows = std::min(top + kTileVectorRows, seen_.top + seen_.height) - seen_top;
    const std::byte* const* pixels = &product_.frames[first];
    for (int run = 0; run < runs_; ++run, left += kAccumulators) {
      ArrangedColumn<T>* const columns = std::get<PassColumns<T>>(scratch_.columns).at[run];
      const bool is_seen = rows > 0 && left >= seen_.left && left < seen_.left + seen_.width;
      const int64_t start = int64_t{left} * scene_.height + seen_top;
      if (!is_seen || rows < kTileVectorRows) {
        for (int i = 0; i < frames; ++i) {
          std::ranges::fill(columns[i].arranged, T{0});
          if (is_seen)
            std::copy_n(reinterpret_cast<const T*>(pixels[i]) + start, rows,
                        columns[i].arranged + (seen_top - top));
        }
        for (int i = 0; i < frames && is_seen; ++i) columns[i].Fill(columns[i].arranged);
        continue;
      }
      for (int i = 0; i < frames; ++i) {
#pragma GCC unroll 4
        for (int line = 0; line < kColumnLines<T>; ++line) ahead.Step();
        columns[i].Fill(reinterpret_cast<const T*>(pixels[i]) + start);
      }
    }
    prefetcher = ahead;
  }

  const Product& product_;
  ColumnScratch& scratch_;
  bool& hides_;
  const Shape scene_;
  const Rect under_;  // The macro tile's place in the scene.
  const Rect seen_;   // The part of under_ that is inside the scene.
  const int frames_;
  const int runs_;
  const int tile_vectors_;
  const int reticles_;
  const int reticle_blocks_;
  int lines_ = 0;            // How many of scratch_.lines are filled.
  int64_t level_pitch_ = 0;  // From one level of scratch_.waiting to the next.
};

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_COLUMN_MULTIPLY_INL_H_
