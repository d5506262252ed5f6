// A vector's lanes are pixels of an image, each with a chain of its own. A few rows of weights each
// stream through the reticles. For more, a chain's reticles are widened into a panel, and
// multiplied as a matrix. A sparse set's entries are added one by one.
#include "cpu/adjoint_sums.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/numerics/adjoint.h"
#include "cpu/byte_lookup.h"
#include "cpu/highway_targets.h"
#include "cpu/tile_view.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/adjoint_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/term_reader-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// A weight has all of a float64's bits, so no product is exact.
constexpr Arithmetic kFused = kArithmeticFor<double>;

double* PixelOf(const BackProjection& projection, int64_t row, Rect block) {
  return projection.images + row * projection.pitch + PixelsBefore(block, projection.region);
}

// The part of the scene that a use may change.
HWY_INLINE Rect BoxOf(const BackProjection& projection, const TermUse& use) {
  const DeviceSet& set = projection.set;
  if (!set.sparse) return {use.top, use.left, set.shape.reticle.height, set.shape.reticle.width};
  const SparseTile& tile = set.sparse.tiles[use.source];
  return {use.top + tile.top, use.left + tile.left, tile.height, tile.width};
}

// Adds a chain's sums over a padded block to one row's image.
HWY_NOINLINE void AddToImage(const double* sums, const BackProjection& projection, int64_t row,
                             Rect block) {
  const Doubles d;
  const Vector nan = hn::Set(d, std::bit_cast<double>(kCanonicalNanBits));
  double* pixels = PixelOf(projection, row, block);
  for (int32_t y = 0; y < block.height; ++y) {
    int32_t x = 0;
    for (; x + kLanes <= block.width; x += kLanes) {
      const Vector sum = hn::Add(hn::LoadU(d, pixels + x), hn::Load(d, sums + x));
      hn::StoreU(hn::IfThenElse(hn::Eq(sum, sum), sum, nan), d, pixels + x);
    }
    for (; x < block.width; ++x) pixels[x] = AddChain(pixels[x], sums[x]);
    pixels += projection.region.width;
    sums += PaddedWidth(block);
  }
}

// The constants in these three kernels are tuning, and change no result.
class OneRowKernel {
 public:
  explicit OneRowKernel(const BackProjection& projection)
      : projection_(projection), reader_(projection) {}

  void Add(std::span<const TermUse> chain, const AdjointTask& task) {
    ForEachBlock(task.rect, kBlockPixels, [&](Rect block) HWY_ATTR {
      for (int64_t row = task.first_row; row < task.first_row + task.rows; ++row) {
        std::fill_n(sums_, block.height * PaddedWidth(block), 0.0);
        for (size_t first = 0; first < chain.size(); first += kTogether)
          AddFirst(chain.subspan(first), row, block);
        AddToImage(sums_, projection_, row, block);
      }
    });
  }

 private:
  static constexpr int kBlockPixels = 2048;
  static constexpr size_t kTogether = 4;

  // Adds the first kTogether uses. If there are fewer, the last is repeated with no weight.
  void AddFirst(std::span<const TermUse> uses, int64_t row, Rect block) {
    const auto use = [&](size_t i) { return uses[std::min(i, uses.size() - 1)]; };
    TileView views[kTogether];
    double weights[kTogether];
    bool all_in_place = true;
    for (size_t i = 0; i < kTogether; ++i) {
      weights[i] = i < uses.size() ? projection_.WeightOf(row, uses[i].term) : 0;
      views[i] = reader_.InPlace(use(i), block);
      all_in_place = all_in_place && views[i].corner != nullptr;
    }
    if (projection_.set.encoding != Encoding::kFloats) {
      for (size_t i = 2 * kTogether; i < std::min(3 * kTogether, uses.size()); ++i)
        reader_.Announce(uses[i], block);
    }
    if (all_in_place && reader_.has_bits())
      return AddViews(reader_.bits(), views, weights, block, 0);
    for (size_t i = 0; i < kTogether; ++i) {
      if (views[i].corner != nullptr && !reader_.has_bits()) continue;
      views[i] = i < uses.size() ? reader_.Copy(uses[i], block, copies_[i]) : views[0];
    }
    // The next uses are likely to be as far on in the set as the first of them is.
    const std::byte* next = reader_.InPlace(use(kTogether), block).corner;
    const uintptr_t ahead = all_in_place && next != nullptr ? next - views[0].corner : 0;
    AddViews(PlainPixels<float>(), views, weights, block, ahead);
  }

