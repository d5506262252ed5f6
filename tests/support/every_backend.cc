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

std::vector<BackendCase> EveryKernel() {
  std::vector<BackendCase> cases = EveryBackend();
  cases.push_back({"cuda_few_reticles", 0, gpu::ProductKernel::kFewReticles});
  cases.push_back({"cuda_float64", 0, gpu::ProductKernel::kFloat64});
  return cases;
}

std::vector<BackendCase> EveryIntegerKernel() {
  std::vector<BackendCase> cases = EveryBackend();
  cases.push_back({"cuda_integers", 0, gpu::ProductKernel::kIntegers});
  if ((hwy::SupportedTargets() & HWY_AVX3_DL) != 0 && (HWY_TARGETS & HWY_AVX3) != 0)
    cases.push_back({"AVX3_DL", HWY_AVX3_DL | HWY_AVX3});
  return cases;
}

void ReportNoGpu(const std::string& reason) {
  const char* required = std::getenv("RETICLE_REQUIRE_GPU");
  if (required != nullptr && std::string(required) == "1") FAIL() << reason;
  GTEST_SKIP() << reason;
}

void BackendTest::SetUp() {
  if (GetParam().highway_targets == 0) {
    auto backend = gpu::NewBackend(0, gpu::Waiting::kAsHostChose, GetParam().only_kernel);
    if (!backend.ok()) return ReportNoGpu(backend.status().ToString());
    backend_ = *std::move(backend);
    return;
  }
  hwy::SetSupportedTargetsForTest(GetParam().highway_targets);
  backend_ = cpu::NewBackend(3);
  const int64_t named = GetParam().highway_targets & ~HWY_AVX3_DL;
  ASSERT_EQ(backend_->info().device, std::string(hwy::TargetName(named)) + ", 3 threads");
}

void BackendTest::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace reticle::test
