#include "cpu/block_sum.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

#include "core/summation.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/block_sum.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, kAccumulators>;
using Vector = hn::Vec<Doubles>;

// Tuning. None of it changes a result.
// Memory is fastest read in order, so this many tiles side by side advance a row at a time.
constexpr int kPanelTiles = 16;
// How far ahead of the arithmetic pixels are prefetched.
template <int kCount>
constexpr uintptr_t kReticleAheadBytes = kCount == 1 ? 6144 : 1536;
constexpr uintptr_t kSceneAheadRows = 2;

// AMD's cores with AVX2 alone follow the reticles by themselves, and prefetching slows them.
HWY_INLINE bool PrefetchesReticles() {
#if HWY_TARGET == HWY_AVX2
  return !__builtin_cpu_is("amd");
#else
  return true;
#endif
}

constexpr uintptr_t kLineBytes = 64;

struct alignas(kLineBytes) Accumulators {
  double sums[kAccumulators];
};

template <typename T>
HWY_INLINE Vector Widen(const T* pixels) {
  const Doubles d;
  const auto narrow = hn::LoadU(hn::Rebind<T, Doubles>(), pixels);
  if constexpr (std::is_same_v<T, double>) {
    return narrow;
  } else if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(d, narrow);
  } else {
    return hn::PromoteTo(d, hn::PromoteTo(hn::Rebind<int32_t, Doubles>(), narrow));
  }
}

// sum + reticle * scene, rounded once.
template <typename T>
HWY_INLINE Vector AddProducts(Vector reticle, Vector scene, Vector sum) {
  // MulAdd rounds the product on targets with no FMA, but a product of 24-bit numbers is exact.
  if constexpr (HWY_NATIVE_FMA || !std::is_same_v<T, double>) {
    return hn::MulAdd(reticle, scene, sum);
  } else {
    const Doubles d;
    double terms[3][hn::MaxLanes(d)];
    hn::StoreU(reticle, d, terms[0]);
    hn::StoreU(scene, d, terms[1]);
    hn::StoreU(sum, d, terms[2]);
    for (size_t i = 0; i < hn::Lanes(d); ++i) {
      terms[2][i] = std::fma(terms[0][i], terms[1][i], terms[2][i]);
    }
    return hn::LoadU(d, terms[2]);
  }
}

template <int kHalf = kAccumulators / 2>
HWY_INLINE double Fold(double* accumulators) {
  const hn::CappedTag<double, kHalf> d;
  for (size_t i = 0; i < kHalf; i += hn::Lanes(d)) {
    hn::StoreU(hn::Add(hn::LoadU(d, accumulators + i), hn::LoadU(d, accumulators + kHalf + i)), d,
               accumulators + i);
  }
  if constexpr (kHalf == 1) {
    return accumulators[0];
  } else {
    return Fold<kHalf / 2>(accumulators);
  }
}

// Prefetches `bytes` from `offset` past `base`. That may be outside the image, where pointer
// arithmetic is undefined, so the address is an integer.
HWY_INLINE void Prefetch(const void* base, uintptr_t offset, uintptr_t bytes) {
  const uintptr_t start = reinterpret_cast<uintptr_t>(base) + offset;
#pragma GCC unroll 16
  for (uintptr_t line = 0; line < bytes; line += kLineBytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(start + line));
  }
}

// kCount reticles lying on one part of a scene, which is read and widened once for all of them.
// Their pixels over the dark outside would add only zeros, which change no radiance, so they are
// left out.
template <typename T, int kCount>
class Group {
 public:
  using Tile = std::array<Accumulators, kCount>;