  template <typename Decoder>
  HWY_NOINLINE void AddViews(const Decoder& decoder, const TileView (&views)[kTogether],
                             const double (&weights)[kTogether], Rect block, uintptr_t ahead) {
    const Doubles d;
    Vector factors[kTogether];
    const std::byte* rows[kTogether];
    bool is_one_run = true;
    const auto bytes_of = [](size_t columns) {
      return columns / 8 * (Decoder::kRunBytes * 8 / kAccumulators);
    };
    size_t width = PaddedWidth(block);
    for (size_t i = 0; i < kTogether; ++i) {
      factors[i] = hn::Set(d, weights[i]);
      is_one_run = is_one_run && static_cast<size_t>(views[i].pitch) == bytes_of(width);
    }
    if (is_one_run) width *= block.height;
    double* sums = sums_;
    // A step's sums are stored only after all its loads, so that a byte of bits is read just once.
    const auto add_step = [&](size_t first) HWY_ATTR {
      constexpr size_t kStepVectors = kBlockColumnStep / kLanes;
      Vector step[kStepVectors];
#pragma GCC unroll 8
      for (size_t v = 0; v < kStepVectors; ++v) {
        step[v] = hn::Load(d, sums + first + v * kLanes);
#pragma GCC unroll 8
        for (size_t i = 0; i < kTogether; ++i) {
          step[v] = AddProducts<kFused>(decoder.At(rows[i] + bytes_of(first), v * kLanes),
                                        factors[i], step[v]);
        }
      }
#pragma GCC unroll 8
      for (size_t v = 0; v < kStepVectors; ++v) hn::Store(step[v], d, sums + first + v * kLanes);
    };
    for (int32_t y = 0; y < (is_one_run ? 1 : block.height); ++y, sums += width) {
      for (size_t i = 0; i < kTogether; ++i) rows[i] = views[i].row(y);
      size_t x = 0;
      for (; x + 2 * kBlockColumnStep <= width; x += 2 * kBlockColumnStep) {
        if constexpr (std::is_same_v<Decoder, PlainPixels<float>>) {
#pragma GCC unroll 8
          for (const std::byte* row : rows) Prefetch<Cache::kSecond>(row, ahead + bytes_of(x));
        }
        add_step(x);
        add_step(x + kBlockColumnStep);
      }
      if (x < width) add_step(x);
    }
  }

  const BackProjection& projection_;
  TermReader reader_;
  alignas(kLineBytes) double sums_[kBlockPixels];
  alignas(kLineBytes) float copies_[kTogether][kBlockPixels];
};

class ManyRowsKernel {
 public:
  explicit ManyRowsKernel(const BackProjection& projection)
      : projection_(projection), reader_(projection) {}

  void Add(std::span<const TermUse> chain, const AdjointTask& task) {
    for (int32_t row = 0; row < RoundUp(task.rows, 2); ++row) {
      auto& group = weights_[row / kGroupRows];
      for (size_t k = 0; k < chain.size(); ++k) {
        group[k][row % kGroupRows] =
            row < task.rows ? projection_.WeightOf(task.first_row + row, chain[k].term) : 0;
      }
    }
    ForEachBlock(task.rect, kBlockPixels, [&](Rect block) HWY_ATTR {
      const int64_t strips = CeilDiv(block.height * PaddedWidth(block), kStripPixels);
      Pack(chain, block);
      for (int32_t first = 0; first < task.rows; first += kGroupRows) {
        const int32_t rows = std::min(kGroupRows, task.rows - first);
        const auto multiply = rows > 4   ? &ManyRowsKernel::Multiply<6>
                              : rows > 2 ? &ManyRowsKernel::Multiply<4>
                                         : &ManyRowsKernel::Multiply<2>;
        (this->*multiply)(weights_[first / kGroupRows], chain.size(), strips);
        for (int32_t row = 0; row < rows; ++row)
          AddToImage(sums_[row], projection_, task.first_row + first + row, block);
      }
    });
  }

