// What both ends need of gRPC: statuses, transport settings, and requests whose pixels are never
// copied on their way in or out.
#ifndef RETICLE_PROTO_FRAMING_H_
#define RETICLE_PROTO_FRAMING_H_

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/byte_rope.h"
#include "reticle/limits.h"
#include "reticle/v1/reticle.pb.h"

namespace reticle {

inline constexpr char kProcessSceneMethod[] = "/reticle.v1.ReticleService/ProcessScene";

// Each end pings a silent connection this often.
inline constexpr std::chrono::seconds kDefaultKeepalive{30};

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

// gRPC's channel arguments, for a client or a server.
std::vector<std::pair<const char*, int>> TransportArguments(std::chrono::milliseconds keepalive,
                                                            std::chrono::milliseconds ping_timeout);

// Encodes `request`, whose own pixels are empty, with `pixels` in their place. gRPC shares the
// rope's owner for as long as it needs the bytes, which can be after the call has ended.
grpc::ByteBuffer EncodeRequest(const v1::ProcessSceneRequest& request, const ByteRope& pixels);

// The bytes of `buffer`, where they are.
ByteRope ToRope(const grpc::ByteBuffer& buffer);

// Parses exactly as Protocol Buffers would, but returns the pixels as a part of `message` and
// leaves those of `request` empty.
absl::StatusOr<ByteRope> DecodeRequest(const ByteRope& message, v1::ProcessSceneRequest& request,
                                       const Limits& limits = {});

grpc::ByteBuffer EncodeResponse(const v1::ProcessSceneResponse& response);
absl::Status DecodeResponse(const grpc::ByteBuffer& buffer, v1::ProcessSceneResponse& response);

}  // namespace reticle

#endif  // RETICLE_PROTO_FRAMING_H_
