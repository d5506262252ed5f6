// Sets and memory, shared between sessions and kept apart between tenants.

#include <cmath>

#include "core/model/set_hasher.h"
#include "tests/engine/harness.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;

class Sets : public testing::Test, protected Rig {
 protected:
  // An open session that has asked for `set` as set 1.
  std::unique_ptr<FakeClient> Asking(const HostSet& set, const std::string& tenant = "") {
    auto client = Connect(tenant);
    client->Open({1, 1});
    client->Send(AttachRequestFor(1, set));
    return client;
  }

  bool IsCached(const HostSet& set, const std::string& tenant = "") {
    return !Asking(set, tenant)->Receive<Attachment>().send_pixels;
  }

  void Cache(const HostSet& set, const std::string& tenant = "") {
    Ready(set, tenant).reset();
    ASSERT_TRUE(Settles());
  }

  HostSet Kilobytes(int32_t count) { return RandomSet(random_, {{1, 1}, 250 * count}); }

  Random random_{2};
  const HostSet set_ = RandomSet(random_, {{8, 8}, 3});
};

TEST_F(Sets, OneUploadServesAllWhoAskAtOnce) {
  const auto first = Asking(set_);
  ASSERT_TRUE(first->Receive<Attachment>().send_pixels);
  std::vector<std::unique_ptr<FakeClient>> rest;
  for (int i = 0; i < 200; ++i) rest.push_back(Asking(set_));
  first->Send(ChunkOf(set_, 0, 100));
  first->Send(ChunkOf(set_, 100));
  EXPECT_TRUE(first->Receive<Attachment>().status.ok());
  for (const auto& client : rest) {
    const auto reply = client->Receive<Attachment>();
    EXPECT_TRUE(reply.status.ok() && !reply.send_pixels);
  }
  EXPECT_EQ(backend.allocated_bytes, set_.shape.bytes() + 201 * sizeof(float));
}

TEST_F(Sets, SparseSetIsCheckedAsItArrivesAndHeldAtItsOwnSize) {
  constexpr SetShape kShape{{16384, 16384}, 2};
  const auto client = Connect();
  client->Open({1, 1});
  const auto attach = [&](const std::vector<SparseRecord>& records) {
    const Bytes bytes = std::as_bytes(std::span(records));
    SetHasher hasher(kShape, {}, /*is_sparse=*/true);
    hasher.Add(bytes);
    client->Send(AttachRequest{.set_id = 1,
                               .shape = kShape,
                               .digest = hasher.Finish(),
                               .nonzero_pixels = std::ssize(records) - kShape.count});
    const auto reply = client->Receive<Attachment>();
    if (!reply.send_pixels) return reply.status;
    client->Send(ChunkRequest{Own(bytes)});
    return client->Receive<Attachment>().status;
  };
  EXPECT_TRUE(Fails(attach({{}}), kInvalid, "cannot have -1 that are not 0"));
  EXPECT_TRUE(
      Fails(attach({{}, {1 << 28, 1}, {}}), kInvalid, "reticle 1: pixel 268435456 is outside"));
  EXPECT_TRUE(Fails(attach({{5, NAN}, {}, {}}), kInvalid, "reticle 0, row 0, column 5 is nan"));
  EXPECT_TRUE(Fails(attach({{5, 0}, {}, {}}), kInvalid, "finite and not 0"));
  EXPECT_TRUE(Fails(attach({{5, 1}, {5, 1}, {}, {}}), kInvalid, "out of reading order"));
  EXPECT_TRUE(Fails(attach({{}, {}, {5, 1}}), kInvalid, "reticle 2 is past the end"));
  EXPECT_TRUE(Fails(attach({{}, {4, 1}, {5, 1}}), kInvalid, "takes the set past its 1 pixels"));
  EXPECT_EQ(backend.allocated_bytes, sizeof(float));
  Must(attach({{0, 1}, {}, {(1 << 28) - 1, 2}, {}}));
  EXPECT_LT(backend.allocated_bytes, 200);
}

TEST_F(Sets, SparseSetWhoseIndexCouldNeverFitIsPastALimit) {
  options.device_bytes = 2500;
  std::vector<SparseRecord> records(101, {0, 1});
  for (uint32_t i = 0; i < 100; ++i) records[i].index = 8 * i;  // Each has a tile of its own.
  records.back() = {};
  SetHasher hasher({{800, 1}, 1}, {}, /*is_sparse=*/true);
  hasher.Add(std::as_bytes(std::span(records)));
  const auto client = Connect();
  client->Open({10, 10});
  client->Send(
      AttachRequest{.shape = {{800, 1}, 1}, .digest = hasher.Finish(), .nonzero_pixels = 100});
  ASSERT_TRUE(client->Receive<Attachment>().send_pixels);
  client->Send(ChunkRequest{Own(std::as_bytes(std::span(records)))});
  EXPECT_TRUE(Fails(client->Receive<Attachment>().status, kPastLimit, "beside"));
}

