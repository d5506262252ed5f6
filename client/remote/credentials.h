// Reads and checks a client's token and TLS files. That is done for each connection, so they can be
// renewed in mid-run. Every error here is INVALID_ARGUMENT.
#ifndef RETICLE_CLIENT_REMOTE_CREDENTIALS_H_
#define RETICLE_CLIENT_REMOTE_CREDENTIALS_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/remote/network.h"

namespace reticle::client {

// Returns the value of the header "authorization", or "" if there is no token.
absl::StatusOr<std::string> ReadAuthorization(const ClientOptions& options);

// Refuses to let a token go beyond this host without TLS, unless the options say `insecure`.
absl::Status CheckTokenStaysSecret(const ClientOptions& options, const std::string& authorization,
                                   const Endpoint& endpoint);

// Refuses TLS files that are missing or are not PEM, which no retry would mend.
absl::Status CheckTlsFiles(const ClientOptions& options);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_CREDENTIALS_H_
