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
  std::vector<Certificate> chain;  // The server's own certificate is first.
  std::string pem;                 // The chain and then the key, and nothing else.
};

// The authorities whose client certificates are accepted.
struct Authorities {
  std::vector<Certificate> certificates;
  std::string pem;
};

// These two do not check dates. Their errors name the flag and the file, and never quote a key.
absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path);
absl::StatusOr<Authorities> ReadAuthorities(const std::string& path);

// Returns every undamaged certificate in some PEM text, and ignores the rest of the text.
std::vector<Certificate> WholeCertificates(absl::string_view text);

bool IsAmong(const Certificate& certificate, std::span<const Certificate> others);

// Returns a chain from `client` to one of `authorities` that is valid now, or why there is none.
absl::StatusOr<std::vector<Certificate>> VerifyClient(const Certificate& client,
                                                      std::span<const Certificate> intermediates,
                                                      std::span<const Certificate> authorities);

// Returns the earliest expiry of the certificates in `chain`.
absl::Time Expiry(std::span<const Certificate> chain);

// Checks that all of an identity's chain, or at least one of the authorities, is valid at `now`.
absl::Status CheckDates(const Identity& identity, absl::Time now);
absl::Status CheckDates(const Authorities& authorities, absl::Time now);

// Fails if `next` would lock out clients that `current` lets in, as far as a server can tell.
absl::Status CheckRenewal(const Identity& current, const Identity& next, absl::Time now);
absl::Status CheckRenewal(const Authorities& current, const Authorities& next, absl::Time now);

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_CERTIFICATES_H_
