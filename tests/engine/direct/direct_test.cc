// Sessions in this process: whose thread does the work, what is copied, and what can end a call.

#include <future>

#include "engine/direct/direct_session.h"
#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using engine::DirectSession;
using testing::ElementsAre;
using testing::Field;

class Direct : public testing::Test {
 protected:
  std::unique_ptr<DirectSession> Open(DirectSession::CheckInterrupt check = absl::OkStatus) {
    if (engine_ == nullptr) {
      engine_ = std::make_shared<engine::DirectEngine>(std::move(owned_backend_), options_);
    }
    return Must(DirectSession::Open(engine_, {scene_.shape, scene_.type}, std::move(check)));
  }

  std::unique_ptr<DirectSession> Ready(DirectSession::CheckInterrupt check = absl::OkStatus) {
    std::unique_ptr<DirectSession> session = Open(std::move(check));
    if (Must(session->Attach(AttachRequestFor(1, set_))).send_pixels) {
      Must(Must(session->Upload(ChunkOf(set_).pixels)).status);
    }
    return session;
  }

  Frame Spin(int32_t count, std::optional<std::span<const Rect>> changed = {},
             int32_t dx = 0) const {
    return {1, SceneView{reinterpret_cast<const std::byte*>(scene_.values.data()), changed},
            SampleList{1, Range{0, count}, std::vector<double>(count, dx)}};
  }

  std::vector<uint64_t> Expected(int32_t count, int32_t dx = 0) const {
    std::vector<Placement> placements(count);
    for (int32_t i = 0; i < count; ++i) placements[i] = {i % set_.shape.count, 16, 48 + dx};
    return Bits(DefinedRadiances(scene_, set_, placements));
  }

  Random random_{1};
  const HostSet set_ = RandomSet(random_, {{32, 32}, 3});
  HostScene scene_ = RandomScene(random_, {64, 128}, PixelType::kFloat64);
  // Unless a test says otherwise, it passes for a device with memory of its own.
  std::unique_ptr<GatedBackend> owned_backend_ = std::make_unique<GatedBackend>();
  GatedBackend& backend_ = *owned_backend_;
  engine::Options options_;
  std::shared_ptr<engine::DirectEngine> engine_;
};

TEST_F(Direct, HostReadsTheCallersSceneOnTheCallersThread) {
  backend_.settings.shares_host_memory = true;
  const auto session = Ready();
  EXPECT_EQ(Bits(Must(session->Process(Spin(4))).radiances), Expected(4));
  EXPECT_EQ(backend_.allocated_bytes, set_.shape.bytes());
  EXPECT_EQ(session->copied_bytes(), 0);
  ASSERT_EQ(backend_.batches().size(), 1);
  EXPECT_EQ(backend_.batches()[0].edits, 0);
  EXPECT_EQ(backend_.batches()[0].thread, std::this_thread::get_id());
}

TEST_F(Direct, DeviceIsGivenOnlyWhatMayHaveChangedAndIsRead) {
  const auto session = Ready();
  const auto cells_copied = [&](std::optional<std::span<const Rect>> changed, int32_t dx) {
    const int64_t before = session->copied_bytes();
    EXPECT_EQ(Bits(Must(session->Process(Spin(2, changed, dx))).radiances), Expected(2, dx));
    return (session->copied_bytes() - before) / (16 * 16 * int64_t{sizeof(double)});
  };
  const std::span<const Rect> nowhere;
  EXPECT_EQ(cells_copied(nowhere, 0), 4);
  EXPECT_EQ(cells_copied(nowhere, 0), 0);
  const Rect changed[] = {{20, 50, 1, 1}, {20, 90, 1, 1}};
  for (const Rect rect : changed) scene_.Scramble(random_, rect);
  EXPECT_EQ(cells_copied(changed, 0), 1);
  EXPECT_EQ(cells_copied(nowhere, 16), 2);
  scene_.Scramble(random_, scene_.whole());
  EXPECT_EQ(cells_copied(std::nullopt, 0), 4);
}

TEST_F(Direct, LongFrameCanBeInterruptedBetweenSlices) {
  backend_.settings.batch_work = 1;
  int checks_left = 2;
  const auto session =
      Ready([&] { return --checks_left == 0 ? absl::CancelledError("Ctrl-C") : absl::OkStatus(); });
  EXPECT_TRUE(Fails(session->Process(Spin(13)), absl::StatusCode::kCancelled, "Ctrl-C"));
  const auto four_samples = Field(&GatedBackend::Seen::samples, ElementsAre(4));
  EXPECT_THAT(backend_.batches(), ElementsAre(four_samples, four_samples));
  EXPECT_EQ(Bits(Must(session->Process(Spin(13, std::span<const Rect>()))).radiances),
            Expected(13));
}