  Group(const DeviceScene& scene, const DeviceSet& set, const Placement* at)
      : scene_(reinterpret_cast<const T*>(scene.pixels)),
        reticle_width_(set.shape.reticle.width),
        scene_width_(scene.shape.width),
        origin_(at->top * scene_width_ + at->left),
        visible_top_(std::max(0, -at->top)),
        visible_bottom_(std::min(set.shape.reticle.height, scene.shape.height - at->top)),
        visible_left_(std::max(0, -at->left)),
        visible_right_(std::min(set.shape.reticle.width, scene.shape.width - at->left)) {
    for (int i = 0; i < kCount; ++i) {
      reticles_[i] = set.pixels + at[i].reticle * set.shape.reticle.pixels();
    }
  }

  // Adds one row of the reticles to `tiles`, the first of which begins in column `left`.
  HWY_INLINE void AddRow(int32_t row, int32_t left, std::span<Tile> tiles) const {
    if (row < visible_top_ || row >= visible_bottom_) return;
    for (Tile& tile : tiles) {
      const int32_t first = std::max(left, visible_left_);
      left += kTileColumns;
      const int32_t count = std::min(left, visible_right_) - first;
      if (count <= 0) continue;
      const int64_t pixel = row * reticle_width_ + first;
      const T* scene = scene_ + (origin_ + row * scene_width_ + first);
      if (count == kTileColumns) {
        AddWholeRow(pixel, scene, tile);
      } else {
        AddPartOfRow(pixel, scene, first, count, tile);
      }
    }
  }

 private:
  HWY_INLINE void ReadAhead(int64_t pixel, const T* scene, size_t count) const {
    if (prefetches_reticles_) {
#pragma GCC unroll 4
      for (const float* reticle : reticles_) {
        Prefetch(reticle + pixel, kReticleAheadBytes<kCount>, count * sizeof(float));
      }
    }
    // The processor's own prefetcher does not follow a window from one row to the next.
    if (scene_width_ > reticle_width_) {
      Prefetch(scene, kSceneAheadRows * scene_width_ * sizeof(T), count * sizeof(T));
    }
  }

  // `pixel` is where the row begins in each reticle.
  HWY_INLINE void AddWholeRow(int64_t pixel, const T* scene, Tile& tile) const {
    static_assert(kTileColumns == 4 * kAccumulators);
    const Doubles d;
#pragma GCC unroll 4
    for (size_t slot = 0; slot < kAccumulators; slot += hn::Lanes(d)) {
      // Each step prefetches a part of the next row. All of it at once would fill the processor's
      // queue of cache misses, and stall.
      if (slot % 4 == 0)
        ReadAhead(pixel + 4 * slot, scene + 4 * slot, 4 * std::max<size_t>(4, hn::Lanes(d)));
      const Vector s0 = Widen(scene + slot);
      const Vector s1 = Widen(scene + slot + 32);
      const Vector s2 = Widen(scene + slot + 64);
      const Vector s3 = Widen(scene + slot + 96);
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        const float* reticle = reticles_[i] + pixel + slot;
        Vector sum = hn::LoadU(d, tile[i].sums + slot);
        sum = AddProducts<T>(Widen(reticle), s0, sum);
        sum = AddProducts<T>(Widen(reticle + 32), s1, sum);
        sum = AddProducts<T>(Widen(reticle + 64), s2, sum);
        sum = AddProducts<T>(Widen(reticle + 96), s3, sum);
        hn::StoreU(sum, d, tile[i].sums + slot);
      }
    }
  }

  // Adds `count` pixels, the first of which is in column `column`.
  HWY_INLINE void AddPartOfRow(int64_t pixel, const T* scene, size_t column, size_t count,
                               Tile& tile) const {
    const Doubles d;
    ReadAhead(pixel, scene, count);
    for (size_t done = 0; done < count;) {
      const size_t slot = (column + done) % kAccumulators;
      const bool vector = slot % hn::Lanes(d) == 0 && done + hn::Lanes(d) <= count;
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        const float* reticle = reticles_[i] + pixel + done;
        double* sum = tile[i].sums + slot;
        if (vector) {
          hn::StoreU(AddProducts<T>(Widen(reticle), Widen(scene + done), hn::LoadU(d, sum)), d,
                     sum);
        } else {
          *sum = std::fma(double{*reticle}, static_cast<double>(scene[done]), *sum);
        }
      }
      done += vector ? hn::Lanes(d) : 1;
    }
  }

  const bool prefetches_reticles_ = PrefetchesReticles();
  const float* reticles_[kCount];
  const T* scene_;
  int64_t reticle_width_;
  int64_t scene_width_;
  int64_t origin_;
  // The part of a reticle that lies on the scene.
  int32_t visible_top_;
  int32_t visible_bottom_;
  int32_t visible_left_;
  int32_t visible_right_;
};

