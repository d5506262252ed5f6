#ifndef RETICLE_CLIENT_DIRECT_DIRECT_POOL_H_
#define RETICLE_CLIENT_DIRECT_DIRECT_POOL_H_

#include <functional>
#include <memory>

#include "client/session/pool.h"
#include "engine/direct/direct_engine.h"

namespace reticle::client {

// A pool of one engine in this process. Its transports call the engine on the
// caller's thread, with no protobuf, no timeout and no record of what was sent. `between_steps` is
// as in EmbeddedOptions.
std::shared_ptr<const Pool> NewDirectPool(std::shared_ptr<engine::DirectEngine> engine,
                                          std::function<void()> between_steps);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_DIRECT_DIRECT_POOL_H_
