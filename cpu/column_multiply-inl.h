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

#include "cpu/column_reticles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {  // With internal linkage, the compiler inlines what has only one caller.

// Tuning. None of it changes a result.
constexpr int kMostPillarRows = 512;
// If the widened reticles do not stay in the cache, each turn's are fetched once for a group of
// frames, which has about this many pairs of a frame and a reticle.
constexpr int kGroupPairs = 2000;
// The most lines of later frames that are prefetched in one step, or in arranging one column.
constexpr int kStepLines = 2;
template <typename T>
constexpr int kColumnLines = sizeof(T) / 2;

constexpr int kLevels = std::bit_width(unsigned{kAccumulators});
constexpr int kMostRuns = kTileColumns / kAccumulators;

// How many widened panels of reticles stay in the cache while the frames pass under them.
int64_t PanelsInCache() { return TilesInCache() / kLanes; }

// The columns of a panel that one accumulator reads, in a block of frames.
template <typename T>
struct TurnColumns {
  PanelColumn<T> at[kMostRuns][kBlockFrames];
  uint64_t overrun;  // See PanelColumn::WidenRow.
};

// Each thread's working memory.
struct MacroTileScratch {
  WidePillar reticles;
  std::tuple<TurnColumns<uint8_t>, TurnColumns<uint16_t>, TurnColumns<float>, TurnColumns<double>>
      columns;
  Lanes frames[kMostSteps][kBlockFrames];  // Those columns, widened.
  // The lines of the pillar's columns for one turn, as offsets from the first pixel.
  std::ptrdiff_t
      lines[kBlockFrames * kMostRuns * (kMostPillarRows * sizeof(double) / kLineBytes + 1)];
  // For each block of a group, the sums of 1, 2, 4 and more turns that wait for their partners.
  std::vector<BlockSums> waiting;
};

// One turn of a panel, for a block of frames by reticles.
struct BlockTurn {
  int turn;
  int runs;
  const Lanes* reticles;
  BlockSums* waiting;  // The first level.
  int64_t level_pitch;
};

// What the work in hand prefetches: a later turn's frames, and the next turn's reticles.
struct Prefetches {
  ReadAhead frames;
  uintptr_t reticles;
  uintptr_t reticle_stride;
};

// Multiplies the block, and adds the sums that were waiting for it. The first block of reticles
// widens the frames as it goes.
template <typename T, int kSamples, Arithmetic kHow>
HWY_NOINLINE void MultiplyTurn(MacroTileScratch& scratch, const BlockTurn& block,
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
        scene = std::get<TurnColumns<T>>(scratch.columns)
                    .at[run][frame]
                    .WidenRow(PanelColumn<T>::PlaceOf(row));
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
  for (int turn = block.turn; turn % 2 == 1; turn /= 2, waiting += block.level_pitch) {
#pragma GCC unroll 24
    for (int i = 0; i < kSamples * kBlockFrames; ++i)
      sums[i] = hn::Add(hn::Load(d, (*waiting)[i].at), sums[i]);
  }
#pragma GCC unroll 24
  for (int i = 0; i < kSamples * kBlockFrames; ++i) hn::Store(sums[i], d, (*waiting)[i].at);
}

// The smallest kernel that holds so many reticles. What it computes past them is never read.
template <typename T, Arithmetic kHow>
auto KernelFor(int samples) {
  if (samples == 1) return &MultiplyTurn<T, 1, kHow>;
  return samples == 2 ? &MultiplyTurn<T, 2, kHow> : &MultiplyTurn<T, kBlockSamples, kHow>;
}

template <typename T>
void Grow(std::vector<T>& room, int64_t size) {
  if (std::ssize(room) < size) room.resize(size);
}

