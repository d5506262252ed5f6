// What a Session does, whichever transport carries it.

#include "tests/client/session/session_test.h"

#include <cfenv>
#include <deque>
#include <future>

#include "examples/reticle_processor.h"
#include "reticle/set_check.h"

namespace reticle::test {
namespace {

using testing::ElementsAre;

absl::StatusOr<Service> StartDirect(const EmbeddedOptions& options) {
  absl::StatusOr<Client> client = StartEmbedded(options);
  if (!client.ok()) return client.status();
  return Service{.client = *std::move(client)};
}

RETICLE_INSTANTIATE_SESSIONS(Direct, StartDirect);

// Reticle i is filled with i.
HostSet Numbered(Shape shape, int32_t count) {
  HostSet set = FlatSet({shape, count}, 0);
  for (int32_t i = 0; i < count; ++i) std::ranges::fill(set.reticle(i), static_cast<float>(i));
  return set;
}

// 4 x 4, with 1 and 10 above 100 and 1000.
const std::vector<float> kQuadrants = {1,   1,   10,   10,   1,   1,   10,   10,
                                       100, 100, 1000, 1000, 100, 100, 1000, 1000};

TEST_P(Sessions, QuadrantsFixTheWrapAndTheSigns) {
  Session session = Open({.scene = {4, 4}});
  const SetId set = Attach(session, Numbered({2, 2}, 5));
  EXPECT_THAT(Must(session.Process(kQuadrants, Samples::Spin(set, 3, 8))),
              ElementsAre(3333, 4444, 0, 1111, 2222, 3333, 4444, 0));
  EXPECT_THAT(
      Must(session.Process(
          kQuadrants, Samples::Conical(set, {1, 2, 1, 3}, {{-1, 1}, {1, 1}, {-1, -1}, {1, -1}}))),
      ElementsAre(4, 80, 400, 12000));
  EXPECT_EQ(session.status().node.backend, GetParam().backend);
  EXPECT_EQ(session.status().numerics_version, 1);
}

TEST_P(Sessions, CentringRoundsDownAndOutsideIsDark) {
  Session session = Open({.scene = {1, 4}, .type = PixelType::kUint16, .edge = Edge::kZero});
  const std::vector<uint16_t> scene = {1, 10, 100, 1000};
  const SetId smaller = Attach(session, {{{1, 1}, 1}, {1}});
  const SetId larger = Attach(session, {{{2, 5}, 1}, {9, 9, 9, 9, 9, 1, 2, 3, 4, 5}});
  EXPECT_THAT(Must(session.Process(scene, Samples::Spin(smaller, 0, 1))), ElementsAre(10));
  EXPECT_THAT(Must(session.Process(
                  scene, Samples::Conical(
                             larger, {0, 0, 0, 0},
                             {{0, 0}, {3, 0}, {INT32_MAX, INT32_MIN}, {INT32_MIN, INT32_MAX}}))),
              ElementsAre(5432, 2100, 0, 0));
}

TEST_P(Sessions, LabelMustBeUtf8) {
  const Client client = Start();
  EXPECT_TRUE(client.Open({.scene = {1, 1}, .label = "caf\u00E9"}).ok());
  EXPECT_TRUE(Fails(client.Open({.scene = {1, 1}, .label = "caf\xE9"}), kInvalid, "not UTF-8"));
}

TEST_P(Sessions, OnesPastTheDefaultLimit) {
  const Shape shape{4097, 4097};
  const ReticleSet ones =
      Must(ReticleSet::FromPixels(shape, std::vector<float>(shape.pixels(), 1)));
  EXPECT_TRUE(Fails(Open({.scene = {1, 1}}).Attach(ones), kPastLimit, "pixels in a reticle"));
  Session session = Open({.scene = shape, .type = PixelType::kUint8}, {.reticle_pixels = 1 << 25});
  EXPECT_THAT(Must(session.Process(std::vector<uint8_t>(shape.pixels(), 1),
                                   Samples::Spin(Must(session.Attach(ones)), 0, 1))),
              ElementsAre(16785409));
}

TEST_P(Sessions, BadCallsAreNamedAndLoseNothing) {
  Session session = Open({.scene = {4, 4}});
  const SetId set = Attach(session, Numbered({2, 2}, 2));
  const std::vector<float> dark(16);
  Must(session.Submit(dark, Samples::Spin(set, 1, 1)));
  const Rect all{0, 0, 4, 4};
  const Scene changed = Scene(kQuadrants).ChangedOnlyIn({&all, 1});
  EXPECT_TRUE(Fails(session.Submit(changed, Samples::Conical(set, {0, 2})), kInvalid,
                    "sample 1: there is no reticle 2"));
  Must(session.Submit(Scene(kQuadrants).ChangedOnlyIn({}), Samples::Spin(set, 1, 1)));

  const Rect outside{3, 3, 2, 1};
  const std::pair<absl::Status, const char*> refusals[] = {
      {session.Submit(dark, Samples::Conical(set, {0}, {{2, 0}})), "dx may be -1 to 1"},
      {session.Submit(std::vector<float>(15), Samples::Spin(set, 0, 1)), "15 pixels of float32"},
      {session.Submit(std::vector<double>(8), Samples::Spin(set, 0, 1)), "8 pixels of float64"},
      {session.Submit(Scene(dark).ChangedOnlyIn({&outside, 1}), {set}), "leaves the 4 x 4 scene"},
      {session.Submit(dark, Samples::AtAngles(set, {1})), "made from a template"},
      {session.Submit(dark, Samples::Spin(SetId{}, 0, 1)), "set 0 is not attached"}};
  for (const auto& [status, text] : refusals) EXPECT_TRUE(Fails(status, kInvalid, text));

  Must(session.Release(set));
  EXPECT_EQ(session.uncollected(), 2);
  EXPECT_THAT(Must(session.Collect()), ElementsAre(0));
  EXPECT_THAT(Must(session.Collect()), ElementsAre(1111));
  EXPECT_TRUE(Fails(session.Collect(), absl::StatusCode::kFailedPrecondition, "no frame"));
}

TEST_P(Sessions, AnotherSessionsSetIsRefused) {
  Session session = Open({.scene = {4, 4}});
  Session other = Open({.scene = {4, 4}});
  const SetId own = Attach(session, Numbered({2, 2}, 2));
  const SetId foreign = Attach(other, Numbered({2, 2}, 1));
  const Layer layer{foreign};
  for (const absl::Status& status :
       {session.Process(kQuadrants, Samples::Spin(foreign, 0, 1)).status(),
        session.ProcessStack(kQuadrants, Samples::Spin(foreign, 0, 1)).status(),
        session.Submit(Scene(kQuadrants).With({&layer, 1}), Samples::Spin(own, 0, 1)),
        session.Release(foreign)}) {
    EXPECT_TRUE(Fails(status, kInvalid, "is not attached"));
  }
}

TEST_P(Sessions, AFalsePromiseSpoilsNoCallThatMakesNone) {
  // Enough tiles for their sums to be kept, and enough samples for the scene to be searched.
  const Shape shape{512, 128};
  Session session = Open({.scene = shape});
  const Samples samples = Samples::Spin(Attach(session, FlatSet({shape, 9}, 1)), 0, 9);
  std::vector<float> scene(shape.pixels(), 1);
  const Rect corner{0, 0, 1, 1};
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 4; ++i) {
      EXPECT_THAT(Must(session.Process(scene, samples)), testing::Each(shape.pixels()));
    }
    scene[5] = 100;  // In the corner's tile and cell, so it is read though it was not named.
    Must(session.Process(Scene(scene).ChangedOnlyIn({&corner, 1}), samples));
    scene[5] = 1;
  }
}

