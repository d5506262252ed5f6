// The Reticle client: radiances behind moving masks, from a pool of servers.
//
//   auto set = reticle::ReticleSet::FromPixels({512, 512}, reticle_pixels);
//   auto session = reticle::Client().Open({.scene = {512, 512}});
//   auto wheel = session->Attach(*set);
//   auto radiances = session->Process(scene_pixels, reticle::Samples::Spin(*wheel, first, 40));
//
// Errors. The library throws nothing of its own. Each of those calls returns an absl::StatusOr:
//
//   INVALID_ARGUMENT     The input makes no sense. The message names the sample, layer or pixel.
//   OUT_OF_RANGE         It is past a server's limit. The message names the limit.
//   UNAUTHENTICATED      The token or certificate is missing or wrong.
//   FAILED_PRECONDITION  A call out of order, or a set's loader failed.
//   UNAVAILABLE          No node served the session within ClientOptions::retry_budget.
//   DATA_LOSS            Three nodes died while they held this frame. Do not send it again.
//
// Only UNAVAILABLE is worth another try. After any of them the session is still usable.
//
// Failures of nodes are not errors. The library moves the session, with its sets, its scene and its
// unanswered frames, to another node, and the radiances are the same to the bit.
//
// Deadlines. A node that says nothing for ClientOptions::timeout, 10 s by default, is given up, and
// a call that gets nowhere for the retry budget after that, 30 s by default, fails. A busy node
// sends heartbeats, and is waited for. In place (see embedded.h) there are no deadlines.
//
// Threads. A Client and a ReticleSet may be shared. A Session is for one thread at a time. A call
// works on the caller's thread, and one more thread for the whole process keeps sessions alive. A
// stack on a pool has a thread for each member, but your functions, except a Stack::Reader, still
// run on yours.
//
// Buffers. No call keeps a pointer to the caller's memory after it returns.
#ifndef RETICLE_RETICLE_H_
#define RETICLE_RETICLE_H_

#include "reticle/client.h"       // IWYU pragma: export
#include "reticle/frame.h"        // IWYU pragma: export
#include "reticle/reticle_set.h"  // IWYU pragma: export
#include "reticle/session.h"      // IWYU pragma: export
#include "reticle/set_check.h"    // IWYU pragma: export
#include "reticle/stack.h"        // IWYU pragma: export

#endif  // RETICLE_RETICLE_H_
