#ifndef RETICLE_SERVER_METRICS_H_
#define RETICLE_SERVER_METRICS_H_

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "engine/observer.h"
#include "engine/serving/serving_engine.h"

namespace reticle::server {

// Counts what the engine does, for Prometheus. No label holds a client's text. Thread-safe.
class Metrics : public engine::Observer {
 public:
  static std::unique_ptr<Metrics> Create();

  // Returns every series, in Prometheus's text format.
  virtual std::string Scrape(const engine::ServingEngine& engine) = 0;

  // Each of these series appears at its first call.
  virtual void SetCertificateExpiry(absl::Time expiry) = 0;
  virtual void SetFileRefused(const char* file, bool refused) = 0;
};

}  // namespace reticle::server

#endif  // RETICLE_SERVER_METRICS_H_
