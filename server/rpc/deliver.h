#ifndef RETICLE_SERVER_RPC_DELIVER_H_
#define RETICLE_SERVER_RPC_DELIVER_H_

#include "engine/serving/served_session.h"
#include "util/byte_rope.h"

namespace reticle::rpc {

// Ends the session's read with the request that `message` holds, or with why it holds none.
void Deliver(ByteRope message, engine::ServedSession& session);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_DELIVER_H_