template <typename T, int kCount>
void SumGroup(const DeviceScene& scene, const DeviceSet& set, const Placement* placements,
              int32_t block, double* sums) {
  using Tile = typename Group<T, kCount>::Tile;
  const Group<T, kCount> group(scene, set, placements);
  const int32_t across = TilesAcross(set.shape.reticle);
  const int32_t end = std::min((block + 1) * kTilesPerBlock, TileCount(set.shape.reticle));
  Accumulators blocks[kCount] = {};
  Tile storage[kPanelTiles];
  for (int32_t tile = block * kTilesPerBlock; tile < end;) {
    const std::span panel(storage, std::min({kPanelTiles, across - tile % across, end - tile}));
    const int32_t top = tile / across * kTileRows;
    const int32_t left = tile % across * kTileColumns;
    std::ranges::fill(panel, Tile{});
    for (int32_t row = top; row < top + kTileRows; ++row) group.AddRow(row, left, panel);
    for (Tile& done : panel) {
      for (int i = 0; i < kCount; ++i) blocks[i].sums[tile % kAccumulators] += Fold(done[i].sums);
      ++tile;
    }
  }
  for (int i = 0; i < kCount; ++i) sums[i] = Fold(blocks[i].sums);
}

bool BeginsWithGroup(std::span<const Placement> placements) {
  return placements.size() >= kGroupSamples &&
         std::ranges::all_of(placements.first(kGroupSamples), [&](const Placement& at) {
           return at.top == placements[0].top && at.left == placements[0].left;
         });
}

void SumBlocksHere(const DeviceScene& scene, const DeviceSet& set,
                   std::span<const Placement> placements, int32_t block, std::span<double> sums) {
  WithPixelType(scene.type, [&]<typename T>(T /*pixel*/) {
    for (size_t i = 0; i < placements.size();) {
      const bool group = BeginsWithGroup(placements.subspan(i));
      const auto sum = group ? SumGroup<T, kGroupSamples> : SumGroup<T, 1>;
      sum(scene, set, &placements[i], block, &sums[i]);
      i += group ? kGroupSamples : 1;
    }
  });
}

double SumOfBlocksHere(const double* first, int32_t blocks, int64_t stride) {
  HWY_ALIGN double accumulators[kAccumulators] = {};
  for (int32_t i = 0; i < blocks; ++i) accumulators[i % kAccumulators] += first[i * stride];
  const double sum = Fold(accumulators);
  return std::isnan(sum) ? std::bit_cast<double>(kCanonicalNanBits) : sum;
}

const char* InstructionSetHere() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumBlocksHere);
HWY_EXPORT(SumOfBlocksHere);
HWY_EXPORT(InstructionSetHere);

void SumBlocks(const DeviceScene& scene, const DeviceSet& set,
               std::span<const Placement> placements, int32_t block, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(SumBlocksHere)(scene, set, placements, block, sums);
}

double SumOfBlocks(const double* first, int32_t blocks, int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(SumOfBlocksHere)(first, blocks, stride);
}

const char* InstructionSet() { return HWY_DYNAMIC_DISPATCH(InstructionSetHere)(); }

}  // namespace reticle::cpu
#endif  // HWY_ONCE