TEST_F(Sets, SparseFormOfADenseSetGivesWayToOtherSets) {
  HostSet few = FlatSet({{64, 128}, 1}, 0);
  for (int i = 0; i < 100; ++i) few.pixels[i * 80] = random_.Pixel<float>();
  const HostSet other = RandomSet(random_, few.shape);
  const HostScene scene = RandomScene(random_, few.shape.reticle, PixelType::kFloat32);
  const int64_t each = few.shape.bytes();
  options.device_bytes = 3 * each;
  auto client = Ready(few);
  const auto stack = [&] {
    const ByteRope pixels = Own(scene.Pack(scene.whole()));
    client->Send(Frame{.operation = SampledStack{{1, pixels}, {1, Range{0, 1}}}});
    return Bits(client->Receive<Answer>().radiances);
  };
  EXPECT_GT(backend.allocated_bytes, 2 * each + 800);
  EXPECT_EQ(stack(), SpinBits(scene, few, 1));
  Must(client->Attach(2, other));
  EXPECT_EQ(stack(), SpinBits(scene, few, 1));
  client.reset();
  ASSERT_TRUE(Settles());
  // Evicting the set also ends what is left of its spare memory.
  Ready(RandomSet(random_, {{64, 128}, 2}));
}

TEST_F(Sets, WaiterTakesOverWhenTheUploaderDies) {
  options.device_bytes = set_.shape.bytes() + 8;  // Room for one copy only.
  auto first = Asking(set_);
  ASSERT_TRUE(first->Receive<Attachment>().send_pixels);
  first->Send(ChunkOf(set_, 0, 100));
  const auto second = Asking(set_);
  EXPECT_EQ(engine().stats().store.sets, 0);
  first.reset();
  ASSERT_TRUE(second->Receive<Attachment>().send_pixels);
  second->Send(ChunkOf(set_));
  EXPECT_TRUE(second->Receive<Attachment>().status.ok());
}

TEST_F(Sets, CrawlingUploadHoldsNobodyUpAndStillFinishes) {
  const auto slow = Asking(set_);
  ASSERT_TRUE(slow->Receive<Attachment>().send_pixels);
  const auto other = Asking(set_);
  Pass(4s);
  slow->Send(ChunkOf(set_, 0, 1));  // Too little to renew the claim.
  Await([&] { return slow->reading(); });
  EXPECT_FALSE(other->writing());
  Pass(2s);
  ASSERT_TRUE(other->Receive<Attachment>().send_pixels);
  other->Send(ChunkOf(set_));
  EXPECT_TRUE(other->Receive<Attachment>().status.ok());
  slow->Send(ChunkOf(set_, 1));
  EXPECT_TRUE(slow->Receive<Attachment>().status.ok());
  EXPECT_EQ(backend.allocated_bytes, set_.shape.bytes() + 2 * sizeof(float));
}

TEST_F(Sets, UploadKeepsItsClaimOnlyAtAFairPace) {
  options.upload_patience = 50ms;
  for (const auto& [pause, lapses] : {std::pair(19ms, false), std::pair(40ms, true)}) {
    const HostSet large = FlatSet({{512, 512}, 6}, lapses ? 1 : 2);
    const auto first = Asking(large);
    ASSERT_TRUE(first->Receive<Attachment>().send_pixels);
    const auto second = Asking(large);
    for (size_t mebibyte = 0; mebibyte < 6; ++mebibyte) {
      Pass(pause);
      if (lapses && mebibyte == 5) break;
      first->Send(ChunkOf(large, mebibyte * 512 * 512, size_t{512} * 512));
      Await([&] { return first->reading(); });
    }
    EXPECT_EQ(second->Receive<Attachment>().send_pixels, lapses);
  }
}

