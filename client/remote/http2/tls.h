// Wraps a client's Socket in TLS, with OpenSSL.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_TLS_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_TLS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/remote/http2/socket.h"
#include "reticle/client.h"

namespace reticle::client {

inline bool UsesTls(const ClientOptions& options) {
  return !options.ca.empty() || !options.certificate.empty() || !options.key.empty();
}

// Dials a server whose certificate must bear `host`, a name or an IP address. It reads the
// options' files afresh. The first reads and writes do the handshake, and give its errors.
absl::StatusOr<std::unique_ptr<Socket>> DialWithTls(const Address& address, const std::string& host,
                                                    const ClientOptions& options);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_TLS_H_