TEST_P(Sessions, RandomPipelinesThroughSmallMessagesKeepEveryBit) {
  Random random(1);
  for (const PixelType type : kPixelTypes) {
    HostScene scene = FlatScene({70, 600}, type, 0);
    const HostSet sets[] = {RandomSet(random, {{20, 130}, 3}), RandomSet(random, {{70, 600}, 1})};
    Session session = Open({.scene = scene.shape, .type = type, .edge = Edge::kZero},
                           {.rects_per_frame = 3, .message_bytes = 4096, .frames_in_flight = 4});
    const SetId ids[] = {Attach(session, sets[0]), Attach(session, sets[1])};
    std::deque<std::vector<uint64_t>> expected;
    for (int frame = 0; frame < 30; ++frame) {
      const Rect changed = RandomRect(random, scene.shape);
      scene.Scramble(random, changed);
      const std::vector<std::byte> bytes = scene.Pack(scene.whole());
      const Scene view =
          random.OneIn(2) ? Scene(type, bytes) : Scene(type, bytes).ChangedOnlyIn({&changed, 1});
      const int which = random.OneIn(5) ? 1 : 0;
      const SetShape shape = sets[which].shape;
      const int32_t index = random.Between(0, shape.count - 1);
      const Offset offset{random.Between(-300, 300), random.Between(-40, 40)};
      const Placement at{index, (70 - shape.reticle.height) / 2 - offset.dy,
                         (600 - shape.reticle.width) / 2 + offset.dx};
      const std::vector<uint64_t> bits = Bits(DefinedRadiances(scene, sets[which], {&at, 1}));
      const Samples samples = Samples::Conical(ids[which], {index}, {offset});
      if (random.OneIn(6)) {
        EXPECT_EQ(Bits(Must(session.Process(view, samples))), bits);
      } else {
        Must(session.Submit(view, samples));
        expected.push_back(bits);
      }
    }
    for (const auto& bits : expected) EXPECT_EQ(Bits(Must(session.Collect())), bits);
  }
}

