#include "server/rpc/flow_control.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include <algorithm>

namespace reticle::rpc {
namespace {

// A stream's window is what its client may send that no read has asked for. A message that is being
// read is let in whatever its size, but past the window it waits a round trip for each MiB.
constexpr int64_t kLeastWindowBytes = 64 << 10;
constexpr int64_t kMostWindowBytes = 16 << 20;
// On a full node, the windows add up to the host's memory budget divided by this.
constexpr int64_t kBudgetPerWindows = 4;
// HTTP/2's default of 16 KiB costs a header, and a piece in a rope, for each 16 KiB of pixels.
constexpr int kHttpFrameBytes = 4 << 20;
constexpr int64_t kLeastQuotaBytes = 256 << 20;

}  // namespace

void ConfigureFlowControl(grpc::ServerBuilder& builder, const Limits& limits, int64_t host_bytes) {
  const int64_t window = std::clamp(host_bytes / kBudgetPerWindows / limits.sessions,
                                    kLeastWindowBytes, kMostWindowBytes);
  // With its bandwidth probe on, gRPC chooses the window itself, and gives every stream 4 MiB or
  // more.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, static_cast<int>(window));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kHttpFrameBytes);
  builder.SetMaxReceiveMessageSize(limits.message_bytes);

  // When its quota runs out gRPC closes connections, healthy ones too. So the quota is twice all
  // that the sessions can hold, and guards only against connections that have no session.
  const int64_t sessions_bytes = host_bytes + limits.sessions * (window + limits.message_bytes);
  grpc::ResourceQuota quota("reticle");
  builder.SetResourceQuota(quota.Resize(std::max(2 * sessions_bytes, kLeastQuotaBytes)));
}

}  // namespace reticle::rpc
