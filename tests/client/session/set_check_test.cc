// Refusing a set, or samples, before the work.

#include "reticle/set_check.h"

#include <future>
#include <thread>

#include "client/session/pool.h"
#include "client/session/sample_list.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

constexpr int64_t kGibibyte = int64_t{1} << 30;

// A pool that only opens sessions, on `own`, and answers surveys.
class SurveyedPool final : public client::Pool {
 public:
  std::unique_ptr<client::Transport> NewTransport(SessionStatus& status) const override {
    status.node = own;
    return std::make_unique<OpensOnly>();
  }
  absl::StatusOr<std::vector<Client::Report>> Survey() const override {
    if (answer_when.valid()) answer_when.wait();
    return reports;
  }

  NodeInfo own;
  std::vector<Client::Report> reports;
  std::shared_future<void> answer_when;

 private:
  class OpensOnly final : public client::Transport {
    absl::Status Open(const OpenRequest& /*request*/) override { return absl::OkStatus(); }
    absl::StatusOr<Attachment> Attach(const AttachRequest& /*request*/,
                                      const ReticleSet& /*pixels*/) override {
      return absl::UnimplementedError("");
    }
    absl::Status Release(uint32_t /*set_id*/) override { return absl::UnimplementedError(""); }
    absl::Status Send(const Frame& /*frame*/, Wait /*wait*/, Destination /*radiances*/) override {
      return absl::UnimplementedError("");
    }
    PartLimits PlanParts(const StackOutlook& /*stack*/) override { return {}; }
    bool TakesColumns() const override { return false; }
    Answer Receive() override { return {.status = absl::UnimplementedError("")}; }
    bool CanReceive() override { return false; }
    void Withdraw(uint64_t /*first_id*/) override {}
  };
};

class FitsPoolTest : public testing::Test {
 protected:
  // As float32 this takes 8 GiB, and as bytes 2.
  static constexpr SetSize kBytes = {{1024, 1024}, 2048, 2 * kGibibyte};

  // It has room for so much beside a scene of one pixel.
  static ServerInfo Node(uint64_t instance, int64_t gibibytes) {
    return {.node = {.instance = instance, .session_device_bytes = gibibytes * kGibibyte + 4},
            .device_memory = {.budget = gibibytes * kGibibyte + 4}};
  }

  SetCheck Check(const ServerInfo& own, std::vector<Client::Report> reports) {
    pool_->own = own.node;
    pool_->reports = std::move(reports);
    const Client client(pool_);
    return FitsPool(client, Must(client.Open({.scene = {1, 1}})));
  }

  // The check's answer once any survey has ended, which is when its thread lets go of the pool.
  absl::Status Verdict(const ServerInfo& own, std::vector<Client::Report> reports) {
    pool_ = std::make_shared<SurveyedPool>();
    const SetCheck check = Check(own, std::move(reports));
    const int64_t holders = pool_.use_count();
    check(kBytes).IgnoreError();
    while (pool_.use_count() > holders) std::this_thread::yield();
    return check(kBytes);
  }

  std::shared_ptr<SurveyedPool> pool_ = std::make_shared<SurveyedPool>();
};

TEST_F(FitsPoolTest, RefusesOnlyWhatNoNodeCouldHold) {
  const ServerInfo own = Node(1, 1);
  const absl::Status dead = absl::UnavailableError("no answer");
  EXPECT_TRUE(Fails(Verdict(own, {{"a", own}, {"b", Node(2, 1)}}), kPastLimit, "--device-memory"));
  Must(Verdict(own, {{"a", own}, {"b", Node(2, 2)}}));
  Must(Verdict(own, {{"a", own}, {"b", dead}}));
  Must(Verdict(own, {{"balancer", Node(2, 1)}}));
  Must(Verdict(own, {{"127.0.0.1:1", own}, {"[::1]:2", dead}}));
  EXPECT_TRUE(Fails(Verdict(own, {{"127.0.0.1:1", own}, {"[::1]:1", dead}}), kPastLimit, "GiB"));

  ServerInfo capped = own;
  capped.device_memory.budget = 64 * kGibibyte;
  EXPECT_TRUE(Fails(Verdict(capped, {{"a", capped}}), kPastLimit, "--max-tenant-memory"));
}

TEST_F(FitsPoolTest, SurveysOnlyIfItMustAndOutlastsASilentNode) {
  std::promise<void> answer;
  pool_->answer_when = answer.get_future().share();
  const SetCheck roomy = Check(Node(1, 2), {});
  const SetCheck small = Check(Node(1, 0), {});
  const int64_t holders = pool_.use_count();
  Must(roomy(kBytes));
  Must(small({{512, 512}, 2, 2 << 20}));
  EXPECT_EQ(pool_.use_count(), holders);
  Must(small(kBytes));
  EXPECT_GT(pool_.use_count(), holders);
  answer.set_value();
}

TEST(SetCheckTest, StopsTheLoadingOfBytesAtTheThirdValue) {
  constexpr Shape kShape = {8, 64};
  int32_t loads = 0;
  const auto load = [&](int32_t index, std::span<uint8_t> pixels) {
    ++loads;
    std::ranges::fill(pixels, index / 2);
    return absl::OkStatus();
  };
  const auto at_most = [](int64_t bytes) {
    return [bytes](const SetSize& size) {
      return size.least_bytes <= bytes ? absl::OkStatus() : absl::OutOfRangeError("too large");
    };
  };
  const int64_t bits = 100 * kShape.pixels() / 8;
  EXPECT_TRUE(Fails(ReticleSet::FromByteLoader(kShape, 100, load, 1, at_most(bits - 1)), kPastLimit,
                    "too large"));
  EXPECT_EQ(loads, 0);
  EXPECT_TRUE(Fails(ReticleSet::FromByteLoader(kShape, 100, load, 1, at_most(bits)), kPastLimit,
                    "too large"));
  EXPECT_EQ(loads, 5);
  Must(ReticleSet::FromByteLoader(kShape, 100, load, 1, at_most(8 * bits)));
}

TEST(SampleListTest, CountsWhicheverMasksApply) {
  const Limits limits = {.samples_per_frame = 2};
  for (const Samples& samples : {Samples::Spin({}, 0, 3), Samples::Conical({}, {0, 0, 0}),
                                 Samples::AtAngles({}, {0, 0, 0})}) {
    EXPECT_TRUE(Fails(ToSampleList(samples, limits), kPastLimit, "3 samples in a frame"));
  }
  EXPECT_EQ(Must(ToSampleList({.count = 3, .indices = {0, 0}}, limits)).count(), 2);
}

}  // namespace
}  // namespace reticle::test
