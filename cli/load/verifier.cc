#include "cli/load/verifier.h"

#include <algorithm>
#include <thread>

#include "client/session/sample_list.h"
#include "core/model/limit_checks.h"
#include "core/planning/drawing_slicer.h"
#include "core/planning/layer_placement.h"
#include "cpu/cpu_backend.h"
#include "util/status_macros.h"

namespace reticle::load {

Verifier::Verifier(const Work& work, const Backgrounds& backgrounds)
    : work_(work),
      backgrounds_(backgrounds),
      backend_(cpu::NewBackend(std::clamp<int>(std::thread::hardware_concurrency(), 1, 8))) {}

absl::StatusOr<DeviceScene> Verifier::Compose(std::span<const Layer> layers, Lane& lane) {
  const Shape shape = work_.scene();
  if (!images_) images_.emplace(work_);
  canvas_.resize(shape.pixels() + Drawing::kCarryBytes / sizeof(double));
  const auto find_set = [&](uint32_t id) {
    return std::optional(DeviceSet{images_->pixels[id].data(), images_->shapes[id]});
  };
  const Drawing target{{nullptr, shape, work_.type},
                       reinterpret_cast<std::byte*>(canvas_.data()),
                       &canvas_[shape.pixels()]};
  const Rect whole{0, 0, shape.height, shape.width};
  DrawingSlicer slicer(
      target,
      std::make_shared<std::vector<PlacedLayer>>(PlaceLayers(ToLayerList(layers), find_set, shape)),
      StaleCells(shape).Take({&whole, 1}).runs, INT64_MAX);
  for (; !slicer.done(); slicer.Advance()) {
    const Drawing slice = slicer.slice();
    RETICLE_RETURN_IF_ERROR(lane.Run({.drawings = {&slice, 1}}));
  }
  return DeviceScene{target.canvas, shape, CanvasType(work_.type)};
}

absl::StatusOr<int64_t> Verifier::CountMismatches(int client, std::span<const SavedAnswer> saved) {
  const SetShape set{work_.reticle, work_.reticles};
  if (std::exchange(set_, work_.SetOf(client)) != work_.SetOf(client)) {
    reticles_.resize(set.pixels());
    for (int32_t i = 0; i < set.count; ++i) {
      FillReticle(set_, i,
                  std::span(reticles_).subspan(i * set.reticle.pixels(), set.reticle.pixels()));
    }
  }
  RETICLE_ASSIGN_OR_RETURN(const std::unique_ptr<Lane> lane, backend_->NewLane());
  Simulation simulation(work_, backgrounds_, client);
  simulation.UseImages(SetId{0}, SetId{1});
  int64_t mismatches = 0;
  for (const SavedAnswer& answer : saved) {
    const Samples samples = simulation.MakeSamples(answer.frame, {});
    RETICLE_ASSIGN_OR_RETURN(
        const PlacedSamples placed,
        PlaceSamples(ToSampleList(samples), set, work_.scene(), Edge::kError, WidestLimits()));
    const Scene made = simulation.MakeScene(answer.frame);
    // The CPU back end's device is the host, and a scan only reads.
    DeviceScene scene{const_cast<std::byte*>(made.bytes().data()), work_.scene(), work_.type};
    if (!made.layers().empty()) {
      RETICLE_ASSIGN_OR_RETURN(scene, Compose(made.layers(), *lane));
    }
    std::vector<double> whole(placed.placements.size());
    const Scan scan{scene, {reticles_.data(), set}, placed.placements, whole};
    RETICLE_RETURN_IF_ERROR(lane->Run({.scans = {&scan, 1}}));
    std::vector<double> expected(whole.begin(), whole.begin() + placed.samples());
    if (!placed.blends.empty()) BlendNeighbours(placed.blends, whole, expected);
    if (!std::ranges::equal(std::as_bytes(std::span(expected)),
                            std::as_bytes(std::span(answer.radiances)))) {
      ++mismatches;
    }
  }
  return mismatches;
}

}  // namespace reticle::load
