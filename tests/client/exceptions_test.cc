// Exceptions from the caller's own functions. The failover scenarios have more.

#include <atomic>
#include <chrono>
#include <future>
#include <numeric>
#include <thread>

#include "client/grpc/edits.h"
#include "client/grpc/failover.h"
#include "client/pool.h"
#include "tests/client/scripted_network.h"
#include "tests/client/session_test.h"

namespace reticle::test {
namespace {

constexpr Shape kLentScene{512, 512};

// As gRPC can, it keeps the last frame's pixels for a while after a link has failed.
struct StuckWrites {
  bool fail_next = false;
  std::atomic<bool> holding = false;
  const std::byte* held_pixels = nullptr;
  std::future<void> write;
};

class StickyLink final : public client::Transport {
 public:
  explicit StickyLink(StuckWrites& stuck) : stuck_(stuck) {}

  absl::StatusOr<Opened> Open(const OpenRequest& /*request*/) override { return Opened{1}; }
  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& /*pixels*/) override {
    return Attachment{request.set_id};
  }
  absl::Status Release(uint32_t /*set_id*/) override { return absl::OkStatus(); }

  absl::Status Send(const Frame& frame, Wait /*wait*/) override {
    const auto& edits = std::get<Edits>(frame.scene);
    client::Apply({kLentScene, 1}, edits, reinterpret_cast<std::byte*>(scene_.data()));
    id_ = frame.id;
    if (!stuck_.fail_next) return absl::OkStatus();
    stuck_.holding = true;
    stuck_.held_pixels = edits.pixels.pieces().front().data();
    stuck_.write = std::async(std::launch::async, [this_write = edits, &stuck = stuck_]() mutable {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      stuck.holding = false;
      this_write = {};
    });
    return absl::OkStatus();
  }

  absl::StatusOr<Answer> Receive() override {
    if (std::exchange(stuck_.fail_next, false)) return absl::UnavailableError("frozen");
    return Answer{id_, {}, {std::accumulate(scene_.begin(), scene_.end(), 0.0)}};
  }

 private:
  StuckWrites& stuck_;
  std::vector<uint8_t> scene_ = std::vector<uint8_t>(kLentScene.pixels());
  uint64_t id_ = 0;
};

class StickyNetwork final : public client::Network {
 public:
  explicit StickyNetwork(StuckWrites& stuck)
      : Network({.on_retry = [](const std::string&, const absl::Status&) { throw Thrown(); }}),
        stuck_(stuck) {}

  absl::StatusOr<std::vector<client::Endpoint>> Endpoints() const override {
    return std::vector<client::Endpoint>{{"node"}};
  }
  absl::StatusOr<std::string> Authorization() const override { return ""; }
  absl::StatusOr<std::unique_ptr<client::Transport>> Connect(
      const client::Endpoint& /*endpoint*/, SessionStatus& /*status*/) const override {
    return std::make_unique<StickyLink>(stuck_);
  }
  absl::Status CheckFitsMessage(const Frame& /*frame*/, const Limits& /*limits*/) const override {
    return absl::OkStatus();
  }

 private:
  StuckWrites& stuck_;
};

class StickyPool final : public client::Pool {
 public:
  explicit StickyPool(StuckWrites& stuck) : network_(std::make_shared<StickyNetwork>(stuck)) {}

  std::unique_ptr<client::Transport> NewTransport(SessionStatus& status) const override {
    return std::make_unique<client::Failover>(network_, client::Router(*network_), status);
  }
  absl::StatusOr<std::vector<Client::Report>> Survey() const override {
    return absl::UnimplementedError("no test surveys");
  }

 private:
  const std::shared_ptr<const StickyNetwork> network_;
};

TEST(Exceptions, LentSceneIsBackBeforeOnRetrysExceptionLeavesTheCall) {
  StuckWrites stuck;
  Session session = Must(Client(std::make_shared<StickyPool>(stuck))
                             .Open({.scene = kLentScene, .type = PixelType::kUint8}));
  const SetId set = Must(session.Attach(
      Must(ReticleSet::FromPixels(kLentScene, std::vector<float>(kLentScene.pixels(), 1)))));
  // Each scene is freed as soon as its call ends.
  const std::byte* pixels = nullptr;
  const auto process = [&](uint8_t value) {
    const std::vector<uint8_t> scene(kLentScene.pixels(), value);
    pixels = reinterpret_cast<const std::byte*>(scene.data());
    EXPECT_THAT(Must(session.Process(scene, Samples::Spin(set, 0, 1))),
                testing::ElementsAre(value * kLentScene.pixels()));
  };
  for (const uint8_t value : {1, 2, 3}) process(value);

  stuck.fail_next = true;
  EXPECT_THROW(process(4), Thrown);
  EXPECT_EQ(stuck.held_pixels, pixels) << "the scene was not lent";
  EXPECT_FALSE(stuck.holding);
  EXPECT_EQ(session.uncollected(), 0);
  for (const uint8_t value : {4, 3, 5}) process(value);
}

TEST_P(Sessions, LoaderThatThrowsInMidUploadLeavesTheSessionUsable) {
  const Shape shape{512, 512};
  bool throws = false;
  const ReticleSet set =
      Must(ReticleSet::FromLoader(shape, 3, [&](int32_t index, std::span<float> pixels) {
        if (index == 2 && std::exchange(throws, false)) throw Thrown();
        std::ranges::fill(pixels, index);
        return absl::OkStatus();
      }));
  Session session = Open({.scene = {1, 1}, .edge = Edge::kZero});
  throws = true;
  EXPECT_THROW(session.Attach(set).IgnoreError(), Thrown);
  const std::vector<float> scene = {2};
  EXPECT_THAT(Must(session.Process(scene, Samples::Spin(Must(session.Attach(set)), 0, 3))),
              testing::ElementsAre(0, 2, 4));
}

TEST_P(Sessions, StackWhoseTakerThrowsLeavesTheSessionUsable) {
  Session session = Open({.scene = {16, 16}}, {.message_bytes = 4096});
  const Samples samples = Samples::Spin(
      Must(session.Attach(Must(ReticleSet::FromPixels({16, 16}, std::vector<float>(256, 1))))), 0,
      1);
  const TakeRows take = [](int64_t, int64_t, std::span<const double>) -> absl::Status {
    throw Thrown();
  };
  {
    const std::vector<float> frames(size_t{40} * 256, 1);
    EXPECT_THROW(session.ProcessStack(frames, samples, take).IgnoreError(), Thrown);
  }
  const std::vector<float> scene(256, 2);
  EXPECT_THAT(Must(session.Process(scene, samples)), testing::ElementsAre(512));
}

}  // namespace
}  // namespace reticle::test