TEST_F(Sets, BadPixelsAndDigestsAreRefusedAndNeverStored) {
  HostSet other = set_;
  other.pixels[5] += 1;
  const auto client = Asking(set_);
  client->Receive<Attachment>();
  client->Send(ChunkOf(other));
  EXPECT_TRUE(Fails(client->Receive<Attachment>().status, kInvalid, "have the digest"));

  other.pixels[64 + 2 * 8 + 3] = INFINITY;
  client->Send(AttachRequestFor(1, set_));
  ASSERT_TRUE(client->Receive<Attachment>().send_pixels);
  client->Send(ChunkOf(other, 0, 70));
  client->Send(ChunkOf(other, 70, 70));
  client->Send(ChunkOf(other, 140));
  EXPECT_TRUE(Fails(client->Receive<Attachment>().status, kInvalid, "reticle 1, row 2, column 3"));
  EXPECT_EQ(engine().stats().store.sets, 0);
  EXPECT_TRUE(client->Attach(1, set_).ok());
}

TEST_F(Sets, ChunksMustFit) {
  for (const int64_t bytes : {int64_t{3}, set_.shape.bytes() + 4}) {
    const auto client = Asking(set_);
    client->Receive<Attachment>();
    client->Send(ChunkRequest{Own(std::vector<std::byte>(bytes))});
    EXPECT_TRUE(Fails(client->AwaitEnd(), kInvalid, "which lacks 768"));
  }
}

TEST_F(Sets, EachLimitRefusesOnePastItAndTheSessionGoesOn) {
  options.limits.sets_per_session = 2;
  const auto client = Ready(set_);
  const Digest any;
  const std::tuple<AttachRequest, absl::StatusCode, const char*> cases[] = {
      {{1, set_.shape, any}, kInvalid, "set 1 is already attached"},
      {{2, set_.shape, std::nullopt}, kInvalid, "32 bytes"},
      {{2, {{1, 1}, 0}, any}, kInvalid, "empty"},
      {{2, {{1, 1}, 65537}, any}, kPastLimit, "--max-reticles-per-set"},
      {{2, {{4097, 4096}, 1}, any}, kPastLimit, "--max-reticle-pixels"},
      {{2, {{INT32_MAX, INT32_MAX}, INT32_MAX}, any}, kPastLimit, "--max-side"},
      {{2, {{4096, 4096}, 65536}, any}, kPastLimit, "needs 4.0 TiB of the device memory"},
      {{2, {{65, 1}, 1}, any, Recipe{{1, 1}}}, kPastLimit, "shrinks by more than"},
      {{2, {{1, 4096}, 1}, any, Recipe{{65536, 64}}}, kPastLimit, "points a reticle"},
      {{2, {{4, 4}, 2}, any, Recipe{{4, 4}}}, kInvalid, "a template is one image"},
      {{2, {{4, 4}, 1}, any, Recipe{{4, 4}, -1}}, kInvalid, "-1 reticles"}};
  for (const auto& [request, code, text] : cases) {
    client->Send(request);
    EXPECT_TRUE(Fails(client->Receive<Attachment>().status, code, text));
  }
  EXPECT_TRUE(client->Attach(2, set_).ok());
  EXPECT_TRUE(Fails(client->Attach(3, set_), kPastLimit, "--max-sets-per-session"));
}

TEST_F(Sets, LongestUnusedIsEvictedFirst) {
  options.device_bytes = 3100;
  const HostSet sets[] = {Kilobytes(1), Kilobytes(1), Kilobytes(1), Kilobytes(1)};
  for (const int i : {0, 1, 2, 0, 3}) Cache(sets[i]);
  for (const int i : {0, 2, 3}) EXPECT_TRUE(IsCached(sets[i])) << i;
  EXPECT_FALSE(IsCached(sets[1]));
}

TEST_F(Sets, RefusalSaysWhatIsFreeAndEvictsNothing) {
  options.device_bytes = 3012;  // With three scenes, since a session that has left lingers briefly.
  const HostSet cached = Kilobytes(1);
  Cache(cached);
  const auto client = Ready(Kilobytes(2));
  EXPECT_TRUE(
      Fails(Asking(Kilobytes(2))->Receive<Attachment>().status, kExhausted,
            "the set needs 2.0 KiB of the device memory, and this node has 4 B of 2.9 KiB"));
  EXPECT_TRUE(IsCached(cached));
}

TEST_F(Sets, DeviceThatRunsOutRefusesOnlyThatRequest) {
  backend.physical_bytes = 2500;
  Cache(Kilobytes(2));
  const auto client = Ready(Kilobytes(1));  // Fits once the cache is given up.
  EXPECT_TRUE(Fails(client->Attach(2, Kilobytes(2)), kExhausted, "out of memory"));
  client->SendSpin(1, nullptr, 1);
  EXPECT_TRUE(client->Receive<Answer>().status.ok());
  EXPECT_EQ(device_failures, 0);
}

