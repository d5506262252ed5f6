// What a node needs of gRPC's library: statuses, transport settings, and requests whose pixels are
// not copied on their way in.
#ifndef RETICLE_SERVER_RPC_FRAMING_H_
#define RETICLE_SERVER_RPC_FRAMING_H_

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/limits.h"
#include "reticle/v1/reticle.pb.h"
#include "util/byte_rope.h"

namespace reticle {

// Each end pings a silent connection this often.
inline constexpr std::chrono::seconds kDefaultKeepalive{30};

grpc::Status ToGrpc(const absl::Status& status);

// Returns gRPC's channel arguments for these keepalive times.
std::vector<std::pair<const char*, int>> TransportArguments(std::chrono::milliseconds keepalive,
                                                            std::chrono::milliseconds ping_timeout);

// Returns a rope that shares the bytes of `buffer`, without copying them.
ByteRope ToRope(const grpc::ByteBuffer& buffer);

// Parses exactly as Protocol Buffers would, but returns the pixels as a part of `message` and
// leaves those of `request` empty.
absl::StatusOr<ByteRope> DecodeRequest(const ByteRope& message, v1::ProcessSceneRequest& request,
                                       const Limits& limits = {});

grpc::ByteBuffer EncodeResponse(const v1::ProcessSceneResponse& response);

}  // namespace reticle

#endif  // RETICLE_SERVER_RPC_FRAMING_H_
