// Our framing against the stock parser, and arbitrary messages against a session.

#include <google/protobuf/text_format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/model/set_hasher.h"
#include "proto/codec.h"
#include "server/rpc/framing.h"
#include "tests/support/images.h"
#include "tests/support/status_matchers.h"
#include "tests/wire/fuzz_targets.h"

namespace reticle::test {
namespace {

using namespace std::string_literals;
using Message = v1::ProcessSceneRequest;

Bytes BytesOf(const std::string& text) { return std::as_bytes(std::span(text)); }

Message Parse(const std::string& text) {
  Message request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
  return request;
}

// `make fuzz` names a folder in which to leave a test's undamaged session, for libFuzzer to start
// from.
void SaveSeed(const char* name, const std::string& input) {
  if (const char* corpus = std::getenv("RETICLE_FUZZ_SEEDS"))
    std::ofstream(std::filesystem::path(corpus) / name) << input;
}

void Damage(Random& random, std::string& bytes) {
  if (bytes.empty()) return;
  const int32_t at = random.Between(0, static_cast<int32_t>(bytes.size()) - 1);
  if (random.OneIn(3)) {
    bytes.resize(at);
  } else {
    bytes[at] = static_cast<char>(random.OneIn(2) ? random.Between(0, 255) : bytes[at] + 1);
  }
}

TEST(Framing, AgreesWithTheStockParserOnAnyFieldsInAnyOrder) {
  const std::string fields[] = {
      Parse("frame { id: 5 rects: [1, 2, 3, 4] }").SerializeAsString(),
      Parse("frame { samples { set_id: 1 indices { values: [3, 1] } dx: [-1, 9] } }")
          .SerializeAsString(),
      Parse("open { label: 'a job' }").SerializeAsString(),
      Parse("chunk {}").SerializeAsString(),
      Parse("pixels: 'abc'").SerializeAsString(),
      Parse("pixels: '" + std::string(300, 'z') + "'").SerializeAsString(),
      "\x7A\x00"s,                    // Empty pixels, which override earlier ones.
      "\x7A\x82\x80\x80\x80\x00xy"s,  // A padded length.
      "\x7A\x82\x80\x80\x80\x10xy"s,  // One past 32 bits.
      "\xFA\x00\x01q"s,               // A padded tag.
      "\x78\x05"s,                    // The pixels' number, as a varint.
      "\x62\x02\x7A\x00"s,            // An unknown field that looks like pixels inside.
      "\x63\x7A\x01p\x64"s,           // An unknown group that has some.
      "\xA5\x06\x01\x02\x03\x04"s,    // An unknown fixed32.
      "\x02\x00"s};                   // Field 0.
  Random random(1);
  int valid = 0;
  constexpr int kTrials = 10000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string message;
    const int32_t last = random.OneIn(2) ? 7 : std::ssize(fields) - 1;
    for (int n = random.Between(0, 5); n > 0; --n) message += fields[random.Between(0, last)];
    if (random.OneIn(2)) Damage(random, message);
    valid += FuzzFraming(BytesOf(message)) ? 1 : 0;
  }
  EXPECT_GT(valid, kTrials / 4);
  EXPECT_LT(valid, kTrials * 3 / 4);
}

TEST(Framing, FloodOfFieldsIsRefusedUnparsed) {
  Message request;
  for (const std::string& field : {"\x72\x00"s, "\x63\x64"s}) {
    std::string flood;
    while (flood.size() < 3 << 20) flood += field;
    EXPECT_TRUE(
        Fails(DecodeRequest(ByteRope({BytesOf(flood)}), request), kPastLimit, "apart from"));
  }
  request.set_pixels(std::string(2 << 20, 'p'));
  const std::string newer = request.SerializeAsString() + "\x80\x01\x05"s;
  EXPECT_EQ(Must(DecodeRequest(ByteRope({BytesOf(newer)}), request)).size(), 2 << 20);
}

TEST(Framing, EncodesWhatTheStockSerializerWould) {
  for (const size_t size : {0, 1, 127, 128, 5000, 20000}) {
    const auto pixels = std::make_shared<std::string>(size, 'p');
    if (size > 0) pixels->back() = 'q';
    Message request = Parse("frame { id: 9 samples { range { count: 40 } } }");
    std::string head;
    EncodeUpToPixels(request, std::ssize(*pixels), head);
    request.set_pixels(*pixels);
    EXPECT_EQ(head + *pixels, request.SerializeAsString());
  }
}

TEST(Framing, PixelsStayWhereTheyArrived) {
  const auto pixels = std::make_shared<std::string>(1 << 16, 'p');
  Message request = Parse("frame { id: 1 }");
  std::string head;
  EncodeUpToPixels(request, std::ssize(*pixels), head);
  const ByteRope decoded =
      Must(DecodeRequest(ByteRope({BytesOf(head), BytesOf(*pixels)}, pixels), request));
  ASSERT_EQ(decoded.pieces().size(), 1);
  EXPECT_EQ(decoded.pieces()[0].data(), BytesOf(*pixels).data());
  EXPECT_EQ(decoded.owner(), pixels);
}

TEST(Codec, RequestsComeBackAsTheyWere) {
  for (const char* text :
       {"open { scene_shape { height: 3 width: 4 } pixel_type: PIXEL_TYPE_UINT16 edge: EDGE_ZERO "
        "label: 'a job' numerics_version: 7 required_features: ['a', 'b'] }",
        "attach { set_id: 2 reticles { count: 5 shape { height: 1 width: 2 } "
        "digest: '0123456789abcdef0123456789ABCDEF' } }",
        "attach { recipe { pattern { count: 1 shape { height: 6 width: 7 } } "
        "shape { height: 8 width: 9 } count: 4 interpolation: INTERPOLATION_BICUBIC } }",
        "chunk {}", "release { set_id: 9 }", "frame { id: 1 rects: [1, 2, 3, 4, 5, 6, 7, 8] }",
        "frame { samples { set_id: 1 range { first: 3 count: 6 } dx: [-1, 2] } }",
        "frame { samples { indices { values: [4, 1] } dy: [5, -6] } }",
        "frame { samples { angles { degrees: [12.5] } } }", "frame { samples { angles {} } }",
        "stack { id: 4 frames: 3 samples { set_id: 1 range { count: 2 } } }",
        "attach { reticles { count: 1 shape { height: 1 width: 2 } values: [0, 0.5] } }",
        "frame { samples { range { count: 2 } dx: [3, 4] subpixel_dy: [0.5, 1] } }",
        "frame { compose { first: 1 count: 2 } layers { set_ids: [1, 2] indices: [3, 4] dx: 5 "
        "dy: 6 angles: 7 scales: 8 gains: 9 modes: [MODE_OCCLUDE, MODE_ADD] } }",
        "attach { reticles { count: 1 shape { height: 1 width: 2 } sparse { nonzero_pixels: 0 } } "
        "}",
        "stack { frames: 2 samples {} frame_dx: [1, 0.5] frame_dy: [0, -2] runs: [0, 3, 9, 1] }",
        "adjoint { id: 4 rows: 2 samples { range { count: 2 } } top: 1 left: 3 "
        "shape { height: 5 width: 6 } }",
        "frame { samples {} }"}) {
    const Message message = Parse(text);
    const Message again =
        std::visit([](const auto& kind) { return ToProto(kind); }, Must(FromProto(message, {})));
    EXPECT_EQ(again.SerializeAsString(), message.SerializeAsString()) << text;
  }
}

TEST(Codec, TheQuickBoundHoldsForTheLongestNumbers) {
  for (const size_t count : {0, 1, 20'000}) {
    const std::vector<int32_t> wholes(count, INT32_MIN);
    const std::vector<double> reals(count, INT32_MIN);
    const Frame frame{
        .operation = SampleList{UINT32_MAX, Indices{wholes}, reals, reals},
        .layers = {std::vector<uint32_t>(count, UINT32_MAX), wholes, reals, reals, reals, reals,
                   reals, std::vector<LayerMode>(count, LayerMode::kOcclude)}};
    EXPECT_GE(MostOperationBytes(frame), EncodedOperationBytes(frame)) << count;
  }
}

TEST(Codec, AnOperationThatCannotBeOneIsRefusedAndItsEditsAreKept) {
  const auto read = [](const char* text) {
    return std::get<Frame>(Must(FromProto(Parse(text), {})));
  };
  const Frame both = read("frame { rects: [0, 0, 1, 1] samples {} compose {} }");
  EXPECT_TRUE(Fails(std::get<RefusedOperation>(both.operation).status, kInvalid, "not both"));
  EXPECT_EQ(std::get<Edits>(both.scene).rects.size(), 1);
  EXPECT_TRUE(Fails(std::get<RefusedOperation>(read("stack { frames: 1 }").operation).status,
                    kInvalid, "needs samples"));
}

TEST(Codec, RectanglesAreWhole) {
  EXPECT_TRUE(Fails(FromProto(Parse("frame { id: 2 rects: [0, 0, 1] }"), {}), kInvalid,
                    "frame 2: rects has 3 numbers; each rectangle takes four"));
}

TEST(Codec, ListsOfAStackThatMakeNoSenseFailOnlyThatStack) {
  for (const auto& [lists, cause] : {std::pair("frame_dy: 1", "1 values of frame_dy for 2 frames"),
                                     {"runs: [1, 2, 3]", "each run takes two"},
                                     {"runs: [1, 2, 4294967295, 2]", "run 1 leaves the scene"}}) {
    const Message message = Parse("stack { frames: 2 samples {} "s + lists + " }");
    const Frame frame = std::get<Frame>(Must(FromProto(message, {})));
    EXPECT_TRUE(Fails(std::get<RefusedOperation>(frame.operation).status, kInvalid, cause));
  }
}

TEST(Codec, AdjointThatMakesNoSenseFailsAlone) {
  const std::byte bytes[7] = {};
  for (const auto& [fields, size, cause] :
       {std::tuple("shape { height: 1 width: 1 }", 0, "needs samples"),
        {"samples {} shape { height: 1 width: 1 }", 7, "7 bytes are not a whole number"},
        {"samples {} shape { height: 1 width: 2147483647 }", 0, "cannot have a region"}}) {
    const Message message = Parse("adjoint { rows: 1 "s + fields + " }");
    const Frame frame = std::get<Frame>(Must(FromProto(message, ByteRope({Bytes(bytes, size)}))));
    EXPECT_TRUE(Fails(std::get<RefusedOperation>(frame.operation).status, kInvalid, cause));
  }
}

TEST(Session, SurvivesArbitrarySparseSetsOffsetsAndRuns) {
  const std::vector<SparseRecord> records = {{0, 1}, {129, -2}, {1400, 0.5}, {}, {}, {7, 3}, {}};
  const std::string sound(reinterpret_cast<const char*>(records.data()), 8 * records.size());
  std::vector<Message> script = {
      Parse("open { scene_shape { height: 9 width: 160 } pixel_type: PIXEL_TYPE_UINT8 edge: "
            "EDGE_ZERO }"),
      Parse("attach { reticles { count: 3 shape { height: 9 width: 160 } sparse { nonzero_pixels: "
            "4 } } }"),
      Parse("chunk {}"),
      Parse(
          "frame { rects: [0, 0, 1, 2] samples { range { count: 3 } subpixel_dx: [0.5, 1, -9] } } "
          "pixels: 'xy'"),
      Parse("stack { frames: 2 samples { indices { values: [2, 0] } dy: [1, 0] } frame_dx: [0.25, "
            "-3] runs: [0, 2, 127, 1] } pixels: 'abcdef'"),
      Parse("frame { samples { range { count: 1 } } layers { set_ids: 0 } }")};
  Random random(3);
  const auto play = [&](int odds) {
    // The digest is that of the damaged records, so that a set which still makes sense is used.
    std::string pixels = sound;
    if (odds > 0) pixels[random.Between(0, 55)] = static_cast<char>(random.Between(0, 255));
    SetHasher hasher({{9, 160}, 3}, {}, /*is_sparse=*/true);
    hasher.Add(BytesOf(pixels));
    const Digest digest = hasher.Finish();
    script[1].mutable_attach()->mutable_reticles()->set_digest(
        std::string(digest.bytes.begin(), digest.bytes.end()));
    script[2].set_pixels(pixels);
    std::string input;
    for (const Message& step : script) {
      std::string message = step.SerializeAsString();
      if (odds > 0 && random.OneIn(odds)) Damage(random, message);
      input += static_cast<char>(message.size()) + message;
    }
    if (odds == 0) SaveSeed("sparse", input);
    return FuzzSession(BytesOf(input));
  };
  ASSERT_EQ(play(0), 2);
  int answered = 0;
  for (int trial = 0; trial < 3000; ++trial) answered += play(5);
  EXPECT_GT(answered, 300);
}

TEST(Session, SurvivesArbitraryMessages) {
  const std::vector<float> pixels = {1, 2, 3, 4};
  SetHasher hasher({{2, 2}, 1});
  hasher.Add(std::as_bytes(std::span(pixels)));
  const Digest digest = hasher.Finish();
  std::vector<Message> script = {
      Parse("open { scene_shape { height: 3 width: 4 } pixel_type: PIXEL_TYPE_UINT8 edge: "
            "EDGE_ZERO }"),
      Parse("attach { set_id: 1 recipe { pattern { count: 1 shape { height: 2 width: 2 } } "
            "shape { height: 3 width: 2 } count: 4 } }"),
      Parse("chunk {}"),
      Parse("frame { id: 1 samples { set_id: 1 range { first: 3 count: 6 } } } pixels: "
            "'abcdefghijkl'"),
      Parse("frame { rects: [1, 1, 2, 1] samples { set_id: 1 indices { values: 2 } dy: 9 } } "
            "pixels: 'xy'"),
      Parse("frame { samples { set_id: 1 angles { degrees: [12.5, -1e300] } dx: [1, -1] } }"),
      Parse("stack { frames: 2 samples { set_id: 1 range { count: 3 } } } pixels: "
            "'abcdefghijklmnopqrstuvwx'"),
      Parse("release { set_id: 1 }"),
      Parse(
          "attach { set_id: 1 reticles { count: 2 shape { height: 2 width: 3 } values: [0, 1] } }"),
      Parse("chunk {}"),
      Parse("frame { samples { set_id: 1 range { count: 5 } } }"),
      Parse(
          "frame { samples { set_id: 1 range { count: 2 } subpixel_dx: [0.5, -0.25] } "
          "layers { set_ids: [1, 1] indices: [1, 0] dx: [0.3, 9] angles: [0, 33] scales: [1, 0.4] "
          "modes: [MODE_ADD, MODE_OCCLUDE] } }"),
      Parse("adjoint { rows: 2 samples { set_id: 1 range { count: 1 } subpixel_dx: 0.5 } top: 1 "
            "shape { height: 2 width: 4 } } pixels: 'abcdefghijklmnop'"),
      Parse("frame { compose { first: 1 count: 2 } layers { set_ids: 1 dy: 1.5 gains: -2 } }")};
  script[1].mutable_attach()->mutable_recipe()->mutable_pattern()->set_digest(
      std::string(digest.bytes.begin(), digest.bytes.end()));
  script[2].set_pixels(std::string(reinterpret_cast<const char*>(pixels.data()), 16));
  script[9].set_pixels(script[2].pixels());
  SetHasher bits({{2, 3}, 2}, std::vector<float>{0, 1});
  bits.Add(std::as_bytes(std::span(pixels)));
  const Digest of_bits = bits.Finish();
  script[8].mutable_attach()->mutable_reticles()->set_digest(
      std::string(of_bits.bytes.begin(), of_bits.bytes.end()));

  Random random(2);
  const auto play = [&](int odds) {
    std::string input;
    for (size_t step = 0; step < script.size(); ++step) {
      if (odds > 0 && (step == 2 || step == 9) && !random.OneIn(odds))
        continue;  // The set is usually cached.
      const bool stray = odds > 0 && random.OneIn(2 * odds);
      std::string message = script[stray ? random.Between(0, 12) : step].SerializeAsString();
      if (odds > 0 && random.OneIn(odds)) Damage(random, message);
      input += static_cast<char>(message.size()) + message;
    }
    if (odds == 0) SaveSeed("dense", input);
    return FuzzSession(BytesOf(input));
  };
  ASSERT_EQ(play(0), 8);
  int answered = 0;
  for (int trial = 0; trial < 3000; ++trial) answered += play(6);
  EXPECT_GT(answered, 1000);
}

}  // namespace
}  // namespace reticle::test
