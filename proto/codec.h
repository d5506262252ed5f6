// Between the protocol's messages and core's requests and replies, for both ends. Pixels travel
// beside a message and not in it, so that neither end copies them.
#ifndef RETICLE_PROTO_CODEC_H_
#define RETICLE_PROTO_CODEC_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/model/messages.h"
#include "reticle/v1/reticle.pb.h"

namespace reticle {

inline constexpr char kProcessSceneMethod[] = "/reticle.v1.ReticleService/ProcessScene";
inline constexpr char kGetServerInfoMethod[] = "/reticle.v1.ReticleService/GetServerInfo";

// The first byte of a request's field `pixels`: its number, and 2 for a field that has a length.
inline constexpr uint8_t kPixelsTag = v1::ProcessSceneRequest::kPixelsFieldNumber << 3 | 2;

// The pixels of a Chunk or a Frame are left out, as are weights. A Frame's scene must be Edits.
v1::ProcessSceneRequest ToProto(const OpenRequest& open);
v1::ProcessSceneRequest ToProto(const AttachRequest& attach);
v1::ProcessSceneRequest ToProto(const ChunkRequest& chunk);
v1::ProcessSceneRequest ToProto(const ReleaseRequest& release);
v1::ProcessSceneRequest ToProto(const Frame& frame);

// Encodes a request, whose own pixels are empty, so that `head` and then that many bytes of pixels
// are the whole message.
void EncodeUpToPixels(const v1::ProcessSceneRequest& request, int64_t pixel_bytes,
                      std::string& head);

// It checks only that the message can be a Request. The engine checks the values.
absl::StatusOr<Request> FromProto(const v1::ProcessSceneRequest& request, ByteRope pixels);

v1::ProcessSceneResponse ToProto(const Reply& reply);

// INTERNAL if the response is of no kind that this release knows.
absl::StatusOr<Reply> FromProto(const v1::ProcessSceneResponse& response);

// The bytes that a frame's samples and layers take in a message.
int64_t EncodedOperationBytes(const Frame& frame);
// No less than that, and quicker to find.
int64_t MostOperationBytes(const Frame& frame);

}  // namespace reticle

#endif  // RETICLE_PROTO_CODEC_H_
