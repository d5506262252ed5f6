// Sums tiles a row at a time, for one sample, for a group at one offset, or for a square.
#include "cpu/row_sums.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/numerics/summation.h"
#include "core/planning/products.h"
#include "cpu/highway_targets.h"

// Highway compiles this file once for each instruction set.
#define HWY_TARGET_INCLUDE "cpu/row_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/decoders-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// These constants are tuning, and change no result.
// Memory is fastest read in order, so this many tiles side by side advance a row at a time.
constexpr int kSideBySideTiles = 16;
// All the samples pass over this many tiles before any goes on, so that the scene's pixels under
// them stay in the second-level cache.
constexpr int kCachedTiles = 128;
// How far ahead of the arithmetic pixels are prefetched.
template <int kCount, Cache kCache>
constexpr uintptr_t kReticleAheadBytes = kCount == 1               ? 6144
                                         : kCache == Cache::kFirst ? 1536
                                                                   : 4096;
constexpr uintptr_t kCodesAheadBytes = 1024;
constexpr uintptr_t kSceneAheadRows = 2;

// Prefetching into the first-level cache slows AMD's cores, and with AVX2 alone they follow the
// reticles best by themselves.
constexpr Cache kAmdCache = HWY_TARGET == HWY_AVX3 ? Cache::kSecond : Cache::kNone;

