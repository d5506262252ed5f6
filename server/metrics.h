#ifndef RETICLE_SERVER_METRICS_H_
#define RETICLE_SERVER_METRICS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/observer.h"
#include "engine/serving/serving_engine.h"

namespace reticle::server {

// Counts what the engine does, for Prometheus. No label holds a client's text. Thread-safe.
class Metrics : public engine::Observer {
 public:
  // Serves /metrics until it is destroyed.
  struct Endpoint {
    std::string address;  // With the port that it got.
    std::shared_ptr<void> server;
  };

  static std::unique_ptr<Metrics> Create();

  // This and the engine must outlive the endpoint.
  virtual absl::StatusOr<Endpoint> Serve(const std::string& listen,
                                         const engine::ServingEngine& engine) = 0;

  // Each of these series appears at its first call.
  virtual void SetCertificateExpiry(absl::Time expiry) = 0;
  virtual void SetFileRefused(const char* file, bool refused) = 0;
};

}  // namespace reticle::server

#endif  // RETICLE_SERVER_METRICS_H_
