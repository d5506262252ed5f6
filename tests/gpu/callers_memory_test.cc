// The engine in a program that has its own streams, and its own pinned and managed memory.

#include <cuda_runtime_api.h>

#include <chrono>
#include <thread>

#include "core/gpu_memory.h"
#include "gpu/cuda_backend.h"
#include "tests/client/session/session_test.h"

namespace reticle::test {
namespace {

class CallersArrays : public testing::Test {
 protected:
  static constexpr Shape kShape{64, 1024};

  void SetUp() override {
    absl::StatusOr<Client> client = StartEmbedded({.backend = "cuda"});
    if (!client.ok()) return ReportNoGpu(client.status().ToString());
    session_.emplace(Must(client->Open({.scene = kShape, .type = PixelType::kUint8})));
    ones_ = Attach(*session_, FlatSet({kShape, 1}, 1));
  }

  std::optional<Session> session_;
  SetId ones_{};
};

TEST_F(CallersArrays, WorkThatIsStillQueuedOnTheirStreamIsWaitedFor) {
  cudaStream_t stream = nullptr;
  uint8_t* pixels = nullptr;
  double* radiances = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&pixels), kShape.pixels()), cudaSuccess);
  ASSERT_EQ(cudaMallocManaged(reinterpret_cast<void**>(&radiances), sizeof(double)), cudaSuccess);
  const auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
  const GpuImages images = OnGpu(pixels, kShape, 1, stream);
  const Samples samples = Samples::Spin(ones_, 0, 1);
  for (const int value : {3, 5}) {
    ASSERT_EQ(cudaLaunchHostFunc(stream, dawdle, nullptr), cudaSuccess);
    ASSERT_EQ(cudaMemsetAsync(pixels, value, kShape.pixels(), stream), cudaSuccess);
    Must(value == 3 ? session_->ProcessOnGpu(images, samples, {radiances, 1})
                    : session_->ProcessStackOnGpu(images, samples, {radiances, 1}));
    EXPECT_EQ(*radiances, value * kShape.pixels());
  }
  EXPECT_EQ(cudaFree(radiances), cudaSuccess);
  EXPECT_EQ(cudaFree(pixels), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

// Most hosts that run this have one GPU, so the other is pretended.
TEST_F(CallersArrays, AnotherGpuIsAnErrorThatNamesBoth) {
  struct OtherGpu final : GpuMemory {
    absl::StatusOr<std::optional<int>> Locate(Bytes /*memory*/) const override { return 3; }
    absl::Status Await(int /*gpu*/, void* /*stream*/) const override { return {}; }
    absl::Status Read(int /*gpu*/, const GpuImages& /*images*/, int64_t /*first*/,
                      std::span<std::byte> /*to*/) const override {
      return {};
    }
    absl::Status Write(int /*gpu*/, Bytes /*from*/, std::byte* /*to*/) const override { return {}; }
    absl::StatusOr<bool> AreFinite(int /*gpu*/, const GpuImages& /*image*/) const override {
      return absl::InternalError("it was read");
    }
    absl::StatusOr<MaskSurvey> Survey(int /*gpu*/, Bytes /*pixels*/,
                                      PixelType /*type*/) const override {
      return MaskSurvey{};
    }
  } other;
  const std::vector<uint8_t> pixels(kShape.pixels());
  GpuImages images = OnGpu(pixels.data(), kShape);
  images.memory = &other;
  const std::string names_both = "on CUDA device 3, but the engine computes on device 0";
  EXPECT_TRUE(Fails(session_->Process(images, Samples::Spin(ones_, 0, 1)), kInvalid, names_both));
  EXPECT_TRUE(
      Fails(session_->ProcessStack(images, Samples::Spin(ones_, 0, 1)), kInvalid, names_both));
}

// The frames are several pieces. Pinning stops in the middle of one, and pinned memory is never
// taken for the GPU's.
TEST_F(CallersArrays, FramesMayBePinnedInWholeOrInPart) {
  constexpr int64_t kFrames = 600;
  std::vector<uint8_t> pixels(kFrames * kShape.pixels());
  std::vector<double> expected;
  for (int64_t frame = 0; frame < kFrames; ++frame) {
    std::fill_n(&pixels[frame * kShape.pixels()], kShape.pixels(), frame % 251);
    expected.insert(expected.end(), 9, static_cast<double>(frame % 251 * kShape.pixels()));
  }
  const Samples samples = Samples::Spin(ones_, 0, 9);
  for (const size_t pinned : {pixels.size(), pixels.size() / 2}) {
    ASSERT_EQ(cudaHostRegister(pixels.data(), pinned, cudaHostRegisterDefault), cudaSuccess);
    EXPECT_EQ(Must(session_->ProcessStack(pixels, samples)), expected);
    EXPECT_TRUE(Fails(session_->ProcessStack(OnGpu(pixels.data(), kShape), samples), kInvalid,
                      "the host's pointer"));
    ASSERT_EQ(cudaHostUnregister(pixels.data()), cudaSuccess);
  }
}

}  // namespace
}  // namespace reticle::test