// The sums of each tile of one pillar, for all of a product's frames, which are of type T.
template <typename T>
class PillarProduct {
 public:
  // The pillar's reticles are in the scratch memory. `hides` is as in Arithmetic, and is set once a
  // pixel turns out not to be finite.
  PillarProduct(const Product& product, MacroTileScratch& scratch, Rect pillar, bool& hides)
      : product_(product),
        scratch_(scratch),
        hides_(hides),
        scene_(product.scan.scene.shape),
        under_{product.scan.placements[0].top + pillar.top,
               product.scan.placements[0].left + pillar.left, pillar.height, pillar.width},
        seen_(Intersection(under_, {0, 0, scene_.height, scene_.width})),
        frames_(static_cast<int>(product.frames.size())),
        runs_(TileExtent(pillar).runs),
        panels_(static_cast<int>(CeilDiv(pillar.height, kPanelRows))),
        reticles_(scratch.reticles.count()),
        reticle_blocks_(static_cast<int>(CeilDiv(reticles_, kBlockSamples))) {}

  // A pair is a frame and a sample. Its panels' sums go to `sums + pair * pitch`.
  void Run(Lanes* sums, int64_t pitch) {
    ListLines();
    const int64_t samples = std::ssize(product_.scan.placements);
    const int frame_blocks = static_cast<int>(CeilDiv(frames_, kBlockFrames));
    const int most =
        reticles_ * panels_ <= PanelsInCache() ? 1 : kGroupPairs / kBlockFrames / reticles_;
    const int group = static_cast<int>(CeilDiv(frame_blocks, CeilDiv(frame_blocks, most)));
    level_pitch_ = int64_t{group} * panels_ * reticle_blocks_;
    Grow(scratch_.waiting, kLevels * level_pitch_);
    const BlockSums* folded = &scratch_.waiting[(kLevels - 1) * level_pitch_];
    // The sums of a panel, for a frame of the group under the reticle at a place.
    const auto sums_of = [&](int frame, int place, int panel) -> const Lanes& {
      const BlockSums& block = folded[(frame / kBlockFrames * panels_ + panel) * reticle_blocks_ +
                                      place / kBlockSamples];
      return block[place % kBlockSamples * kBlockFrames + frame % kBlockFrames];
    };
    for (int first = 0; first < frames_; first += group * kBlockFrames) {
      const int frames = std::min(group * kBlockFrames, frames_ - first);
      const int blocks = static_cast<int>(CeilDiv(frames, kBlockFrames));
      SumGroup(first, blocks);
      for (int i = 0; std::is_floating_point_v<T> && !hides_ && i < frames * panels_; ++i) {
        hides_ = !IsFinite(sums_of(i % frames, 0, i / frames));
        if (hides_) SumGroup(first, blocks);
      }
      for (int i = 0; i < frames; ++i) {
        for (int sample = 0; sample < samples; ++sample, sums += pitch) {
          const int place = scratch_.reticles.place_of(sample);
          for (int panel = 0; panel < panels_; ++panel) sums[panel] = sums_of(i, place, panel);
        }
      }
    }
  }

 private:
  static int AccumulatorOf(int turn) {
    static constexpr auto kOwners = [] {
      std::array<int, kAccumulators> owners{};
      for (int i = 0; i < kAccumulators; ++i) owners[i] = OwnerOf(i, kAccumulators);
      return owners;
    }();
    return kOwners[static_cast<unsigned>(turn) % kAccumulators];
  }

  // Fills scratch_.lines.
  void ListLines() {
    const int64_t bytes = under_.height * int64_t{sizeof(T)};
    for (int64_t frame = 0; frame < kBlockFrames; ++frame) {
      for (int64_t run = 0; run < runs_; ++run) {
        const int64_t start =
            (frame * scene_.width + run * kAccumulators) * scene_.height * int64_t{sizeof(T)};
        for (int64_t at = 0; at < bytes; at += kLineBytes) scratch_.lines[lines_++] = start + at;
        scratch_.lines[lines_++] = start + bytes - 1;  // A column seldom begins on a line.
      }
    }
  }

