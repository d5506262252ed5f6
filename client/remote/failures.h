// What the failure of a link says about its node.
#ifndef RETICLE_CLIENT_REMOTE_FAILURES_H_
#define RETICLE_CLIENT_REMOTE_FAILURES_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace reticle::client {

// The two failures that the client itself finds. They are marked, to tell them from a node's
// statuses with the same codes: DEADLINE_EXCEEDED and INTERNAL.
absl::Status SilenceError(absl::string_view message);
absl::Status BadReplyError(absl::string_view message);

// Whether another node might do better.
bool IsTransient(const absl::Status& status);

// Whether the connection broke or could not be made, as it does when a node dies.
bool IsBreak(const absl::Status& status);
bool IsSilence(const absl::Status& status);
// Whether the node gave up waiting for the client.
bool IsStall(const absl::Status& status);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_FAILURES_H_
