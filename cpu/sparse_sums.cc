// A vector's lanes are frames, so every lane follows the same order of summation, and one branch
// serves them all. The open parts of a window are first widened and transposed, so that each pixel
// is a few vectors. Then every tile that lies over the window is summed from those.
#include "cpu/sparse_sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "core/numerics/pixels.h"
#include "cpu/highway_targets.h"
#include "cpu/tile_view.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/stored_pixels-inl.h"
#include "cpu/vectors-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// These constants are tuning, and change no result. A group is this many vectors of frames.
constexpr int kGroupVectors = std::min(kSparseFrames / kLanes, 4);
// A window is read in pieces of this many pixels of a row.
constexpr int kPiecePixels = 8;

// One number for each frame of a group.
template <int kCount>
struct alignas(kLanes * sizeof(double)) Numbers {
  double at[kCount][kLanes];
};

// Each thread's working memory.
struct SparseScratch {
  Numbers<kGroupVectors> pixels[kTilePixels];
  TileCopy copies[kLanes];
};

// The parts of a window that its tiles read.
struct OpenParts {
  std::array<uint16_t, kTileRows> pieces{};  // For each row, a bit for each piece.
  Rect box;                                  // Around those.
};

OpenParts FindOpenParts(const SparseIndex& index, std::span<const TileUse> uses) {
  static_assert(kTileRows * kTileColumns / kPiecePixels == 128);
  constexpr int kRowBits = kTileColumns / kPiecePixels;
  // For each count of rows, the first piece of each of them.
  static constexpr auto kFirstPieces = [] {
    std::array<__uint128_t, kTileRows + 1> bits{};
    for (int row = 0; row < kTileRows; ++row) bits[row + 1] = bits[row] << kRowBits | 1;
    return bits;
  }();
  __uint128_t all = 0;
  unsigned rows = 0;
  unsigned in_any_row = 0;
  for (const TileUse use : uses) {
    const SparseTile& tile = index.tiles[use.tile];
    const unsigned pieces =
        (2U << (tile.left + tile.width - 1) / kPiecePixels) - (1U << tile.left / kPiecePixels);
    all |= (kFirstPieces[tile.top + tile.height] ^ kFirstPieces[tile.top]) * pieces;
    rows |= ((1U << tile.height) - 1) << tile.top;
    in_any_row |= pieces;
  }
  const int top = std::countr_zero(rows);
  const int left = std::countr_zero(in_any_row) * kPiecePixels;
  return {std::bit_cast<std::array<uint16_t, kTileRows>>(all),
          {top, left, static_cast<int>(std::bit_width(rows)) - top,
           static_cast<int>(std::bit_width(in_any_row)) * kPiecePixels - left}};
}

