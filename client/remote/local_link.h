#ifndef RETICLE_CLIENT_REMOTE_LOCAL_LINK_H_
#define RETICLE_CLIENT_REMOTE_LOCAL_LINK_H_

#include <memory>

#include "client/remote/link.h"
#include "client/session/pool.h"

namespace reticle::client {

// A Link to the engine in this process, which computes each frame within Send. It adds the bytes
// that it copies to the counts in `status`, and must not outlive that. In a forked child it fails,
// so the session moves to the child's own engine.
absl::StatusOr<std::unique_ptr<Link>> NewLocalLink(std::shared_ptr<const LocalEngine> engine,
                                                   SessionStatus& status);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_LOCAL_LINK_H_