bool IsAmd() {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// Every row of a zero tile points here, so that the kernel knows to skip it.
alignas(kLineBytes) constexpr float kZeroRow[kTileColumns] = {};

// Finds the rows of some reticles as floats: in the set itself, or decoded into a buffer.
class RowFinder {
 public:
  RowFinder(const DeviceSet& set, const ReticleReader& reader) : set_(set), reader_(reader) {}

  // Sets rows[i] to a row of the tile of reticle at[i] that begins in column `left`.
  HWY_NOINLINE void Find(std::span<const Placement> at, int32_t row, int32_t left,
                         const float** rows) {
    const Shape shape = set_.shape.reticle;
    const int32_t tile = row / kTileRows * TilesAcross(shape) + left / kTileColumns;
    const int64_t offset = row * row_bytes_ + RowBytes(set_.encoding, left);
    for (size_t i = 0; i < at.size(); ++i) {
      const std::byte* codes = set_.reticle(at[i].reticle) + offset;
      if (set_.zero_tiles != nullptr && set_.zero_tiles_of(at[i].reticle)[tile] != 0) {
        rows[i] = kZeroRow;
      } else if (set_.encoding == Encoding::kFloats) {
        rows[i] = reinterpret_cast<const float*>(codes);
      } else {
        Prefetch<Cache::kFirst>(codes, kCodesAheadBytes, kTileColumns);
        reader_.DecodeRow(codes, std::min(shape.width - left, kTileColumns), decoded_[i]);
        rows[i] = decoded_[i];
      }
    }
  }

 private:
  const DeviceSet& set_;
  const ReticleReader& reader_;
  const int64_t row_bytes_ = set_.row_bytes();
  alignas(kLineBytes) float decoded_[kGroupSamples][kTileColumns];
};

// kCount samples at one offset, for which the scene is read and widened once. Reticles' pixels that
// lie outside the scene would add only zeros, which change no radiance, so they are left out.
template <typename T, int kCount, Cache kCache>
class SampleGroup {
 public:
  using TileAccumulators = std::array<Accumulators, kCount>;

  // `rows` is null if the set is floats with no zero tiles.
  SampleGroup(const DeviceScene& scene, const DeviceSet& set, const Placement* at, RowFinder* rows)
      : at_(at),
        rows_(rows),
        scene_(reinterpret_cast<const T*>(scene.pixels)),
        reticle_width_(set.shape.reticle.width),
        scene_width_(scene.shape.width),
        origin_(at->top * scene_width_ + at->left),
        visible_top_(std::max(0, -at->top)),
        visible_bottom_(std::min(set.shape.reticle.height, scene.shape.height - at->top)),
        visible_left_(std::max(0, -at->left)),
        visible_right_(std::min(set.shape.reticle.width, scene.shape.width - at->left)) {
    for (int i = 0; i < kCount; ++i) {
      reticles_[i] = reinterpret_cast<const float*>(set.reticle(at[i].reticle));
    }
  }

  // Adds one row of the reticles to `tiles`, the first of which begins in column `left`.
  HWY_INLINE void AddRow(int32_t row, int32_t left, std::span<TileAccumulators> tiles) const {
    if (row < visible_top_ || row >= visible_bottom_) return;
    for (TileAccumulators& tile : tiles) {
      const int32_t corner = std::exchange(left, left + kTileColumns);
      const int32_t first = std::max(corner, visible_left_);
      const int32_t count = std::min(left, visible_right_) - first;
      if (count <= 0) continue;
      const float* rows[kCount];
      if (rows_ != nullptr) {
        rows_->Find({at_, kCount}, row, corner, rows);
      } else {
        for (int i = 0; i < kCount; ++i) rows[i] = reticles_[i] + row * reticle_width_ + corner;
      }
      const int64_t pixel = first - corner;
      const T* scene = scene_ + (origin_ + row * scene_width_ + first);
      // The processor's own prefetcher does not follow a window from one row to the next.
      const uintptr_t scene_ahead =
          scene_width_ > reticle_width_ ? kSceneAheadRows * scene_width_ * sizeof(T) : 0;
      if (count == kTileColumns && kFitsRegisters && rows_ == nullptr) {
        AddRowsTogether(rows, scene, scene_ahead, tile);
        continue;
      }
      if (count == kTileColumns) {
        AddRuns<kTileColumns / kAccumulators>(rows, 0, scene, scene_ahead, tile);
        continue;
      }
      // The tile is cut by an edge, so its whole runs of 32 lie between two partial ones.
      int32_t done = std::min(count, -first & (kAccumulators - 1));
      AddPartOfRun(rows, pixel, scene, first, done, tile);
      for (; done + kAccumulators <= count; done += kAccumulators) {
        AddRuns<1>(rows, pixel + done, scene + done, scene_ahead, tile);
      }
      AddPartOfRun(rows, pixel + done, scene + done, 0, count - done, tile);
    }
  }

  // Whether a whole row of the tile that begins in column `left` lies on the scene.
  HWY_INLINE bool Sees(int32_t row, int32_t left) const {
    return row >= visible_top_ && row < visible_bottom_ && left >= visible_left_ &&
           left + kTileColumns <= visible_right_;
  }

  // Adds one row of a tile at each of the four offsets of a square, whose first is this group's.
  // The reticle is read and widened once for them all. All four must see the row.
  HWY_INLINE void AddSquareRow(int32_t row, int32_t left,
                               TileAccumulators* const (&tiles)[kMostNeighbours]) const {
    const Doubles d;
    const float* reticle = reticles_[0] + row * reticle_width_ + left;
    if (rows_ != nullptr) rows_->Find({at_, 1}, row, left, &reticle);
    if (reticle == kZeroRow) return;
    const T* scene = scene_ + (origin_ + row * scene_width_ + left);
    Vector wide[kTileColumns / kLanes];
#pragma GCC unroll 32
    for (int at = 0; at < kTileColumns; at += kLanes) {
      if (at * sizeof(float) % kLineBytes == 0) Prefetch<kCache>(reticle + at, kAheadBytes);
      if (at * sizeof(T) % kLineBytes == 0)
        Prefetch<Cache::kFirst>(scene + at, kSceneAheadRows * scene_width_ * sizeof(T));
      wide[at / kLanes] = Widen(reticle + at);
    }
#pragma GCC unroll 1
    for (int i = 0; i < kMostNeighbours; ++i) {
      const T* under = scene + i % 2 - i / 2 * scene_width_;
      double* const accumulators = (*tiles[i])[0].sums;
      Vector sums[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::Load(d, accumulators + v * kLanes);
#pragma GCC unroll 32
      for (int at = 0; at < kTileColumns; at += kLanes) {
        Vector& sum = sums[at / kLanes % kVectors];
        sum = AddProducts<kHow>(wide[at / kLanes], Widen(under + at), sum);
      }
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) hn::Store(sums[v], d, accumulators + v * kLanes);
    }
  }

 private:
  static constexpr uintptr_t kAheadBytes = kReticleAheadBytes<kCount, kCache>;
  static constexpr Arithmetic kHow = kArithmeticFor<T>;

  static constexpr bool kFitsRegisters = kHas32Registers && kCount > 1 && kCount* kVectors <= 16;

  // Adds a whole row of a tile, in all the reticles at once. Memory is faster read so than in turn.
  HWY_INLINE void AddRowsTogether(const float* const* rows, const T* scene, uintptr_t scene_ahead,
                                  TileAccumulators& tile) const {
    const Doubles d;
    Vector sums[kCount * kVectors];
#pragma GCC unroll 16
    for (int i = 0; i < kCount * kVectors; ++i)
      sums[i] = hn::Load(d, tile[i / kVectors].sums + i % kVectors * kLanes);
#pragma GCC unroll 1
    for (int run = 0; run < kTileColumns; run += kAccumulators) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const int at = run + v * kLanes;
        if (v * kLanes * sizeof(T) % kLineBytes == 0 && scene_ahead != 0)
          Prefetch<Cache::kFirst>(scene + at, scene_ahead);
        const Vector wide = Widen(scene + at);
#pragma GCC unroll 4
        for (int i = 0; i < kCount; ++i) {
          // AMD's cores follow these reticles best by themselves.
          if (v * kLanes * sizeof(float) % kLineBytes == 0 && kCache == Cache::kFirst)
            Prefetch<kCache>(rows[i] + at, kAheadBytes);
          Vector& sum = sums[i * kVectors + v];
          sum = AddProducts<kHow>(Widen(rows[i] + at), wide, sum);
        }
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount * kVectors; ++i)
      hn::Store(sums[i], d, tile[i / kVectors].sums + i % kVectors * kLanes);
  }

  // Adds kRuns runs of 32 pixels. `pixel` is where they begin in each row. The prefetches are
  // spread among the loads: all at once would fill the processor's queue of cache misses, and
  // stall.
  template <int kRuns>
  HWY_INLINE void AddRuns(const float* const* rows, int64_t pixel, const T* scene,
                          uintptr_t scene_ahead, TileAccumulators& tile) const {
    constexpr int kRunsPixels = kRuns * kAccumulators;
    const Doubles d;
    Vector wide[kRuns * kVectors];
#pragma GCC unroll 32
    for (int at = 0; at < kRunsPixels; at += kLanes) {
      if (at * sizeof(T) % kLineBytes == 0 && scene_ahead != 0)
        Prefetch<Cache::kFirst>(scene + at, scene_ahead);
      wide[at / kLanes] = Widen(scene + at);
    }
#pragma GCC unroll 1
    for (int i = 0; i < kCount; ++i) {
      if (rows[i] == kZeroRow) continue;
      const float* reticle = rows[i] + pixel;
      Vector sums[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::Load(d, tile[i].sums + v * kLanes);
#pragma GCC unroll 32
      for (int at = 0; at < kRunsPixels; at += kLanes) {
        if (at * sizeof(float) % kLineBytes == 0) Prefetch<kCache>(reticle + at, kAheadBytes);
        Vector& sum = sums[at / kLanes % kVectors];
        sum = AddProducts<kHow>(Widen(reticle + at), wide[at / kLanes], sum);
      }
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) hn::Store(sums[v], d, tile[i].sums + v * kLanes);
    }
  }

  // Adds `count` pixels, the first of which is in column `column`.
  HWY_INLINE void AddPartOfRun(const float* const* rows, int64_t pixel, const T* scene,
                               size_t column, size_t count, TileAccumulators& tile) const {
    const Doubles d;
    for (int i = 0; i < kCount; ++i)
      Prefetch<kCache>(rows[i] + pixel, kAheadBytes, count * sizeof(float));
    for (size_t done = 0; done < count;) {
      const size_t slot = (column + done) % kAccumulators;
      const bool vector = slot % hn::Lanes(d) == 0 && done + hn::Lanes(d) <= count;
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        const float* reticle = rows[i] + pixel + done;
        double* sum = tile[i].sums + slot;
        if (vector) {
          hn::StoreU(AddProducts<kHow>(Widen(reticle), Widen(scene + done), hn::LoadU(d, sum)), d,
                     sum);
        } else {
          *sum = std::fma(double{*reticle}, static_cast<double>(scene[done]), *sum);
        }
      }
      done += vector ? hn::Lanes(d) : 1;
    }
  }

  const Placement* at_;
  RowFinder* rows_;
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