  // Every turn of `blocks` blocks of frames from `first`.
  void SumGroup(int first, int blocks) {
    const int steps = panels_ * reticle_blocks_ * kTileRows * runs_;
    const int prefetches = steps * kStepLines + panels_ * runs_ * kBlockFrames * kColumnLines<T>;
    const int64_t turn_bytes = int64_t{panels_} * reticles_ * kMostSteps * int64_t{sizeof(Lanes)};
    const uintptr_t reticle_stride =
        blocks > 1 ? std::min<int64_t>(kLineBytes, turn_bytes / blocks / steps) : 0;
    // The block whose pixels are prefetched. Past the last turn, it is in the next group.
    const int distance = reticle_blocks_ > 4 ? 1 : 2;
    int later_turn = distance / blocks;
    int later_block = distance % blocks;
    for (int turn = 0; turn < kAccumulators; ++turn) {
      auto next_reticles =
          reinterpret_cast<uintptr_t>(scratch_.reticles.steps(AccumulatorOf(turn + 1)));
      for (int block = 0; block < blocks; ++block) {
        const int later_frame =
            first + (later_block + later_turn / kAccumulators * blocks) * kBlockFrames;
        const int64_t later_pixel =
            int64_t{under_.left + AccumulatorOf(later_turn)} * scene_.height + under_.top;
        const uintptr_t corner =
            reinterpret_cast<uintptr_t>(product_.frames[std::min(later_frame, frames_ - 1)]) +
            later_pixel * sizeof(T);
        Prefetches ahead{
            {corner, scratch_.lines, lines_, prefetches}, next_reticles, reticle_stride};
        SumBlock(turn, first + block * kBlockFrames,
                 &scratch_.waiting[int64_t{block} * panels_ * reticle_blocks_], ahead);
        next_reticles = ahead.reticles;
        if (++later_block < blocks) continue;
        later_block = 0;
        ++later_turn;
      }
    }
  }

  // For the block of reticles from `place`.
  template <Arithmetic kHow>
  auto KernelAt(int place) const {
    using Again = std::conditional_t<std::is_same_v<T, double>, T, Widened>;
    return place == 0 ? KernelFor<T, kHow>(reticles_) : KernelFor<Again, kHow>(reticles_ - place);
  }

  // One turn of the block of frames from `first`.
  void SumBlock(int turn, int first, BlockSums* waiting, Prefetches& ahead) {
    const int accumulator = AccumulatorOf(turn);
    const Lanes* reticles = scratch_.reticles.steps(accumulator);
    for (int panel = 0; panel < panels_; ++panel, reticles += int64_t{reticles_} * kMostSteps) {
      ArrangeColumns(first, under_.top + panel * kPanelRows, under_.left + accumulator,
                     ahead.frames);
      for (int place = 0; place < reticles_; place += kBlockSamples) {
        const auto multiply =
            hides_ ? KernelAt<kArithmeticFor<T, true>>(place) : KernelAt<kArithmeticFor<T>>(place);
        multiply(scratch_,
                 {turn, runs_, reticles + int64_t{place} * kMostSteps, waiting++, level_pitch_},
                 ahead);
      }
    }
  }

  // Takes every 32nd column of a panel from `left`, in the block of frames from `first`. They are
  // dark outside the scene, and past the reticle's edge.
  HWY_NOINLINE void ArrangeColumns(int first, int top, int left, ReadAhead& read_ahead) {
    ReadAhead ahead = read_ahead;
    const int frames = std::min(kBlockFrames, frames_ - first);
    const int seen_top = std::max(top, seen_.top);
    const int rows = std::min(top + kPanelRows, seen_.top + seen_.height) - seen_top;
    const std::byte* const* pixels = &product_.frames[first];
    for (int run = 0; run < runs_; ++run, left += kAccumulators) {
      PanelColumn<T>* const columns = std::get<TurnColumns<T>>(scratch_.columns).at[run];
      const bool is_seen = rows > 0 && left >= seen_.left && left < seen_.left + seen_.width;
      const int64_t start = int64_t{left} * scene_.height + seen_top;
      if (!is_seen || rows < kPanelRows) {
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
    read_ahead = ahead;
  }

  const Product& product_;
  MacroTileScratch& scratch_;
  bool& hides_;
  const Shape scene_;
  const Rect under_;  // The pillar's place in the scene,
  const Rect seen_;   // and the part of that which is inside it.
  const int frames_;
  const int runs_;
  const int panels_;
  const int reticles_;
  const int reticle_blocks_;
  int lines_ = 0;            // How many of scratch_.lines there are.
  int64_t level_pitch_ = 0;  // In scratch_.waiting.
};

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RETICLE_CPU_COLUMN_MULTIPLY_INL_H_
