// A fixture that runs a test on CUDA and on each Highway target that this machine has.
//
// With no GPU the CUDA tests are skipped; with RETICLE_REQUIRE_GPU=1 they fail instead.
#ifndef RETICLE_TESTS_SUPPORT_EVERY_BACKEND_H_
#define RETICLE_TESTS_SUPPORT_EVERY_BACKEND_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "core/backend.h"

namespace reticle::test {

struct BackendCase {
  std::string name;
  int64_t highway_target = 0;  // 0 for CUDA.

  friend std::ostream& operator<<(std::ostream& out, const BackendCase& c) { return out << c.name; }
};

std::vector<BackendCase> EveryBackend();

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
