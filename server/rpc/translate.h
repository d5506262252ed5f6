// Between the protocol's messages and the engine's.
#ifndef RETICLE_SERVER_RPC_TRANSLATE_H_
#define RETICLE_SERVER_RPC_TRANSLATE_H_

#include "core/byte_rope.h"
#include "engine/session.h"
#include "reticle/v1/reticle.pb.h"

namespace reticle::rpc {

// Ends the session's read with whatever `message` holds.
void Deliver(ByteRope message, engine::Session& session);

v1::ProcessSceneResponse ToResponse(const engine::Reply& reply, const NodeInfo& node);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_TRANSLATE_H_
