// The engine in a program that uses CUDA itself leaves that program's settings alone.

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <thread>

#include "tests/client/session/session_test.h"

namespace reticle::test {
namespace {

template <typename Function>
Function Driver(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  EXPECT_EQ(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault),
            cudaSuccess);
#else
  EXPECT_EQ(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault), cudaSuccess);
#endif
  return reinterpret_cast<Function>(address);
}

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  EXPECT_EQ(Driver<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent")(&context), CUDA_SUCCESS);
  return context;
}

class HostState : public testing::Test {
 protected:
  void SetUp() override {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess) ReportNoGpu("there is no CUDA device");
  }

  // Uses every kind of call, and then lets everything go. `check` runs after each.
  static void UseTheEngine(const std::function<void()>& check) {
    {
      const Client client = Must(StartEmbedded({.backend = "cuda"}));
      check();
      Session session = Must(client.Open({.scene = {2, 2}}));
      check();
      const std::vector<float> pixels = {1, 2, 3, 4};
      const SetId set =
          Must(session.Attach(Must(ReticleSet::FromPixels({2, 2}, pixels)), {.count = 4}));
      check();
      EXPECT_THAT(Must(session.Process(pixels, Samples::Spin(set, 0, 1))),
                  testing::ElementsAre(30));
      check();
    }
    check();
  }
};

TEST_F(HostState, ThreadWithNoDeviceIsLeftWithNone) {
  std::jthread([] { UseTheEngine([] { EXPECT_EQ(CurrentContext(), nullptr); }); }).join();
}

// With one GPU, a context of the host's own stands in for another device.
TEST_F(HostState, ThreadsOwnContextStaysCurrent) {
  CUcontext own = nullptr;
  // By CUDA 12.0's rules this name gives the form that CUDA 11.4 introduced.
  using Create = CUresult (*)(CUcontext*, void* affinities, int count, unsigned flags, CUdevice);
  ASSERT_EQ(Driver<Create>("cuCtxCreate")(&own, nullptr, 0, 0, 0), CUDA_SUCCESS);
  UseTheEngine([&] { EXPECT_EQ(CurrentContext(), own); });
  EXPECT_EQ(Driver<PFN_cuCtxDestroy_v4000>("cuCtxDestroy")(own), CUDA_SUCCESS);
}

TEST_F(HostState, DevicesFlagsAndMemoryStay) {
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  ASSERT_EQ(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), cudaSuccess);
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 64), cudaSuccess);
  UseTheEngine([&] {
    unsigned flags = 0;
    EXPECT_EQ(cudaGetDeviceFlags(&flags), cudaSuccess);
    EXPECT_EQ(flags & cudaDeviceScheduleMask, cudaDeviceScheduleBlockingSync);
    EXPECT_EQ(cudaMemset(memory, 0, 64), cudaSuccess);
  });
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
  EXPECT_EQ(cudaSetDeviceFlags(cudaDeviceScheduleAuto), cudaSuccess);
}

}  // namespace
}  // namespace reticle::test
