// A fixture that runs a test on CUDA and on each Highway target that this machine has.
//
// With no GPU the CUDA tests are skipped; with RETICLE_REQUIRE_GPU=1 they fail instead.
#ifndef RETICLE_TESTS_SUPPORT_EVERY_BACKEND_H_
#define RETICLE_TESTS_SUPPORT_EVERY_BACKEND_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "core/backend.h"
#include "gpu/kernels/product_kernel.h"

namespace reticle::test {

struct BackendCase {
  std::string name;
  int64_t highway_targets = 0;  // 0 for CUDA.
  std::optional<gpu::ProductKernel> only_kernel = {};

  friend std::ostream& operator<<(std::ostream& out, const BackendCase& c) { return out << c.name; }
};

std::vector<BackendCase> EveryBackend();
// Those, and CUDA with each float64 kernel for products, which small tests would not all reach.
std::vector<BackendCase> EveryKernel();
// Every back end, CUDA with its int8 kernel, and the CPU's dot products of bytes if it has them.
std::vector<BackendCase> EveryIntegerKernel();

// Skips or fails the test, from which the caller then returns.
void ReportNoGpu(const std::string& reason);

class BackendTest : public testing::TestWithParam<BackendCase> {
 protected:
  void SetUp() override;
  void TearDown() override;

  std::unique_ptr<Backend> backend_;  // Null if SetUp skipped or failed the test.
};

#define RETICLE_INSTANTIATE(fixture, cases) \
  INSTANTIATE_TEST_SUITE_P(, fixture, testing::ValuesIn(cases), testing::PrintToStringParamName())

}  // namespace reticle::test

#endif  // RETICLE_TESTS_SUPPORT_EVERY_BACKEND_H_
