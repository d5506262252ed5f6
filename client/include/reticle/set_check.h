#ifndef RETICLE_SET_CHECK_H_
#define RETICLE_SET_CHECK_H_

#include "reticle/client.h"
#include "reticle/reticle_set.h"
#include "reticle/session.h"

namespace reticle {

// A check that spares reading and hashing a set that `session`, opened by `client`, could never
// attach:
//
//   auto set = ReticleSet::FromLoader(shape, count, loader, FitsPool(client, session));
//
// It gives OUT_OF_RANGE for a set that is past the node's limits, or is larger than the memory of
// every node in the pool. A node that does not answer may be large enough, so then the set passes.
//
// The pool is surveyed, on another thread, only for a large set that the session's own node has no
// room for. The check then waits a quarter of a second at most for the answers, and that thread may
// call the client's on_wait. It is for one thread at a time, and may outlive both arguments.
SetCheck FitsPool(const Client& client, const Session& session);

}  // namespace reticle

#endif  // RETICLE_SET_CHECK_H_
