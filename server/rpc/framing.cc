#include "server/rpc/framing.h"

#include <grpc/grpc.h>

#include <optional>
#include <string>

#include "core/model/frame.h"
#include "core/model/limit_checks.h"
#include "proto/codec.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };
constexpr int kMaxTagBytes = 4;
constexpr int kMaxLengthBytes = 5;
constexpr int kMaxVarintBytes = 10;

void Append(RopeReader& reader, int64_t size, std::string& text) {
  reader.Read(size, [&](Bytes piece) {
    text.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });
}

// Reads a varint of at most `most` bytes onto `text`, and returns its value.
std::optional<uint64_t> ReadVarint(RopeReader& reader, int most, std::string& text) {
  uint64_t value = 0;
  for (int i = 0; i < most && reader.remaining() > 0; ++i) {
    Append(reader, 1, text);
    value |= static_cast<uint64_t>(text.back() & 0x7F) << 7 * i;
    if ((text.back() & 0x80) == 0) return value;
  }
  return std::nullopt;
}

// Reads a field's length, if its wire type has one, onto `text`. Returns how many bytes of the
// field are still to be read.
std::optional<uint64_t> ReadLength(RopeReader& reader, uint64_t tag, std::string& text) {
  switch (tag & 7) {
    case kVarint:
      return ReadVarint(reader, kMaxVarintBytes, text) ? std::optional<uint64_t>(0) : std::nullopt;
    case kFixed64:
      return 8;
    case kLengthDelimited:
      return ReadVarint(reader, kMaxLengthBytes, text);
    case kFixed32:
      return 4;
    default:
      return std::nullopt;
  }
}

// Copies all but the pixels to `rest`, and stops once that is longer than `most`. If the message is
// encoded in any unusual way it returns nothing, and protobuf's own parser handles the message.
std::optional<std::vector<Bytes>> SplitOffPixels(const ByteRope& message, int64_t most,
                                                 std::string& rest) {
  std::vector<Bytes> pixels;
  for (RopeReader reader(message); reader.remaining() > 0 && std::ssize(rest) <= most;) {
    const size_t start = rest.size();
    const std::optional<uint64_t> tag = ReadVarint(reader, kMaxTagBytes, rest);
    const std::optional<uint64_t> length = tag ? ReadLength(reader, *tag, rest) : std::nullopt;
    if (!length || *length > static_cast<uint64_t>(reader.remaining())) return std::nullopt;
    if (*tag != kPixelsTag) {
      Append(reader, *length, rest);
      continue;
    }
    rest.resize(start);
    pixels.clear();  // The last of a repeated field wins.
    reader.Read(*length, [&](Bytes piece) { pixels.push_back(piece); });
  }
  return pixels;
}

std::string Flatten(const ByteRope& rope) {
  std::string text;
  RopeReader reader(rope);
  Append(reader, rope.size(), text);
  return text;
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

std::vector<std::pair<const char*, int>> TransportArguments(
    std::chrono::milliseconds keepalive, std::chrono::milliseconds ping_timeout) {
  const auto milliseconds = [](std::chrono::milliseconds time) {
    return static_cast<int>(std::min<int64_t>(time.count(), INT32_MAX));
  };
  return {{GRPC_ARG_KEEPALIVE_TIME_MS, milliseconds(keepalive)},
          {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, milliseconds(ping_timeout)},
          // Newer releases of gRPC take the timeout for a keepalive ping from this setting instead.
          {"grpc.http2.ping_timeout_ms", milliseconds(ping_timeout)},
          {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
          {GRPC_ARG_ENABLE_CHANNELZ, 0}};
}

ByteRope ToRope(const grpc::ByteBuffer& buffer) {
  auto slices = std::make_shared<std::vector<grpc::Slice>>();
  (void)buffer.Dump(slices.get());  // It fails only on a buffer with no bytes.
  std::vector<Bytes> pieces;
  pieces.reserve(slices->size());
  for (const grpc::Slice& slice : *slices) {
    pieces.push_back(std::as_bytes(std::span(slice.begin(), slice.size())));
  }
  return ByteRope(std::move(pieces), std::move(slices));
}

absl::StatusOr<ByteRope> DecodeRequest(const ByteRope& message, v1::ProcessSceneRequest& request,
                                       const Limits& limits) {
  std::string rest;
  // Parsed fields can take about thirty times their size on the wire, so the part of a message that
  // is not pixels is limited to what the largest frame needs.
  const int64_t most =
      int64_t{24} * limits.samples_per_frame + int64_t{40} * limits.rects_per_frame +
      int64_t{56} * limits.layers_per_frame + 16 * kMaxOffsetFrames + 8 * kMaxStackRuns + 4096;
  std::optional<std::vector<Bytes>> pieces = SplitOffPixels(message, most, rest);
  RETICLE_RETURN_IF_ERROR(CheckLimit("or more bytes of a message apart from its pixels",
                                     pieces ? std::ssize(rest) : message.size(), most,
                                     "--max-samples-per-frame, --max-rects-per-frame, "
                                     "--max-layers-per-frame"));
  if (!request.ParseFromString(pieces ? rest : Flatten(message))) {
    return absl::InvalidArgumentError("the message is not a ProcessSceneRequest");
  }
  if (pieces) return ByteRope(*std::move(pieces), message.owner());
  const auto pixels = std::make_shared<std::string>(std::move(*request.mutable_pixels()));
  request.clear_pixels();
  return ByteRope({std::as_bytes(std::span(*pixels))}, pixels);
}

grpc::ByteBuffer EncodeResponse(const v1::ProcessSceneResponse& response) {
  // This kind of slice is never stored inline, so its bytes stay where they are when it moves.
  const grpc_slice bytes = grpc_slice_malloc_large(response.ByteSizeLong());
  (void)response.SerializeWithCachedSizesToArray(bytes.data.refcounted.bytes);
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return {&slice, 1};
}

}  // namespace reticle
