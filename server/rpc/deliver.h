#ifndef RETICLE_SERVER_RPC_DELIVER_H_
#define RETICLE_SERVER_RPC_DELIVER_H_

#include "engine/serving/served_session.h"
#include "util/byte_rope.h"

namespace reticle::rpc {

// Decodes `message`, and completes the session's pending read with the request or with the error.
void Deliver(ByteRope message, engine::ServedSession& session);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_DELIVER_H_
