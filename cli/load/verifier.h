// Checks a service's answers by computing their frames again, whole, on this machine's CPU.
#ifndef RETICLE_CLI_LOAD_VERIFIER_H_
#define RETICLE_CLI_LOAD_VERIFIER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cli/load/simulation.h"
#include "core/backend.h"

namespace reticle::load {

// An answer that was kept for checking.
struct SavedAnswer {
  int64_t frame = 0;
  std::vector<double> radiances;
};

class Verifier {
 public:
  // `work` and `backgrounds` must outlive the verifier.
  Verifier(const Work& work, const Backgrounds& backgrounds);

  // Returns how many of one client's answers differ in any bit.
  absl::StatusOr<int64_t> CountMismatches(int client, std::span<const SavedAnswer> saved);

 private:
  // Draws all of a frame's layers afresh.
  absl::StatusOr<DeviceScene> Compose(std::span<const Layer> layers, Lane& lane);

  const Work& work_;
  const Backgrounds& backgrounds_;
  const std::unique_ptr<Backend> backend_;
  int set_ = -1;  // The number of the set that reticles_ holds.
  std::vector<float> reticles_;
  std::optional<SyntheticLayers> images_;
  // The drawn scene, followed by Drawing::kCarryBytes of scratch memory.
  std::vector<double> canvas_;
};

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_VERIFIER_H_
