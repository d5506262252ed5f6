#include "server/rpc/deliver.h"

#include "proto/codec.h"
#include "server/rpc/framing.h"

namespace reticle::rpc {

void Deliver(ByteRope message, engine::ServedSession& session) {
  v1::ProcessSceneRequest parsed;
  const int64_t message_bytes = message.size();
  absl::StatusOr<ByteRope> pixels =
      DecodeRequest(std::exchange(message, {}), parsed, session.limits());
  if (!pixels.ok()) return session.OnBadRequest(pixels.status());
  absl::StatusOr<Request> request = FromProto(parsed, *std::move(pixels));
  if (!request.ok()) return session.OnBadRequest(request.status());
  session.OnRequest(*std::move(request), message_bytes);
}

}  // namespace reticle::rpc
