// Cuts the drawing of some cells of a canvas into strips, finds the layers that reach each, and
// gathers the strips into slices of bounded work. One slice is planned at a time, so memory never
// grows with the layers times the cells.
#ifndef RETICLE_CORE_PLANNING_DRAWING_SLICER_H_
#define RETICLE_CORE_PLANNING_DRAWING_SLICER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "core/backend.h"
#include "core/numerics/layer.h"
#include "core/planning/stale_cells.h"

namespace reticle {

class DrawingSlicer {
 public:
  using Layers = std::shared_ptr<const std::vector<PlacedLayer>>;

  DrawingSlicer() = default;
  DrawingSlicer(const Drawing& target, Layers layers, std::span<const StaleCells::Run> cells,
                int64_t work) {
    Start(target, std::move(layers), cells, work);
  }

  // Begins a drawing, in place of any other. `target` has no strips, and `cells` are in reading
  // order. A slice takes about as long as a scan of `work` multiplications, or is one strip, or one
  // row of it, under one layer.
  void Start(const Drawing& target, Layers layers, std::span<const StaleCells::Run> cells,
             int64_t work);

  bool done() const { return strips_.empty(); }

  // These describe the present slice, which lasts until Advance.
  Drawing slice() const;
  int64_t work() const { return work_; }
  bool is_last() const { return rows_left_.height == 0 && next_cells_ == cells_.size(); }

  void Advance();

  // The host memory that the slicer holds.
  int64_t bytes() const;

 private:
  // Sets rows_left_ and reaching_ to the next strip. Returns false if there is none.
  bool StartStrip();
  // Sets in_band_ to the layers that reach a strip's height from `top`. Bands go downwards.
  void EnterBand(int32_t top);
  // Adds as much as fits of the strip's next rows. Returns false if the slice is full.
  bool AddRows();
  void Use(uint32_t layer);

  Drawing target_;
  Layers layers_;
  std::vector<StaleCells::Run> cells_;
  int64_t most_work_ = 0;

  // These record how far the planning has got. Layers are known by their places in layers_.
  size_t next_cells_ = 0;
  std::vector<uint32_t> below_;  // The layers that begin below the band, the highest last.
  int32_t band_top_ = -1;
  std::vector<uint32_t> in_band_;   // The layers that reach the band, in drawing order.
  std::vector<uint32_t> reaching_;  // Those of in_band_ that reach the strip.
  Rect rows_left_;                  // The strip's rows that are not yet planned.
  int32_t rows_at_once_ = 0;
  size_t carried_ = 0;  // How many of reaching_ have been drawn over the strip's next rows.

  // These hold the present slice.
  std::vector<Strip> strips_;
  std::vector<uint32_t> uses_;
  std::vector<PlacedLayer> used_;
  std::vector<uint32_t> used_from_;  // For each of used_, its place in layers_.
  std::vector<uint32_t> places_;     // For each of layers_, its place in used_ if it is there.
  int64_t work_ = 0;

  // These are kept between calls only to save allocations.
  std::vector<uint32_t> newcomers_;
  std::vector<uint32_t> merged_;
};

}  // namespace reticle

#endif  // RETICLE_CORE_PLANNING_DRAWING_SLICER_H_
