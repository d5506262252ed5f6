// Sums listed tiles, with a few reticles' accumulators in registers at a time.
#include "cpu/tile_sums.h"

#include <algorithm>

#include <cmath>

#include "cpu/highway_targets.h"
#include "cpu/row_sums.h"

// Highway compiles this file once for each instruction set.
#define HWY_TARGET_INCLUDE "cpu/tile_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/decoders-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// A tile of a scene, widened.
struct WideTile {
  Accumulators runs[kTilePixels / kAccumulators];  // In reading order.
};

template <typename T>
void WidenScene(TileView scene, TileExtent extent, WideTile& wide) {
  Accumulators* next = wide.runs;
  for (int row = 0; row < extent.rows; ++row) {
    for (int run = 0; run < extent.runs; ++run, ++next) {
#pragma GCC unroll 8
      for (int slot = 0; slot < kAccumulators; slot += kLanes) {
        hn::Store(PlainPixels<T>().At(scene.row(row), run * kAccumulators + slot), Doubles(),
                  next->sums + slot);
      }
    }
  }
}

// One reticle's tile, and where its sum goes.
struct TileJob {
  const std::byte* corner;
  int32_t reticle;
  double* sum;
};

// Sums the first kCount jobs, and meanwhile prefetches the tiles of as many `later` ones.
template <int kCount, Arithmetic kHow, typename Decoder>
HWY_NOINLINE void SumJobs(const Decoder& decoder, const WideTile& scene, TileExtent extent,
                          int64_t pitch, const TileJob* jobs, const TileJob* later) {
  // Each job has as many vectors of accumulators at a time as stay in registers.
  constexpr int kWide = std::min(kVectors, (kHas32Registers ? 16 : 8) / kCount);
  const Doubles d;
  Accumulators all[kCount];
  for (int first = 0; first < kAccumulators; first += kWide * kLanes) {
    Vector sums[kCount * kWide];
#pragma GCC unroll 16
    for (Vector& sum : sums) sum = hn::Zero(d);
    // Split like this, the compiler can see which vectors share a byte of bits.
    const size_t first_bit = kWide * kLanes % 8 == 0 ? 0 : first % 8;
    const int64_t first_byte = first / 8 * (Decoder::kRunBytes * 8 / kAccumulators);
    const Accumulators* pixels = scene.runs;
    for (int row = 0; row < extent.rows; ++row) {
      for (int run = 0; run < extent.runs; ++run, ++pixels) {
        const int64_t offset = row * pitch + run * Decoder::kRunBytes;
#pragma GCC unroll 4
        for (int job = 0; job < kCount; ++job) {
          if (first == 0 && (Decoder::kRunBytes >= kLineBytes / 2 || run == 0)) {
            Prefetch<Cache::kFirst>(later[job].corner, offset, Decoder::kRunBytes);
          }
#pragma GCC unroll 16
          for (int i = 0; i < kWide; ++i) {
            const size_t slot = i * kLanes;
            Vector& sum = sums[job * kWide + i];
            sum = AddProducts<kHow>(
                decoder.At(jobs[job].corner + offset + first_byte, first_bit + slot),
                hn::Load(d, pixels->sums + first + slot), sum);
          }
        }
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount * kWide; ++i) {
      hn::Store(sums[i], d, all[i / kWide].sums + first + i % kWide * kLanes);
    }
  }
#pragma GCC unroll 4
  for (int job = 0; job < kCount; ++job) *jobs[job].sum = Fold(all[job].sums);
}

template <Arithmetic kHow, typename Decoder>
void SumAll(const Decoder& decoder, const DeviceSet& set, const ReticleReader& reader,
            const WideTile& scene, Rect tile, std::span<const TileJob> jobs) {
  const TileExtent extent(tile);
  const bool in_place = reader.InPlace(tile);
  TileCopy copies[kGroupSamples];
  while (!jobs.empty()) {
    const size_t count = jobs.size() >= kGroupSamples ? kGroupSamples : 1;
    const auto sum = count == 1 ? SumJobs<1, kHow, Decoder> : SumJobs<kGroupSamples, kHow, Decoder>;
    const TileJob* later = &jobs[std::min(count, jobs.size() - count)];
    if (in_place) {
      sum(decoder, scene, extent, set.row_bytes(), jobs.data(), later);
    } else {
      TileJob copied[kGroupSamples];
      TileView view{};
      for (size_t i = 0; i < count; ++i) {
        PrefetchTile(set, later[i].corner, tile);
        view = reader.View(jobs[i].reticle, tile, copies[i]);
        copied[i] = {view.corner, jobs[i].reticle, jobs[i].sum};
      }
      sum(decoder, scene, extent, view.pitch, copied, copied);
    }
    jobs = jobs.subspan(count);
  }
}

// With kHides, only the tiles whose sums are NaN are summed.
template <typename T, bool kHides>
void SumListed(const Scan& scan, std::span<const int32_t> tiles, std::span<double* const> sums) {
  const DeviceSet& set = scan.set;
  const int64_t tile_count = TileCount(set.shape.reticle);
  const int64_t reticle_bytes = set.shape.reticle.height * set.row_bytes();
  TileJob jobs[kMostListedSamples];
  const ReticleReader reader(set);
  TileCopy copy;
  WideTile wide;
  constexpr size_t kTilesToRepayTable = 32;
  std::optional<BitTable> table;
  if (!kHides && set.encoding == Encoding::kBits &&
      tiles.size() * sums.size() >= kTilesToRepayTable)
    table.emplace(set.values);
  for (const int32_t index : tiles) {
    const Rect tile = TileRect(set.shape.reticle, index);
    const std::byte* first_corner = CornerOf(set, 0, tile);
    size_t count = 0;
    for (size_t i = 0; i < sums.size(); ++i) {
      const int32_t reticle = scan.placements[i].reticle;
      double* sum = sums[i] + index % kTilesPerBlock;
      if (kHides && !std::isnan(*sum)) continue;
      if (set.zero_tiles != nullptr && set.zero_tiles[reticle * tile_count + index] != 0) {
        *sum = 0;
      } else {
        jobs[count++] = {first_corner + reticle * reticle_bytes, reticle, sum};
      }
    }
    if (count == 0) continue;
    WidenScene<T>(ViewUnder(scan.scene, scan.placements[0], tile, copy), TileExtent(tile), wide);
    const auto sum_all = [&](const auto& decoder) HWY_ATTR {
      SumAll<kArithmeticFor<T, kHides>>(decoder, set, reader, wide, tile,
                                        std::span(jobs).first(count));
    };
    if constexpr (!kHides) {
      if (table) sum_all(*table);
    }
    if (!table) reader.WithDecoder(sum_all);
  }
}

void SumListedTilesHere(const Scan& scan, std::span<const int32_t> tiles,
                        std::span<double* const> sums) {
  WithPixelType(scan.scene.type,
                [&]<typename T>(T /*pixel*/) { SumListed<T, false>(scan, tiles, sums); });
}

void SumNanTilesAgainHere(const Scan& scan, std::span<const int32_t> tiles,
                          std::span<double* const> sums) {
  // Only these two types get here, since no sum of integers is NaN.
  scan.scene.type == PixelType::kFloat64 ? SumListed<double, true>(scan, tiles, sums)
                                         : SumListed<float, true>(scan, tiles, sums);
}

}  // namespace
}  // namespace reticle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reticle::cpu {

HWY_EXPORT(SumListedTilesHere);
HWY_EXPORT(SumNanTilesAgainHere);

void SumListedTiles(const Scan& scan, std::span<const int32_t> tiles,
                    std::span<double* const> sums) {
  HWY_DYNAMIC_DISPATCH(SumListedTilesHere)(scan, tiles, sums);
}

void SumNanTilesAgain(const Scan& scan, std::span<const int32_t> tiles,
                      std::span<double* const> sums) {
  HWY_DYNAMIC_DISPATCH(SumNanTilesAgainHere)(scan, tiles, sums);
}

}  // namespace reticle::cpu
#endif  // HWY_ONCE
