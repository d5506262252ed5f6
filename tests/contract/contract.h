// The fixture for what every back end must do. The tests are in the files beside this one.
#ifndef RETICLE_TESTS_CONTRACT_CONTRACT_H_
#define RETICLE_TESTS_CONTRACT_CONTRACT_H_

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "tests/support/every_backend.h"
#include "tests/support/images.h"
#include "tests/support/reference.h"
#include "tests/support/sparse.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {

// No radiance has these bits, so one that still does was never written.
inline constexpr double kUnwritten = std::bit_cast<double>(uint64_t{0xFFF8DEADDEADDEAD});

class Contract : public BackendTest {
 protected:
  void SetUp() override;

  // These allocate memory on the device that lasts as long as the test.
  std::byte* Allocate(int64_t bytes);
  template <typename T>
  T* Copy(const std::vector<T>& values) {
    std::byte* memory = Allocate(values.size() * sizeof(T));
    Must(backend_->Write(memory, std::as_bytes(std::span(values))));
    return reinterpret_cast<T*>(memory);
  }
  DeviceScene Upload(const HostScene& scene);
  DeviceSet Upload(const HostSet& set);
  // The set must have few enough values for the encoding.
  DeviceSet Upload(const HostSet& set, Encoding encoding, bool with_zero_tiles);
  DeviceSet UploadSparse(const HostSet& set);

  std::vector<double> Run(DeviceScene scene, DeviceSet set, std::span<const Placement> placements);
  std::vector<double> Run(const HostScene& scene, const HostSet& set,
                          const std::vector<Placement>& placements);

  // Expects the bits that the docs define, and the accuracy that they promise.
  void ExpectRight(const HostScene& scene, const HostSet& set,
                   const std::vector<Placement>& placements, double tolerance = 1e-13);

  std::vector<DeviceMemory> memory_;
  std::deque<SparseIndex> indexes_;
  std::unique_ptr<Lane> lane_;
};

// The windows lie anywhere from wholly inside the scene to wholly outside it.
std::vector<Placement> RandomPlacements(Random& random, int count, SetShape set, Shape scene);

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CONTRACT_CONTRACT_H_
