#include "tests/support/every_backend.h"

#include <cstdlib>

#include "cpu/cpu_backend.h"
#include "cpu/highway_targets.h"
#include "gpu/cuda_backend.h"
#include "hwy/targets.h"

namespace reticle::test {

std::vector<BackendCase> EveryBackend() {
  std::vector<BackendCase> cases = {{"cuda"}};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    cases.push_back({hwy::TargetName(target), target});
  }
  return cases;
}

void ReportNoGpu(const std::string& reason) {
  const char* required = std::getenv("RETICLE_REQUIRE_GPU");
  if (required != nullptr && std::string(required) == "1") FAIL() << reason;
  GTEST_SKIP() << reason;
}

void BackendTest::SetUp() {
  if (GetParam().highway_target == 0) {
    auto backend = gpu::NewBackend(0);
    if (!backend.ok()) return ReportNoGpu(backend.status().ToString());
    backend_ = *std::move(backend);
    return;
  }
  hwy::SetSupportedTargetsForTest(GetParam().highway_target);
  backend_ = cpu::NewBackend(3);
  ASSERT_EQ(backend_->info().device,
            std::string(hwy::TargetName(GetParam().highway_target)) + ", 3 threads");
}

void BackendTest::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace reticle::test
