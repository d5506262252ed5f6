#include "cli/load/verifier.h"

#include <algorithm>
#include <thread>

#include "client/sample_list.h"
#include "core/limit_checks.h"
#include "cpu/cpu_backend.h"
#include "util/status_macros.h"

namespace reticle::load {

Verifier::Verifier(const Work& work, const Backgrounds& backgrounds)
    : work_(work),
      backgrounds_(backgrounds),
      backend_(cpu::NewBackend(std::clamp<int>(std::thread::hardware_concurrency(), 1, 8))) {}

absl::StatusOr<int64_t> Verifier::CountMismatches(int client, std::span<const Witness> witnesses) {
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
  int64_t mismatches = 0;
  for (const Witness& witness : witnesses) {
    const Samples samples = simulation.MakeSamples(witness.frame, {});
    RETICLE_ASSIGN_OR_RETURN(
        const PlacedSamples placed,
        PlaceSamples(ToSampleList(samples), set, work_.scene(), Edge::kError, WidestLimits()));
    const std::vector<Placement>& placements = placed.placements;
    // The CPU back end's device is the host, and a scan only reads.
    auto* scene = const_cast<std::byte*>(simulation.MakeScene(witness.frame).bytes().data());
    std::vector<double> expected(placements.size());
    const Scan scan{
        {scene, work_.scene(), work_.type}, {reticles_.data(), set}, placements, expected};
    RETICLE_RETURN_IF_ERROR(lane->Run({.scans = {&scan, 1}}));
    if (!std::ranges::equal(std::as_bytes(std::span(expected)),
                            std::as_bytes(std::span(witness.radiances)))) {
      ++mismatches;
    }
  }
  return mismatches;
}

}  // namespace reticle::load
