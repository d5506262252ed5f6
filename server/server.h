// A whole node: an engine behind gRPC.
#ifndef RETICLE_SERVER_SERVER_H_
#define RETICLE_SERVER_SERVER_H_

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/serving/serving_engine.h"
#include "server/rpc/tls.h"

namespace reticle::server {

struct Options {
  // HOST:PORT or unix:PATH. Port 0 takes a free one, and "" listens nowhere.
  std::string listen;
  std::string health_listen;  // Health alone, in plain text.

  rpc::TlsFiles tls;
  std::string token_file;
  bool insecure = false;  // Allows listening beyond loopback without TLS and authentication.

  std::chrono::milliseconds keepalive{0};  // 0 is the default.
  engine::Options engine;
};

// The certificate's key counts as part of it.
enum class CredentialFile { kCertificate, kClientCa, kTokens };

// Thread-safe.
class Server {
 public:
  // The back end and the observer must outlive it.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Backend& backend, Options options,
                                                       engine::Observer& observer);

  // Cancels the sessions that are left.
  virtual ~Server() = default;

  // Where it listens, with the ports that it got.
  virtual std::string address() const = 0;
  virtual std::string health_address() const = 0;

  virtual engine::ServingEngine& engine() = 0;

  // Reads each file that the options name, and says whether it has changed, or why what was in use
  // stays. Call it about once a second: a revoked token's sessions end within four calls.
  virtual std::map<CredentialFile, absl::StatusOr<bool>> ReloadCredentials() = 0;

  // Of the certificate in use, if there is one.
  virtual std::optional<absl::Time> certificate_expiry() const = 0;

  virtual void StopBeingHealthy() = 0;

  // Stops being healthy, sends every session elsewhere, and stops listening. False if some had to
  // be cancelled, because they had not ended in time.
  virtual bool Drain(std::chrono::milliseconds timeout) = 0;
};

}  // namespace reticle::server

#endif  // RETICLE_SERVER_SERVER_H_