 private:
  // The sums of a group of rows over a strip of pixels fill most of the registers. The group's
  // weights stay in the first cache, and the block's panel in the second.
  static constexpr int32_t kGroupRows = 6;
  static constexpr int kStripVectors = kHas32Registers ? 4 : 2;
  static constexpr int kStripPixels = kStripVectors * kLanes;
  static constexpr int kBlockPixels = kHas32Registers ? 256 : 128;
  static constexpr size_t kUsesAhead = 4;

  using GroupWeights = double[kChainTerms][kGroupRows];

  void Pack(std::span<const TermUse> chain, Rect block) {
    for (size_t k = 0; k < chain.size(); ++k) {
      if (k + kUsesAhead < chain.size()) reader_.Announce(chain[k + kUsesAhead], block);
      const TileView view = reader_.InPlace(chain[k], block);
      if (view.corner != nullptr && reader_.has_bits()) {
        PackView(reader_.bits(), view, k, block);
      } else {
        PackView(PlainPixels<float>(),
                 view.corner != nullptr ? view : reader_.Copy(chain[k], block, copy_), k, block);
      }
    }
  }

  template <typename Decoder>
  HWY_INLINE void PackView(const Decoder& decoder, TileView view, size_t k, Rect block) {
    const size_t width = PaddedWidth(block);
    size_t pixel = 0;
    const auto store = [&](Vector pixels) HWY_ATTR {
      hn::Store(pixels, Doubles(), &panel_[pixel / kStripPixels][k][pixel % kStripPixels]);
      pixel += kLanes;
    };
    for (int32_t y = 0; y < block.height; ++y) {
      for (size_t x = 0; x < width; x += kLanes) store(decoder.At(view.row(y), x));
    }
    while (pixel % kStripPixels != 0) store(hn::Zero(Doubles()));
  }

  template <int kRows>
  HWY_NOINLINE void Multiply(const GroupWeights& weights, size_t terms, int64_t strips) {
    const Doubles d;
    for (int64_t strip = 0; strip < strips; ++strip) {
      Vector sums[kRows * kStripVectors];
#pragma GCC unroll 24
      for (Vector& sum : sums) sum = hn::Zero(d);
      for (size_t k = 0; k < terms; ++k) {
        Vector pixels[kStripVectors];
#pragma GCC unroll 4
        for (size_t i = 0; i < kStripVectors; ++i)
          pixels[i] = hn::Load(d, &panel_[strip][k][i * kLanes]);
#pragma GCC unroll 24
        for (size_t i = 0; i < kRows * kStripVectors; ++i) {
          sums[i] = AddProducts<kFused>(pixels[i % kStripVectors],
                                        hn::Set(d, weights[k][i / kStripVectors]), sums[i]);
        }
      }
#pragma GCC unroll 24
      for (size_t i = 0; i < kRows * kStripVectors; ++i) {
        hn::Store(sums[i], d,
                  &sums_[i / kStripVectors][strip * kStripPixels + i % kStripVectors * kLanes]);
      }
    }
  }

  const BackProjection& projection_;
  TermReader reader_;
  // The one term more keeps the strips in different sets of the cache.
  alignas(kLineBytes) double panel_[kBlockPixels / kStripPixels][kChainTerms + 1][kStripPixels];
  alignas(kLineBytes) GroupWeights weights_[CeilDiv(AdjointTask::kMostRows, kGroupRows)];
  alignas(kLineBytes) double sums_[kGroupRows][kBlockPixels];
  alignas(kLineBytes) float copy_[kBlockPixels];
};

class SparseKernel {
 public:
  explicit SparseKernel(const BackProjection& projection)
      : projection_(projection), set_(projection.set.sparse) {}

