#ifndef RETICLE_SERVER_RPC_DELIVER_H_
#define RETICLE_SERVER_RPC_DELIVER_H_

#include "engine/serving/served_session.h"
#include "util/byte_rope.h"

namespace reticle::rpc {

// Parses `message`, and calls the session's OnRequest, or its OnBadRequest if that fails.
void Deliver(ByteRope message, engine::ServedSession& session);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_DELIVER_H_