TEST_P(Sessions, SceneThatChangesWhollyThenPartlyKeepsEveryBit) {
  Random random(2);
  HostScene scene = FlatScene({130, 260}, PixelType::kFloat64, 0);
  const HostSet set = RandomSet(random, {{100, 200}, 1});
  Session session = Open({.scene = scene.shape, .type = scene.type});
  const SetId id = Attach(session, set);
  for (int frame = 0; frame < 40; ++frame) {
    const Rect changed = frame % 8 < 5 ? scene.whole() : RandomRect(random, scene.shape);
    scene.Scramble(random, changed);
    const Offset offset{random.Between(-30, 30), random.Between(-15, 15)};
    const Placement at{0, 15 - offset.dy, 30 + offset.dx};
    // A buffer for each frame, so that a sanitizer sees any use of it after the call.
    const std::vector<double> pixels = scene.values;
    EXPECT_EQ(Bits(Must(session.Process(Scene(pixels).ChangedOnlyIn({&changed, 1}),
                                        Samples::Conical(id, {0}, {offset})))),
              Bits(DefinedRadiances(scene, set, {&at, 1})));
  }
}

TEST_P(Sessions, TemplateIsAllThatIsUploaded) {
  Session session = Open({.scene = {4, 4}});
  std::vector<float> corner(64);
  std::fill_n(corner.begin(), 2, 1);
  std::fill_n(corner.begin() + 8, 2, 1);
  const SetId set =
      Must(session.Attach(Must(ReticleSet::FromPixels({8, 8}, corner)), {{4, 4}, 400}));
  EXPECT_LT(session.status().upload_bytes, 300);
  EXPECT_THAT(Must(session.Process(kQuadrants, Samples::Conical(set, {0, 100, 200, 300}))),
              ElementsAre(1, 100, 1000, 10));
  EXPECT_THAT(Must(session.Process(kQuadrants, Samples::AtAngles(set, {-90, 450}))),
              ElementsAre(10, 100));
  EXPECT_TRUE(Fails(session.Process(kQuadrants, Samples::AtAngles(set, {0, NAN})), kInvalid,
                    "sample 1: the angle is nan"));
}

TEST_P(Sessions, RectanglesMayBeRelativeToASceneThatWasRefused) {
  Session session = Open({.scene = {4, 4}});
  const SetId set = Attach(session, Numbered({4, 4}, 2));
  const std::vector<float> dark(16);
  Must(session.Process(dark, Samples::Spin(set, 1, 1)));
  EXPECT_FALSE(session.Process(kQuadrants, Samples::Spin(SetId{}, 1, 1)).ok());
  EXPECT_THAT(Must(session.Process(Scene(kQuadrants).ChangedOnlyIn({}), Samples::Spin(set, 1, 1))),
              ElementsAre(4444));
}

TEST_P(Sessions, ChangeInAFrameWithNoSamplesIsNotLost) {
  Session session = Open({.scene = {4, 4}});
  const SetId set = Attach(session, Numbered({4, 4}, 2));
  Must(session.Process(std::vector<float>(16), Samples::Spin(set, 1, 1)));
  EXPECT_THAT(Must(session.Process(kQuadrants, Samples::Spin(set, 0, 0))), ElementsAre());
  EXPECT_THAT(Must(session.Process(Scene(kQuadrants).ChangedOnlyIn({}), Samples::Spin(set, 1, 1))),
              ElementsAre(4444));
}