TEST_F(Sets, TenantsShareNothing) {
  const auto owner = Ready(set_, "ada");
  EXPECT_TRUE(IsCached(set_, "ada"));
  EXPECT_FALSE(IsCached(set_, "bo"));
  Await([&] { return engine().stats().sessions == 1; });
  EXPECT_EQ(engine().Info("ada").sessions.at(0).label, "a test");
  EXPECT_TRUE(engine().Info("bo").sessions.empty());
}

TEST_F(Sets, TenantAtItsCapEvictsItsOwnSets) {
  options.tenant_device_bytes = 2100;
  const HostSet others = Kilobytes(2);
  Cache(others, "bo");
  Cache(Kilobytes(2), "ada");
  const auto client = Ready(Kilobytes(2), "ada");
  EXPECT_TRUE(Fails(Asking(Kilobytes(1), "ada")->Receive<Attachment>().status, kExhausted,
                    "--max-tenant-memory"));
  EXPECT_TRUE(IsCached(others, "bo"));
}

TEST_F(Sets, SetThatCouldNeverFitBesideItsOwnSessionIsPastTheLimit) {
  options.tenant_device_bytes = 3500;
  const auto client = Connect();
  client->Open({10, 25});
  EXPECT_TRUE(Fails(client->Attach(1, Kilobytes(3)), kPastLimit,
                    "beside 1000 B for this session's scene and other sets, and this tenant has "
                    "3.4 KiB in all (reticled --max-tenant-memory)"));
  const HostSet twice = Kilobytes(1);
  for (const uint32_t id : {1, 2}) Must(client->Attach(id, twice));
  Must(client->Attach(3, Kilobytes(1)));
  EXPECT_TRUE(Fails(client->Attach(4, Kilobytes(1)), kPastLimit, "beside 2.9 KiB"));
  // A template of 400 bytes fits, and so would its one reticle, but not both.
  EXPECT_TRUE(Fails(client->Attach(4, RandomSet(random_, {{10, 10}, 1}), Recipe{{10, 10}, 1}),
                    kPastLimit, "beside 3.3 KiB"));
}

TEST_F(Sets, SessionsAreAdmittedByCountAndByHostMemory) {
  options.limits.sessions = 3;
  options.tenant_sessions = 2;
  options.host_bytes = 600 << 10;
  const auto first = Ready(set_, "ada");
  const auto second = Ready(set_, "ada");
  EXPECT_TRUE(Fails(engine().NewSession({"ada"}), kExhausted, "--max-tenant-sessions"));
  const auto third = Connect("bo");
  EXPECT_TRUE(
      Fails(engine().NewSession({"cy"}), kExhausted, "0 of 3 free (reticled --max-sessions)"));
  third->Send(OpenRequest{{1, 1}});
  EXPECT_TRUE(Fails(third->AwaitEnd(), kExhausted, "--host-memory"));
}

TEST_F(Sets, RecipeIsMadeOnceInSlicesAndAgreesWithItsAngles) {
  backend.settings.batch_work = 1000;
  const HostSet pattern = RandomSet(random_, {{9, 9}, 1});
  const HostScene scene = RandomScene(random_, {8, 8}, PixelType::kFloat32);
  const Recipe recipe{{8, 8}, 5, Interpolation::kBicubic};
  const auto client = Connect();
  client->Open({8, 8});
  Must(client->Attach(1, pattern, recipe));
  const int renders = backend.renders;
  EXPECT_GT(renders, 1);
  Must(client->Attach(2, pattern, recipe));
  Must(client->Attach(3, pattern, Recipe{{8, 8}, 0, Interpolation::kBicubic}));
  EXPECT_EQ(backend.renders, renders);
  Must(client->Attach(4, pattern, Recipe{{8, 8}, 5, Interpolation::kNearest}));

  client->SendSpin(1, &scene, 5, 2);
  client->Send(Frame{.operation = SampleList{3, Angles{{0, 72, 144, 216, 288}}}});
  client->SendSpin(3, nullptr, 5, 4);
  client->SendSpin(4, nullptr, 5, 3);
  const std::vector<uint64_t> stored = Bits(client->Receive<Answer>().radiances);
  EXPECT_EQ(stored.size(), 5);
  EXPECT_EQ(Bits(client->Receive<Answer>().radiances), stored);
  EXPECT_NE(Bits(client->Receive<Answer>().radiances), stored);
  EXPECT_TRUE(Fails(client->Receive<Answer>().status, kInvalid, "takes only angles"));
}

}  // namespace
}  // namespace reticle::test