TEST_F(Direct, LongSampleAtAnAngleCanBeInterruptedToo) {
  backend_.settings.splits_samples = true;
  backend_.settings.batch_work = 1024;
  int checks_left = 0;
  const auto session =
      Open([&] { return --checks_left == 0 ? absl::CancelledError("Ctrl-C") : absl::OkStatus(); });
  const HostSet pattern = RandomSet(random_, {{96, 96}, 1});
  AttachRequest request = AttachRequestFor(1, pattern);
  request.recipe = Recipe{set_.shape.reticle, 2, Interpolation::kArea};
  Must(session->Attach(request));
  Must(Must(session->Upload(ChunkOf(pattern).pixels)).status);
  Frame turned = Spin(2);
  std::get<SampleList>(turned.operation).masks = Angles{{0, 180}};
  checks_left = 3;
  EXPECT_TRUE(Fails(session->Process(turned), absl::StatusCode::kCancelled, "Ctrl-C"));
  EXPECT_EQ(backend_.batches().size(), 3);
  EXPECT_EQ(Bits(Must(session->Process(turned)).radiances),
            Bits(Must(session->Process(Spin(2))).radiances));
}

TEST_F(Direct, NoDeadlineEndsAFrame) {
  std::atomic<engine::Duration> elapsed{};
  options_.now = [&] { return engine::Time() + elapsed.load(); };
  const auto session = Ready();
  backend_.Shut();
  auto answer = std::async(std::launch::async, [&] { return session->Process(Spin(1)); });
  backend_.AwaitWaiting();
  elapsed = std::chrono::hours(1000);
  backend_.Open();
  EXPECT_EQ(Bits(Must(answer.get()).radiances), Expected(1));
}

TEST_F(Direct, CallersOnTheHostComputeSideBySide) {
  backend_.settings.shares_host_memory = true;
  const std::unique_ptr<DirectSession> sessions[] = {Ready(), Ready(), Ready()};
  backend_.Shut();
  std::vector<std::future<absl::StatusOr<Answer>>> answers;
  for (const auto& session : sessions) {
    answers.push_back(std::async(std::launch::async, [&] { return session->Process(Spin(2)); }));
  }
  Await([&] { return backend_.batches().size() == 3; });
  backend_.Open();
  for (auto& answer : answers) EXPECT_EQ(Bits(Must(answer.get()).radiances), Expected(2));
}

TEST_F(Direct, WaitForAnotherSessionsUploadCanBeInterruptedAndEndsIfThatStalls) {
  std::atomic<engine::Duration> elapsed{};
  options_.now = [&] { return engine::Time() + elapsed.load(); };
  const auto stalled = Open();
  ASSERT_TRUE(Must(stalled->Attach(AttachRequestFor(1, set_))).send_pixels);
  absl::Status interrupt = absl::CancelledError("Ctrl-C");
  const auto waiting = Open([&] { return interrupt; });
  EXPECT_EQ(waiting->Attach(AttachRequestFor(1, set_)).status(), interrupt);
  interrupt = absl::OkStatus();
  elapsed = 2 * options_.upload_patience;
  EXPECT_TRUE(Must(waiting->Attach(AttachRequestFor(1, set_))).send_pixels);
}

TEST_F(Direct, FailedDeviceGivesNoAnswerToAnyone) {
  const auto first = Ready();
  const auto second = Ready();
  backend_.FailBatches(absl::InternalError("it fell off the bus"));
  EXPECT_TRUE(Fails(first->Process(Spin(1)), absl::StatusCode::kUnavailable, "fell off the bus"));
  backend_.FailBatches(absl::OkStatus());
  EXPECT_TRUE(Fails(second->Process(Spin(1)), absl::StatusCode::kUnavailable, "has failed"));
}

TEST_F(Direct, SessionThatEndsLeavesOnlyItsCachedSet) {
  Must(Ready()->Process(Spin(1)));
  const ServerInfo info = engine_->Info();
  EXPECT_EQ(info.session_count, 0);
  EXPECT_TRUE(info.sessions.empty());
  EXPECT_EQ(info.device_memory.used, set_.shape.bytes());
  EXPECT_EQ(backend_.allocated_bytes, set_.shape.bytes());
}

}  // namespace
}  // namespace reticle::test
