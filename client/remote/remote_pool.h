#ifndef RETICLE_CLIENT_REMOTE_REMOTE_POOL_H_
#define RETICLE_CLIENT_REMOTE_REMOTE_POOL_H_

#include <memory>

#include "client/session/pool.h"

namespace reticle::client {

// The nodes that `options` names, over gRPC. Its transports move from node to node as those fail.
std::shared_ptr<const Pool> NewRemotePool(ClientOptions options);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_REMOTE_POOL_H_
