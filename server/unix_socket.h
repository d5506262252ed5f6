// gRPC deletes any socket that it finds at its path, when it starts to listen and when it stops.
// These functions keep it from deleting another server's.
#ifndef RETICLE_SERVER_UNIX_SOCKET_H_
#define RETICLE_SERVER_UNIX_SOCKET_H_

#include <string>

#include "absl/status/status.h"
#include "util/descriptor.h"

namespace reticle::server {

// Until the result is destroyed, keeps other servers from starting or stopping a socket in the
// folder of `path`. Since any program may lock a folder, this gives up after two seconds, and then
// locks nothing.
Descriptor LockSocketFolder(const std::string& path);

// Returns OK if a socket can be made at `path`, and the path is unused or is a stale socket.
absl::Status CheckSocketIsFree(const std::string& path);

}  // namespace reticle::server

#endif  // RETICLE_SERVER_UNIX_SOCKET_H_
