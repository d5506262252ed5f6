// An adjoint on a node: its turns, its memory and its errors.

#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using Adjoints = RigTest;

Frame AdjointOf(SampleList samples, int64_t rows, std::span<const double> weights, Rect region) {
  return {.id = 1, .operation = AdjointPart{std::move(samples), {rows, weights}, region}};
}

TEST_F(Adjoints, LongOneLetsOthersHaveTheirTurnsAndKeepsItsBits) {
  backend.settings.turn_work = backend.settings.batch_work = 200'000;
  const HostSet set = RandomSet(random_, {{130, 140}, 3});
  std::vector<HostSample> samples(300);
  for (size_t i = 0; i < samples.size(); ++i) samples[i].reticle = static_cast<int32_t>(i % 3);
  const std::vector<double> weights = random_.Pixels<double>(int64_t{2} * 300);
  const auto adjoint = Ready(set);
  const auto other = Ready(set_);
  backend.Shut();
  adjoint->Send(AdjointOf({1, Range{0, 300}}, 2, weights, {0, 0, 130, 140}));
  backend.AwaitWaiting();
  other->SendSpin(2, &scene_, 2);
  backend.Open();
  EXPECT_EQ(Bits(other->Receive<Answer>().radiances), SpinBits(scene_, set_, 2));
  EXPECT_TRUE(Bits(adjoint->Receive<Answer>().radiances) ==
              Bits(DefinedAdjoint(weights, set, samples, {130, 140})));
  EXPECT_THAT(backend.batches().at(1).samples, testing::ElementsAre(2));
  EXPECT_GE(backend.batches().size(), 300 * 130 * 140 / 200'000);
}

TEST_F(Adjoints, AnyRegionHasTheBitsOfTheWholeImage) {
  const auto client = Ready(set_);
  const std::vector<double> weights = random_.Pixels<double>(6);
  const std::vector<HostSample> samples = {{0}, {1}, {2}};
  const std::vector<double> whole = DefinedAdjoint(weights, set_, samples, {8, 8});
  client->Send(AdjointOf({1, Range{0, 3}}, 2, weights, {5, 2, 2, 3}));
  std::vector<double> expected;
  for (int i = 0; i < 12; ++i)
    expected.push_back(whole[i / 6 * 64 + (5 + i % 6 / 3) * 8 + 2 + i % 3]);
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), Bits(expected));
}

TEST_F(Adjoints, SmallMessagesWithLargeAnswersWaitForMemory) {
  options.host_bytes = 24 << 20;
  const std::vector<double> weights(1 << 14, 1);
  std::vector<std::unique_ptr<FakeClient>> clients;
  for (int i = 0; i < 8; ++i) clients.push_back(Ready(set_));
  backend.Shut();
  // Each answer takes 8 MiB.
  for (const auto& client : clients)
    client->Send(AdjointOf({1, Range{0, 1}}, 1 << 14, weights, {0, 0, 8, 8}));
  backend.AwaitWaiting();
  EXPECT_LE(engine().stats().host_memory.used, options.host_bytes);
  backend.Open();
  for (const auto& client : clients)
    EXPECT_EQ(client->Receive<Answer>().radiances.back(), set_.at(0, 7, 7));
}

TEST_F(Adjoints, BadOneFailsAlone) {
  options.limits.message_bytes = 4096;
  const auto client = Ready(set_);
  const std::vector<double> weights = {1, 2, 3, 4, 5, 6, 7, 8, 9, NAN};
  const auto first = [&](size_t count) { return std::span(weights).first(count); };
  constexpr Rect kAll{0, 0, 8, 8};
  const std::tuple<Frame, absl::StatusCode, const char*> cases[] = {
      {AdjointOf({1, Range{0, 3}}, 2, first(5), kAll), kInvalid, "2 rows came with 5 weights"},
      {AdjointOf({1, Range{0, 0}}, 0, {}, kAll), kInvalid, "at least one row"},
      {AdjointOf({1, Range{0, -1}}, -1, first(1), kAll), kInvalid, "at least one row"},
      {AdjointOf({1, Range{0, 5}}, 2, weights, kAll), kInvalid, "row 1: the weight of sample 4"},
      {AdjointOf({1, Range{0, 1}}, 1, first(1), {7, 0, 2, 8}), kInvalid, "leaves the 8 x 8 scene"},
      {AdjointOf({2, Range{0, 1}}, 1, first(1), kAll), kInvalid, "set 2 is not attached"},
      {AdjointOf({1, Range{0, 1}}, 9, first(9), kAll), kPastLimit, "bytes of images"},
      {AdjointOf({1, Range{0, 0}}, INT32_MAX, {}, kAll), kPastLimit, "--max-message-bytes"}};
  client->SendSpin(1, &scene_, 1);
  client->Receive<Answer>();
  for (const auto& [frame, code, text] : cases) {
    client->Send(frame);
    EXPECT_TRUE(Fails(client->Receive<Answer>().status, code, text));
  }
  client->SendSpin(2, nullptr, 3);
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), SpinBits(scene_, set_, 3));
}

}  // namespace
}  // namespace reticle::test
