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
  std::string health_listen;  // A second address, with only health and no TLS.

  rpc::TlsFiles tls;
  std::string token_file;
  bool insecure = false;  // Allows listening beyond loopback without TLS and authentication.

  std::chrono::milliseconds keepalive{0};  // 0 is the default.
  engine::Options engine;
};

// kCertificate stands for both the certificate and its key.
enum class CredentialFile { kCertificate, kClientCa, kTokens };

// Thread-safe.
class Server {
 public:
  // The back end and the observer must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Backend& backend, Options options,
                                                       engine::Observer& observer);

  // Cancels the sessions that are left.
  virtual ~Server() = default;

  // These addresses have the real ports, even if port 0 was asked for.
  virtual std::string address() const = 0;
  virtual std::string health_address() const = 0;

  virtual engine::ServingEngine& engine() = 0;

  // Reads each credential file that the options name. For each, returns whether it has changed, or
  // why it was refused. Call this about once a second: a revoked token's sessions end within four
  // calls.
  virtual std::map<CredentialFile, absl::StatusOr<bool>> ReloadCredentials() = 0;

  // Returns when the certificate in use expires, or nothing if the server has no TLS.
  virtual std::optional<absl::Time> certificate_expiry() const = 0;

  // Makes the health service answer NOT_SERVING from now on.
  virtual void StopBeingHealthy() = 0;

  // Tells every session to move to another node, stops being healthy, and stops listening. Returns
  // false if any session had not ended in time, and so was cancelled.
  virtual bool Drain(std::chrono::milliseconds timeout) = 0;
};

}  // namespace reticle::server

#endif  // RETICLE_SERVER_SERVER_H_
