// Parses, prints and resolves the addresses at which servers listen.
#ifndef RETICLE_PROTO_ADDRESS_H_
#define RETICLE_PROTO_ADDRESS_H_

#include <sys/un.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle {

inline constexpr int kDefaultPort = 7420;
// A Unix socket's address has room for a path of this length.
inline constexpr size_t kMostSocketPathBytes = sizeof(sockaddr_un::sun_path) - 1;

struct Address {
  std::string host;  // A name or an IP address, with no brackets; or the path of a Unix socket.
  int port = kDefaultPort;
  bool is_unix = false;

  friend bool operator==(const Address&, const Address&) = default;
};

// Takes HOST, HOST:PORT, [IPV6]:PORT or unix:PATH.
absl::StatusOr<Address> ParseAddress(absl::string_view text);
std::string ToString(const Address& address);

// Looks up every numeric address of the host, with no cache. It may block.
//
// For a Unix socket, it gives the real path. An escape such as %20 stands for its byte, as it does
// for gRPC, unless the socket or its folder exists only under the name as written.
absl::StatusOr<std::vector<Address>> Resolve(const Address& address);

// gRPC reads an address as a URI. This adds the escapes that make it mean `address`, which is from
// ToString, and has been through Resolve if it is a socket's.
std::string EscapeForGrpc(absl::string_view address);

// Replaces each escape such as %20 with its byte. Any other % stays.
std::string DecodePercentEscapes(absl::string_view text);

// Whether only this machine can reach an address that is from Resolve.
bool IsLoopback(const Address& numeric);
// Resolves an address, and says whether all the results are loopback.
absl::StatusOr<bool> IsLocal(const Address& address);

}  // namespace reticle

#endif  // RETICLE_PROTO_ADDRESS_H_