  void Add(std::span<const TermUse> chain, const AdjointTask& task) {
    const Rect reach = task.rect;
    const int64_t width = PaddedWidth(reach);
    for (int64_t row = task.first_row; row < task.first_row + task.rows; ++row) {
      std::fill_n(sums_, reach.height * width, 0.0);
      for (const TermUse& use : chain) {
        const Rect box = BoxOf(projection_, use);
        Intersection(box, reach) == box ? AddEntries<false>(use, row, reach)
                                        : AddEntries<true>(use, row, reach);
      }
      AddToImage(sums_, projection_, row, reach);
    }
  }

  // Has the memory fetch the first entries of the next chain, which lie anywhere in the set.
  void Announce(std::span<const TermUse> chain) const {
    constexpr size_t kMostUses = 4;
    for (const TermUse& use : chain.first(std::min(chain.size(), kMostUses))) {
      const SparseTile& tile = set_.tiles[use.source];
      Prefetch<Cache::kSecond>(set_.entries + tile.first_entry, 0,
                               tile.entries * sizeof(SparseEntry));
    }
  }

 private:
  // With kClips, some of the entries may be outside `reach`.
  template <bool kClips>
  HWY_INLINE void AddEntries(const TermUse& use, int64_t row, Rect reach) {
    const double weight = projection_.WeightOf(row, use.term);
    const auto width = static_cast<uint32_t>(PaddedWidth(reach));
    const uint32_t top = use.top - reach.top;
    const uint32_t left = use.left - reach.left;
    const SparseTile& tile = set_.tiles[use.source];
    for (const SparseEntry& entry : std::span(set_.entries + tile.first_entry, tile.entries)) {
      const uint32_t y = top + entry.pixel / uint32_t{kTileColumns};
      const uint32_t x = left + entry.pixel % uint32_t{kTileColumns};
      if (kClips && (y >= static_cast<uint32_t>(reach.height) || x >= width)) continue;
      double& sum = sums_[y * width + x];
      sum = std::fma(double{entry.value}, weight, sum);
    }
  }

  const BackProjection& projection_;
  const SparseView set_;
  alignas(kLineBytes) double sums_[kTilePixels];
};

template <typename Kernel>
void AddWith(const BackProjection& projection, const BinPlan& plan,
             std::span<const AdjointTask> tasks) {
  // It is too large for the stack of a caller's thread.
  const auto kernel = std::make_unique<Kernel>(projection);
  for (const AdjointTask& task : tasks) {
    for (uint32_t chain = 0; chain < task.bin->chains; ++chain) {
      // The task is narrowed to what the chain reaches. Terms at one offset then cover all of it.
      const std::span<const TermUse> uses = plan.UsesOf(*task.bin, chain);
      if constexpr (std::is_same_v<Kernel, SparseKernel>) {
        if (chain + 1 < task.bin->chains) kernel->Announce(plan.UsesOf(*task.bin, chain + 1));
      }
      Rect reach;
      for (const TermUse& use : uses) reach = BoxAround(reach, BoxOf(projection, use));
      reach = Intersection(reach, task.rect);
      if (reach.pixels() > 0) kernel->Add(uses, {task.bin, reach, task.first_row, task.rows});
    }
  }
}

void AddTermsHere(const BackProjection& projection, const BinPlan& plan,
                  std::span<const AdjointTask> tasks) {
  // A panel takes as long to make as about three rows do one by one, unless a template is turned.
  const int64_t fewest_for_panel = projection.resampling != nullptr ? 2 : 4;
  const auto add = projection.set.sparse                        ? AddWith<SparseKernel>
                   : projection.weights.rows < fewest_for_panel ? AddWith<OneRowKernel>
                                                                : AddWith<ManyRowsKernel>;
  add(projection, plan, tasks);
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(AddTermsHere);

void AddTerms(const BackProjection& projection, const BinPlan& plan,
              std::span<const AdjointTask> tasks) {
  HWY_DYNAMIC_DISPATCH(AddTermsHere)(projection, plan, tasks);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
