// The product kernel for column-major frames. A tile has only 8 adjacent pixels of such a frame, so
// here a vector's lanes are the same accumulator of several tiles, one above another: a tile
// vector. A few of those make a macro tile, each of whose columns is one long run of memory. This
// file walks the macro tiles, and deals their tiles' sums.

#include <algorithm>
#include <memory>

#include "cpu/highway_targets.h"
#include "cpu/product_sums.h"
#include "cpu/row_sums.h"

// Highway compiles this file once for each instruction set.
#define HWY_TARGET_INCLUDE "cpu/column_sums.cc"
#include "hwy/foreach_target.h"
// Headers of vector code must follow foreach_target.h.
#include "cpu/column_multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reticle::cpu::HWY_NAMESPACE {
namespace {

// Taller macro tiles read longer runs of the frames, so they are as tall as the cache allows. If
// not even one tile vector of the reticles fits there, the pixels' size decides.
int TileVectorsPerMacroTile(const Scan& scan) {
  const int64_t cached = TileVectorsInCache() / std::ssize(scan.placements);
  const int64_t wanted = cached > 0 ? cached : PixelBytes(scan.scene.type) >= 4 ? 2 : 1;
  return static_cast<int>(
      std::min<int64_t>({wanted, kMostMacroTileRows / kTileVectorRows,
                         CeilDiv(scan.set.shape.reticle.height, kTileVectorRows)}));
}

// Sums one block of tiles of a product, a row of macro tiles at a time.
class ColumnProduct {
 public:
  ColumnProduct(const Product& product, int32_t block, ColumnScratch& scratch)
      : product_(product),
        scratch_(scratch),
        shape_(product.scan.set.shape.reticle),
        pairs_(std::ssize(product.frames) * std::ssize(product.scan.placements)),
        across_(TilesAcross(shape_)),
        tile_vectors_(TileVectorsPerMacroTile(product.scan)),
        begin_(block * kTilesPerBlock),
        end_(begin_ + TilesIn(shape_, block)),
        accumulators_(std::min(end_ - begin_, kAccumulators)) {}

  void Run() {
    const ReticleReader reader(product_.scan.set);
    bool hides = false;
    scratch_.dealt.assign(pairs_ * accumulators_, 0);
    Grow(scratch_.tile_sums, pairs_ * across_ * tile_vectors_);
    const auto bottom =
        static_cast<int32_t>(std::min<int64_t>(shape_.height, CeilDiv(end_, across_) * kTileRows));
    for (int32_t top = begin_ / across_ * kTileRows; top < bottom;
         top += tile_vectors_ * kTileVectorRows) {
      const int32_t height = std::min(tile_vectors_ * kTileVectorRows, bottom - top);
      Lanes* sums = scratch_.tile_sums.data();
      for (int32_t left = 0; left < shape_.width; left += kTileColumns, sums += tile_vectors_) {
        const Rect macro_tile{top, left, height, std::min(kTileColumns, shape_.width - left)};
        scratch_.reticles.Fill(product_.scan, reader, macro_tile);
        WithPixelType(product_.scan.scene.type, [&]<typename T>(T /*pixel*/) {
          MacroTileProduct<T>(product_, scratch_, macro_tile, hides)
              .Run(sums, int64_t{across_} * tile_vectors_);
        });
      }
      DealTiles(top, height);
    }
    const double* sums = scratch_.dealt.data();
    for (int64_t frame = 0; frame < std::ssize(product_.frames); ++frame) {
      for (double& radiance : product_.ScanOf(frame).radiances) {
        radiance = Deal(sums, accumulators_, 1);
        sums += accumulators_;
      }
    }
  }

 private:
  // Tiles that share an accumulator must reach it in order, which is why they have waited for the
  // whole row of macro tiles. A block may begin or end in the middle of a row.
  void DealTiles(int32_t top, int32_t height) {
    for (int64_t pair = 0; pair < pairs_; ++pair) {
      double* const dealt = &scratch_.dealt[pair * accumulators_];
      const Lanes* const sums = &scratch_.tile_sums[pair * across_ * tile_vectors_];
      int32_t tile = top / kTileRows * across_;
      for (unsigned row = 0; row < CeilDiv(height, kTileRows); ++row) {
        for (int64_t i = 0; i < across_; ++i, ++tile) {
          if (tile < begin_ || tile >= end_) continue;
          dealt[static_cast<unsigned>(tile) % kAccumulators] +=
              sums[i * tile_vectors_ + row / kLanes].at[row % kLanes];
        }
      }
    }
  }

  const Product& product_;
  ColumnScratch& scratch_;
  const Shape shape_;
  const int64_t pairs_;
  const int32_t across_;
  const int tile_vectors_;
  const int32_t begin_;  // The block's first tile.
  const int32_t end_;
  const int accumulators_;
};

void SumColumnBlockHere(const Product& product, int32_t block) {
  thread_local const auto scratch = std::make_unique<ColumnScratch>();
  ColumnProduct(product, block, *scratch).Run();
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
