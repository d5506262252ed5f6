// Wraps a client's Socket in TLS, with OpenSSL.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_TLS_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_TLS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/remote/http2/socket.h"
#include "reticle/client.h"

struct ssl_ctx_st;

namespace reticle::client {

inline bool UsesTls(const ClientOptions& options) {
  return !options.ca.empty() || !options.certificate.empty() || !options.key.empty();
}

// What the options' files said when they were read.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

// A file that OpenSSL refuses may be half way through a renewal, so the error is worth a retry.
absl::StatusOr<TlsContext> NewTlsContext(const ClientOptions& options);

// Dials a server whose certificate must bear `host`, a name or an IP address. The socket shares the
// context. The first reads and writes do the handshake, and give its errors.
absl::StatusOr<std::unique_ptr<Socket>> DialWithTls(const Address& address, const std::string& host,
                                                    TlsContext context);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_TLS_H_
