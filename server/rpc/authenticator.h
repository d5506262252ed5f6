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

// What a client has presented with a call.
struct Credentials {
  std::optional<std::string> authorization;  // The call's "authorization" metadata.
  // If a client certificate was verified as the connection was made, these are its common name, and
  // its PEM followed by that of the rest of its chain. Otherwise both are empty.
  std::string certificate_name;
  std::string certificates;
};

// The tenant of an accepted call, and when its credentials expire if no file changes first.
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
  // error adds no token, but revokes the tokens that it lacks. A missing or empty file does so only
  // after a GracePeriod. Only one thread at a time may call this.
  absl::StatusOr<bool> Reload();

  // From now on, a client certificate must chain to one of `authorities`.
  void SetAuthorities(const std::vector<Certificate>& authorities);

  absl::StatusOr<Admission> Admit(const Credentials& credentials) const;

  // The version rises after each change of the tokens or the authorities.
  uint64_t version() const { return version_; }

 private:
  struct Token {
    // Comparing hashes takes the same time whatever a guess's length and content.
    std::array<uint8_t, 32> hash;
    std::string tenant;

    friend bool operator==(const Token&, const Token&) = default;
  };

  // Adds the token of each valid line to `tokens`, and returns the error of the first invalid line.
  static absl::Status Parse(absl::string_view text, std::vector<Token>& tokens);
  // Puts `tokens` in force, and returns whether that is a change.
  bool SetTokens(std::vector<Token> tokens);
  absl::StatusOr<Admission> AdmitCertificate(const Credentials& credentials) const;

  const std::filesystem::path token_file_;
  const bool accept_certificates_;

  std::atomic<uint64_t> version_ = 0;

  // Only Reload uses these.
  std::vector<Token> accepted_;  // The tokens of the last file that had no error.
  GracePeriod grace_;

  mutable Mutex mutex_;
  std::vector<Token> tokens_ ABSL_GUARDED_BY(mutex_);
  std::vector<Certificate> authorities_ ABSL_GUARDED_BY(mutex_);
  // The intermediate certificates of recently verified chains are kept, because a client that
  // resumes a TLS session does not send them again.
  mutable std::vector<Certificate> intermediates_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_AUTHENTICATOR_H_
