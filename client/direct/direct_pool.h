#ifndef RETICLE_CLIENT_DIRECT_DIRECT_POOL_H_
#define RETICLE_CLIENT_DIRECT_DIRECT_POOL_H_

#include <memory>

#include "client/pool.h"
#include "engine/local_engine.h"

namespace reticle::client {

// A pool of one engine in this process, at `address`. Its transports call the engine on the
// caller's thread, with no protobuf, no timeout and no record of what was sent.
std::shared_ptr<const Pool> NewDirectPool(std::shared_ptr<engine::LocalEngine> engine,
                                          std::string address);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_DIRECT_DIRECT_POOL_H_