// Sums the tiles from `tile` up to `end`, which are in one block.
template <typename T, int kCount, Cache kCache>
void SumGroup(const Scan& scan, RowFinder* rows, size_t sample, int32_t tile, int32_t end,
              double* const* sums) {
  using TileAccumulators = typename SampleGroup<T, kCount, kCache>::TileAccumulators;
  const SampleGroup<T, kCount, kCache> group(scan.scene, scan.set, &scan.placements[sample], rows);
  const int32_t across = TilesAcross(scan.set.shape.reticle);
  TileAccumulators storage[kSideBySideTiles];
  while (tile < end) {
    const std::span tiles(storage,
                          std::min({kSideBySideTiles, across - tile % across, end - tile}));
    const int32_t top = tile / across * kTileRows;
    const int32_t left = tile % across * kTileColumns;
    std::ranges::fill(tiles, TileAccumulators{});
    for (int32_t row = top; row < top + kTileRows; ++row) group.AddRow(row, left, tiles);
    for (TileAccumulators& done : tiles) {
      for (int i = 0; i < kCount; ++i) sums[i][tile % kTilesPerBlock] = Fold(done[i].sums);
      ++tile;
    }
  }
}

// As SumGroup, for four samples that are a square.
template <typename T, Cache kCache>
void SumSquare(const Scan& scan, RowFinder* rows, size_t sample, int32_t tile, int32_t end,
               double* const* sums) {
  using One = SampleGroup<T, 1, kCache>;
  const auto one = [&](int i) {
    return One(scan.scene, scan.set, &scan.placements[sample + i], rows);
  };
  const One square[] = {one(0), one(1), one(2), one(3)};
  const int32_t across = TilesAcross(scan.set.shape.reticle);
  typename One::TileAccumulators side_by_side[kMostNeighbours][kSideBySideTiles];
  while (tile < end) {
    const int32_t count = std::min({kSideBySideTiles, across - tile % across, end - tile});
    const int32_t top = tile / across * kTileRows;
    for (auto& tiles : side_by_side) std::fill_n(tiles, count, typename One::TileAccumulators{});
    for (int32_t row = top; row < top + kTileRows; ++row) {
      for (int32_t t = 0; t < count; ++t) {
        const int32_t left = (tile % across + t) * kTileColumns;
        if (square[0].Sees(row, left) && square[3].Sees(row, left)) {
          square[0].AddSquareRow(
              row, left,
              {&side_by_side[0][t], &side_by_side[1][t], &side_by_side[2][t], &side_by_side[3][t]});
          continue;
        }
#pragma GCC unroll 1
        for (int i = 0; i < kMostNeighbours; ++i)
          square[i].AddRow(row, left, {&side_by_side[i][t], 1});
      }
    }
    for (int32_t t = 0; t < count; ++t, ++tile) {
      for (int i = 0; i < kMostNeighbours; ++i) {
        sums[i][tile % kTilesPerBlock] = Fold(side_by_side[i][t][0].sums);
      }
    }
  }
}