TEST_P(Sessions, SceneNeedNotBeAligned) {
  Session session = Open({.scene = {4, 4}});
  const SetId set = Attach(session, Numbered({3, 3}, 2));
  std::vector<std::byte> bytes(1);
  for (const std::byte byte : std::as_bytes(std::span(kQuadrants))) bytes.push_back(byte);
  const Scene scene(PixelType::kFloat32, std::span(bytes).subspan(1));
  EXPECT_THAT(Must(session.Process(scene, Samples::Spin(set, 1, 1))), ElementsAre(1224));
}

TEST_P(Sessions, CallersRoundingModeChangesNoBit) {
  Random random(3);
  const HostScene scene = RandomScene(random, {40, 150}, PixelType::kFloat64);
  const ReticleSet pattern = Must(ReticleSet::FromPixels({50, 50}, random.Pixels<float>(2500)));
  const auto signal = [&](int rounding) {
    std::fesetround(rounding);
    Session session = Open({.scene = scene.shape, .type = scene.type});
    const SetId set = Must(session.Attach(pattern, {scene.shape, 7}));
    std::vector<double> radiances = Must(session.Process(scene.values, Samples::Spin(set, 0, 7)));
    radiances.push_back(Must(session.Process(scene.values, Samples::AtAngles(set, {12.3})))[0]);
    EXPECT_EQ(std::fegetround(), rounding);
    return Bits(radiances);
  };
  const std::vector<uint64_t> upward = signal(FE_UPWARD);
  EXPECT_EQ(upward, signal(FE_TONEAREST));
}

TEST_P(Sessions, LoaderThatFailsOrChangesItsMindLeavesTheSessionUsable) {
  if (HasLocalMember()) GTEST_SKIP();
  Session session = Open({.scene = {4, 4}});
  absl::Status trouble;
  float value = 1;
  const ReticleSet set =
      Must(ReticleSet::FromLoader({4, 4}, 1, [&](int32_t /*index*/, std::span<float> pixels) {
        std::ranges::fill(pixels, value);
        return trouble;
      }));
  trouble = absl::NotFoundError("no disk");
  EXPECT_TRUE(Fails(session.Attach(set), absl::StatusCode::kFailedPrecondition, "0: no disk"));
  trouble = absl::OkStatus();
  value = 2;
  EXPECT_TRUE(Fails(session.Attach(set), kInvalid, "digest"));
  value = 1;
  EXPECT_THAT(Must(session.Process(kQuadrants, Samples::Spin(Must(session.Attach(set)), 0, 1))),
              ElementsAre(4444));
}

TEST_P(Sessions, FeaturesAreListedAndMayBeRequired) {
  const Client client = Start();
  const Session session =
      Must(client.Open({.scene = {1, 1}, .required_features = {"required-features"}}));
  EXPECT_THAT(session.status().node.features, testing::Contains("required-features"));
  EXPECT_TRUE(Fails(client.Open({.scene = {1, 1}, .required_features = {"levitation"}}),
                    absl::StatusCode::kUnavailable, "lacks the feature \"levitation\""));
  EXPECT_TRUE(Fails(client.Open({.scene = {1, 1}, .numerics_version = 2}),
                    absl::StatusCode::kUnavailable, "no numerics version 2"));
}

TEST_P(Sessions, OnlyAnErrorOfANodeNamesItsFlag) {
  if (HasLocalMember()) GTEST_SKIP();
  const Client client = Start({.scene_pixels = 16, .reticles_per_set = 2, .samples_per_frame = 2});
  Session session = Must(client.Open({.scene = {4, 4}}));
  const Samples samples = Samples::Spin(Attach(session, Numbered({4, 4}, 1)), 0, 3);
  const ReticleSet three = Must(ReticleSet::FromPixels({1, 1}, {1, 2, 3}));
  for (const absl::Status& status :
       {client.Open({.scene = {5, 4}}).status(), session.Attach(three).status(),
        FitsPool(client, session)({.shape = {1, 1}, .count = 3}),
        session.Process(kQuadrants, samples).status(),
        session.ProcessStack(kQuadrants, samples).status()}) {
    EXPECT_TRUE(Fails(status, kPastLimit, "exceed the limit"));
    EXPECT_EQ(absl::StrContains(status.message(), "(reticled --max-"),
              session.status().address != kEmbeddedAddress)
        << status;
  }
}

