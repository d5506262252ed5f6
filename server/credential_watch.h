#ifndef RETICLE_SERVER_CREDENTIAL_WATCH_H_
#define RETICLE_SERVER_CREDENTIAL_WATCH_H_

#include <map>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/metrics.h"
#include "server/server.h"

namespace reticle::server {

// Makes a server reload its credential files, logs each change or refusal once, and keeps the
// metrics about those files.
class CredentialWatch {
 public:
  CredentialWatch(Server& server, Metrics& metrics) : server_(server), metrics_(metrics) {}

  // Call this about once a second.
  void Poll();

 private:
  Server& server_;
  Metrics& metrics_;
  std::map<CredentialFile, absl::Status> last_status_;
  absl::Time last_expiry_ = absl::InfiniteFuture();
  bool had_expired_ = false;
};

}  // namespace reticle::server

#endif  // RETICLE_SERVER_CREDENTIAL_WATCH_H_