template <typename T, Cache kCache>
void SumBlock(const Scan& scan, int32_t block, std::span<double* const> sums) {
  const Shape reticle = scan.set.shape.reticle;
  const bool is_plain = scan.set.encoding == Encoding::kFloats && scan.set.zero_tiles == nullptr;
  const ReticleReader reader(scan.set);
  RowFinder rows(scan.set, reader);
  const int32_t block_end = block * kTilesPerBlock + TilesIn(reticle, block);
  const auto step = static_cast<int32_t>(RoundUp(kCachedTiles, TilesAcross(reticle)));
  for (int32_t first = block * kTilesPerBlock; first < block_end; first += step) {
    const int32_t end = std::min(first + step, block_end);
    for (size_t i = 0; i < sums.size();) {
      const bool group =
          sums.size() - i >= kGroupSamples &&
          CountAtFirstOffset(scan.placements.subspan(i, kGroupSamples)) == kGroupSamples;
      const bool square = StartsWithSquare(scan.placements.subspan(i));
      const auto sum = square  ? SumSquare<T, kCache>
                       : group ? SumGroup<T, kGroupSamples, kCache>
                               : SumGroup<T, 1, kCache>;
      sum(scan, is_plain ? nullptr : &rows, i, first, end, &sums[i]);
      i += square ? kMostNeighbours : group ? kGroupSamples : 1;
    }
  }
}

void SumTilesByRowsHere(const Scan& scan, int32_t block, std::span<double* const> sums) {
  WithPixelType(scan.scene.type, [&]<typename T>(T /*pixel*/) {
    IsAmd() ? SumBlock<T, kAmdCache>(scan, block, sums)
            : SumBlock<T, Cache::kFirst>(scan, block, sums);
  });
}

double DealHere(const double* first, int32_t count, int64_t stride) {
  const Doubles d;
  Vector vectors[kVectors];
#pragma GCC unroll 8
  for (Vector& sums : vectors) sums = hn::Zero(d);
  int32_t done = 0;
  for (; stride == 1 && done + kAccumulators <= count; done += kAccumulators) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      vectors[v] = hn::Add(vectors[v], hn::LoadU(d, first + done + v * kLanes));
  }
  Accumulators all;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    if (stride == 1 && done + kLanes <= count && done % kAccumulators == v * kLanes) {
      vectors[v] = hn::Add(vectors[v], hn::LoadU(d, first + done));
      done += kLanes;
    }
    hn::Store(vectors[v], d, all.sums + v * kLanes);
  }
  for (; done < count; ++done) all.sums[done % kAccumulators] += first[done * stride];
  return WithCanonicalNan(Fold(all.sums));
}

const char* InstructionSetHere() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumTilesByRowsHere);
HWY_EXPORT(DealHere);
HWY_EXPORT(InstructionSetHere);

void SumTilesByRows(const Scan& scan, int32_t block, std::span<double* const> sums) {
  HWY_DYNAMIC_DISPATCH(SumTilesByRowsHere)(scan, block, sums);
}

double Deal(const double* first, int32_t count, int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(DealHere)(first, count, stride);
}

const char* InstructionSet() { return HWY_DYNAMIC_DISPATCH(InstructionSetHere)(); }

}  // namespace reticle::cpu
#endif  // HWY_ONCE
