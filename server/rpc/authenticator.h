#ifndef RETICLE_SERVER_RPC_AUTHENTICATOR_H_
#define RETICLE_SERVER_RPC_AUTHENTICATOR_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "server/rpc/certificates.h"
#include "server/rpc/grace_period.h"
#include "util/mutex.h"

namespace reticle::rpc {

// What a call came with.
struct Credentials {
  std::optional<std::string> authorization;  // The metadata of that name.
  // Of a certificate that was verified as the connection was made: its common name, and the PEM of
  // it and then of any others that came with it. Both are empty if there is none.
  std::string certificate_name;
  std::string certificates;
};

// Whose call it is, and until when its credentials are good if no file changes.
struct Admission {
  std::string tenant;
  absl::Time expiry = absl::InfiniteFuture();
};

// Finds the tenant behind a call. No error or other output holds a token. Thread-safe.
class Authenticator {
 public:
  // With no token file and no certificates, everyone is the tenant "".
  Authenticator(std::filesystem::path token_file, bool accept_certificates)
      : token_file_(std::move(token_file)), accept_certificates_(accept_certificates) {}

  // Reads the token file, if there is one, and says whether its tokens have changed. A file with an
  // error adds no token, but removes those that it lacks: at once, unless it is missing or empty,
  // which it may be for a Grace. For one thread at a time.
  absl::StatusOr<bool> Reload();

  // Client certificates must lead to one of these.
  void SetAuthorities(const std::vector<Certificate>& authorities);

  absl::StatusOr<Admission> Admit(const Credentials& credentials) const;

  // Rises after each change of the tokens or the authorities.
  uint64_t version() const { return version_; }

 private:
  struct Token {
    // Comparing hashes takes the same time whatever a guess's length and content.
    std::array<uint8_t, 32> hash;
    std::string tenant;

    friend bool operator==(const Token&, const Token&) = default;
  };

  // Adds those of the good lines to `tokens`, and returns the error of the first bad one.
  static absl::Status Parse(absl::string_view text, std::vector<Token>& tokens);
  // Returns whether they differ from those in force.
  bool Enforce(std::vector<Token> tokens);
  absl::StatusOr<Admission> AdmitCertificate(const Credentials& credentials) const;

  const std::filesystem::path token_file_;
  const bool accept_certificates_;

  std::atomic<uint64_t> version_ = 0;

  // Only Reload uses these.
  std::vector<Token> accepted_;  // Those of the last file that had no error.
  Grace grace_;

  mutable Mutex mutex_;
  std::vector<Token> tokens_ ABSL_GUARDED_BY(mutex_);
  std::vector<Certificate> authorities_ ABSL_GUARDED_BY(mutex_);
  // Those of the latest chains that were verified. A client that resumes a TLS session does not
  // send its own again.
  mutable std::vector<Certificate> intermediates_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_AUTHENTICATOR_H_
