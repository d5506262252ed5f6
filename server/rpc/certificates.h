// Reads certificates and keys from PEM files, and checks that a server can use them.
#ifndef RETICLE_SERVER_RPC_CERTIFICATES_H_
#define RETICLE_SERVER_RPC_CERTIFICATES_H_

#include <openssl/x509.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace reticle::rpc {

using Certificate = std::shared_ptr<X509>;

// The server's own certificate and key.
struct Identity {
  std::vector<Certificate> chain;  // Its own first.
  std::string pem;                 // The chain and then the key, and nothing else.
};

// The authorities whose client certificates are accepted.
struct Authorities {
  std::vector<Certificate> certificates;
  std::string pem;
};

// An error names the flag and the file, and never quotes a key. Neither looks at dates.
absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path);
absl::StatusOr<Authorities> ReadAuthorities(const std::string& path);

// Each certificate in some PEM text that is whole, whatever else is wrong with it.
std::vector<Certificate> WholeCertificates(absl::string_view text);

bool IsAmong(const Certificate& certificate, std::span<const Certificate> others);

// The chain by which `client` leads to one of `authorities` now, or else an error with the cause.
absl::StatusOr<std::vector<Certificate>> VerifyClient(const Certificate& client,
                                                      std::span<const Certificate> intermediates,
                                                      std::span<const Certificate> authorities);

// When the first of a chain expires.
absl::Time Expiry(std::span<const Certificate> chain);

// An error unless all of the chain is valid at `now`; for authorities, unless one of them is.
absl::Status CheckDates(const Identity& identity, absl::Time now);
absl::Status CheckDates(const Authorities& authorities, absl::Time now);

// An error if `next` would lock out clients that `current` lets in, as far as a server can tell.
absl::Status CheckRenewal(const Identity& current, const Identity& next, absl::Time now);
absl::Status CheckRenewal(const Authorities& current, const Authorities& next, absl::Time now);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_CERTIFICATES_H_