TEST_P(Sessions, FullNodeIsUnavailableAndASurveyListsItsSessions) {
  if (HasLocalMember()) GTEST_SKIP();
  const Client client = Start({.sessions = 1});
  Session session = Must(client.Open({.scene = {4, 4}, .label = "the only one"}));
  Must(session.Process(kQuadrants, Samples::Spin(Attach(session, Numbered({4, 4}, 1)), 0, 1)));
  EXPECT_TRUE(Fails(client.Open({.scene = {1, 1}}), absl::StatusCode::kUnavailable, "0 of 1 free"));

  const std::vector<Client::Report> reports = Must(client.Survey());
  ASSERT_EQ(reports.size(), 1);
  EXPECT_EQ(reports[0].address, session.status().address);
  const ServerInfo info = Must(reports[0].info);
  EXPECT_EQ(info.session_count, 1);
  ASSERT_EQ(info.sessions.size(), 1);
  EXPECT_EQ(info.sessions[0].label, "the only one");
  EXPECT_EQ(info.sessions[0].sets, 1);
  EXPECT_GE(info.sessions[0].frames, 1);
}

TEST_P(Sessions, ThreadsWithASessionEachShareOneUpload) {
  Random random(4);
  const HostSet set = RandomSet(random, {{90, 300}, 12});
  const Client client = Start();
  const auto simulate = [&](int seed) {
    Random own(seed);
    Session session = Must(client.Open({.scene = set.shape.reticle, .type = PixelType::kFloat64}));
    const SetId id = Attach(session, set);
    for (int32_t frame = 0; frame < 4; ++frame) {
      const HostScene scene = RandomScene(own, set.shape.reticle, PixelType::kFloat64);
      const Placement last{frame};
      EXPECT_EQ(Bits(Must(session.Process(scene.values, Samples::Spin(id, frame, 13)))).back(),
                Bits(DefinedRadiances(scene, set, {&last, 1})).back());
    }
    Must(client.Survey());
    return session.status().upload_bytes;
  };
  std::vector<std::future<int64_t>> threads;
  for (int seed = 0; seed < 9; ++seed)
    threads.push_back(std::async(std::launch::async, simulate, seed));
  int uploaders = 0;
  for (std::future<int64_t>& thread : threads) uploaders += thread.get() > 0 ? 1 : 0;
  EXPECT_EQ(uploaders, 1);
}

TEST(ReticleSet, DigestIsThatOfTheDocumentedBytes) {
  const ReticleSet set =
      Must(ReticleSet::FromPixels({1, 2}, std::vector<float>{1, -2, 0.5, 0, 3, 4}));
  EXPECT_EQ(ToString(set.digest()),
            "22451e7e9e349f393ef9b479c286948fc57f46111a6732b3042073b03a03578f");
}

TEST(ReticleSet, BadPixelsAreNamed) {
  EXPECT_TRUE(Fails(ReticleSet::FromPixels({1, 2}, std::vector<double>{0, 0, 0, 1e39}), kInvalid,
                    "reticle 1, row 0, column 1 is inf"));
  EXPECT_TRUE(
      Fails(ReticleSet::FromPixels({1, 2}, std::vector<float>(3)), kInvalid, "whole number"));
  ReticleSetBuilder builder({1, 1}, 3);
  Must(builder.Set(0, std::vector<float>{1}));
  EXPECT_TRUE(Fails(builder.Set(3, std::vector<float>{1}), kInvalid, "no reticle 3"));
  EXPECT_TRUE(Fails(builder.Build(), absl::StatusCode::kFailedPrecondition, "reticle 1 was never"));
}

TEST(Example, ProcessorTakesReticlesFromOneBuffer) {
  ReticleProcessor processor({4, 4}, {2, 2}, 3, 2);
  float buffer[4];
  for (const int index : {2, 0, 1}) {
    std::ranges::fill(buffer, static_cast<float>(index));
    processor.uploadReticle(index, buffer);
  }
  double results[2];
  processor.Process(2, kQuadrants.data(), results);
  EXPECT_THAT(results, ElementsAre(2222, 0));
  processor.uploadReticle(0, buffer);
  const int indices[] = {0, 2}, dx[] = {1, -1}, dy[] = {1, -1};
  processor.Process(indices, kQuadrants.data(), results, dx, dy);
  EXPECT_THAT(results, ElementsAre(40, 800));
}

}  // namespace
}  // namespace reticle::test