HWY_INLINE void Transpose([[maybe_unused]] Vector (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 3
  for (int size = 1; size < kLanes; size *= 2) {
    Vector next[kLanes];
#pragma GCC unroll 4
    for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(Doubles(), square[2 * i + 1], square[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(Doubles(), square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

// One vector of frames under a window.
struct FramesUnder {
  const OpenParts& open;
  ClippedView views[kLanes];  // Of the open box.
  bool skips_nans;
  double* first;   // Where the vector for the window's first pixel goes.
  int64_t stride;  // From one pixel's to the next's.
};

template <typename T>
HWY_NOINLINE void WidenPieces(const FramesUnder& of) {
  const Doubles d;
  const Rect box = of.open.box;
  const T* corners[kLanes];
#pragma GCC unroll 8
  for (int i = 0; i < kLanes; ++i) corners[i] = reinterpret_cast<const T*>(of.views[i].corner);
  const int64_t pitch = of.views[0].pitch / int64_t{sizeof(T)};
  const int64_t stride = of.stride;
  const int first_whole = std::ranges::max(of.views, {}, &ClippedView::first).first;
  const int end_whole = std::ranges::min(of.views, {}, &ClippedView::end).end;
  const bool skips_nans = kArithmeticFor<T, true>.hides && of.skips_nans;
  for (int row = box.top; row < box.top + box.height; ++row) {
    double* const to_row = of.first + row * kTileColumns * stride;
    for (unsigned pieces = of.open.pieces[row]; pieces != 0; pieces &= pieces - 1) {
      const int left = std::countr_zero(pieces) * kPiecePixels;
      for (int column = left; column < left + kPiecePixels; column += kLanes) {
        Vector square[kLanes];
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i) {
          square[i] = Widen(corners[i] + ((row - box.top) * pitch + column - box.left));
          if (skips_nans) square[i] = hn::IfThenElseZero(hn::Eq(square[i], square[i]), square[i]);
        }
        if (const int at = column - box.left; at < first_whole || at + kLanes > end_whole) {
#pragma GCC unroll 8
          for (int i = 0; i < kLanes; ++i) {
            square[i] =
                hn::IfThenElseZero(LanesBetween(at, of.views[i].first, of.views[i].end), square[i]);
          }
        }
        Transpose(square);
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i) hn::Store(square[i], d, to_row + (column + i) * stride);
      }
    }
  }
}

// Sums that wait to be added, as in core/numerics/sparse.h.
template <int kCount, int kDepth>
class SumStack {
 public:
  // Pushes `sums`, after so many additions.
  HWY_INLINE void Push(Vector (&sums)[kCount], int additions) {
    for (; additions > 0; --additions) {
      --depth_;
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i)
        sums[i] = hn::Add(hn::Load(Doubles(), waiting_[depth_].at[i]), sums[i]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) hn::Store(sums[i], Doubles(), waiting_[depth_].at[i]);
    ++depth_;
  }

  Numbers<kCount> Total() const { return depth_ > 0 ? waiting_[0] : Numbers<kCount>{}; }

 private:
  Numbers<kCount> waiting_[kDepth];
  int depth_ = 0;
};

// Sums some tiles for a group of frames. Sums that are exact take one accumulator, and so no
// branch.
template <int kCount, bool kIsExact, Arithmetic kHow>
HWY_NOINLINE void SumUses(const SparseView& set, std::span<const TileUse> uses,
                          const Numbers<kCount>* pixels, Numbers<kCount>* tile_sums) {
  const Doubles d;
  for (const TileUse use : uses) {
    const SparseTile& tile = set.tiles[use.tile];
    SumStack<kCount, kEntryStackDepth> stack;
    Vector sums[kCount];
#pragma GCC unroll 4
    for (Vector& sum : sums) sum = hn::Zero(d);
    for (const SparseEntry& entry : std::span(set.entries + tile.first_entry, tile.entries)) {
      const Vector value = hn::Set(d, entry.value);
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i)
        sums[i] = AddProducts<kHow>(value, hn::Load(d, pixels[entry.pixel].at[i]), sums[i]);
      if (kIsExact || entry.end == 0) continue;
      stack.Push(sums, entry.end - 1);
#pragma GCC unroll 4
      for (Vector& sum : sums) sum = hn::Zero(d);
    }
    if (kIsExact) stack.Push(sums, 0);
    tile_sums[use.sum] = stack.Total();
  }
}

// Sums a group of a product's frames. Lanes past the last frame repeat another.
template <int kCount>
class SparseGroup {
 public:
  SparseGroup(const Product& product, const SparsePlan& plan, SparseScratch& scratch)
      : product_(product),
        set_(product.scan.set.sparse),
        plan_(plan),
        scratch_(scratch),
        frames_(static_cast<int>(product.frames.size())),
        pixels_(reinterpret_cast<Numbers<kCount>*>(scratch.pixels)),
        tile_sums_(new Numbers<kCount>[plan.uses.size()]) {}

  void Run() {
    const DeviceScene& scene = product_.scan.scene;
    auto* sum_uses = &SumUses<kCount, true, Arithmetic{}>;
    void (*widen)(const FramesUnder&) = nullptr;
    WithLoadedType(scene.type, [&]<typename T>(T /*pixel*/) {
      widen = &WidenPieces<T>;
      if (!product_.scan.IsExact()) sum_uses = &SumUses<kCount, false, kArithmeticFor<T>>;
    });
    OpenParts next = plan_.windows.empty() ? OpenParts{} : OpenPartsOf(0);
    for (size_t i = 0; i < plan_.windows.size(); ++i) {
      const size_t later = std::min(i + 1, plan_.windows.size() - 1);
      const OpenParts open = std::exchange(next, OpenPartsOf(later));
      for (int vector = 0; vector * kLanes < frames_; ++vector) {
        PrefetchFrames(vector * kLanes, plan_.windows[later], next.box);
        FramesUnder under{
            open, {}, SkipsNans(scene.missing, scene.type), pixels_[0].at[vector], kCount * kLanes};
        ViewFrames(vector * kLanes, plan_.windows[i], open.box, under.views);
        widen(under);
      }
      sum_uses(set_, UsesOf(i), pixels_, tile_sums_.get());
    }
    for (size_t sample = 0; sample < plan_.samples.size(); ++sample) AddUpTiles(sample);
  }

 private:
  std::span<const TileUse> UsesOf(size_t window) const {
    return std::span(plan_.uses)
        .subspan(plan_.windows[window].first_use, plan_.windows[window].uses);
  }
  OpenParts OpenPartsOf(size_t window) const { return FindOpenParts(*set_.index, UsesOf(window)); }

  void ViewFrames(int first, const TileWindow& window, Rect box, ClippedView (&views)[kLanes]) {
    const int count = std::min(kLanes, frames_ - first);
    const Placement at = product_.scan.placements[0];
    ViewFramesUnder(
        product_, first,
        {window.top + box.top - at.top, window.left + box.left - at.left, box.height, box.width},
        std::span(views, count), scratch_.copies);
    std::fill(views + count, views + kLanes, views[0]);
  }

  void PrefetchFrames(int first, const TileWindow& window, Rect box) const {
    const DeviceScene& scene = product_.scan.scene;
    const int64_t bytes = PixelBytes(scene.type);
    for (int frame = first; frame < std::min(first + kLanes, frames_); ++frame) {
      const Shift shift = product_.shifts.empty() ? Shift{} : product_.shifts[frame];
      int64_t corner = (int64_t{window.top} + box.top + shift.down) * scene.shape.width +
                       window.left + box.left + shift.right;
      for (int row = 0; row < box.height; ++row, corner += scene.shape.width)
        Prefetch<Cache::kSecond>(product_.frames[frame], corner * bytes, box.width * bytes + 1);
    }
  }

  void AddUpTiles(size_t sample) {
    const auto [first, count] = plan_.samples[sample];
    SumStack<kCount, kTileStackDepth> stack;
    for (uint32_t tile = 0; tile < count; ++tile) {
      Vector sums[kCount];
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i)
        sums[i] = hn::Load(Doubles(), tile_sums_[first.sum + tile].at[i]);
      stack.Push(sums, set_.tiles[first.tile + tile].additions);
    }
    const Numbers<kCount> total = stack.Total();
    double* radiance = product_.scan.radiances.data() + sample;
    for (int frame = 0; frame < frames_; ++frame) {
      // Adding +0 mends a -0 from products that underflowed.
      radiance[frame * product_.pitch] =
          WithCanonicalNan(total.at[frame / kLanes][frame % kLanes] + 0.0);
    }
  }

  const Product& product_;
  const SparseView& set_;
  const SparsePlan& plan_;
  SparseScratch& scratch_;
  const int frames_;
  Numbers<kCount>* const pixels_;
  const std::unique_ptr<Numbers<kCount>[]> tile_sums_;
};

}  // namespace

void SumSparseHere(const Product& product, const SparsePlan& plan) {
  thread_local const auto scratch = std::make_unique<SparseScratch>();
  const int64_t frames = std::ssize(product.frames);
  for (int64_t first = 0; first < frames; first += kGroupVectors * kLanes) {
    const Product group = product.Part(first, kGroupVectors * kLanes, 0, std::ssize(plan.samples));
    std::ssize(group.frames) > kLanes ? SparseGroup<kGroupVectors>(group, plan, *scratch).Run()
                                      : SparseGroup<1>(group, plan, *scratch).Run();
  }
}

}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumSparseHere);

void SumSparse(const Product& product, const SparsePlan& plan) {
  HWY_DYNAMIC_DISPATCH(SumSparseHere)(product, plan);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
