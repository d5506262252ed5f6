#ifndef RETICLE_SERVER_RPC_TLS_H_
#define RETICLE_SERVER_RPC_TLS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/rpc/certificates.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace reticle::rpc {

// Paths of PEM files.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // Optional.
};

// A server's side of TLS, which only ever uses files that have passed a check. A client need not
// show a certificate, since health needs none, but one that it shows must verify. Not thread-safe.
class Tls {
 public:
  // Files that are unusable now are an error. Dates do not count, since no other pair is at hand.
  static absl::StatusOr<std::unique_ptr<Tls>> Create(const TlsFiles& files);

  virtual ~Tls() = default;

  // This object must outlive the gRPC server that they are given to.
  virtual std::shared_ptr<grpc::ServerCredentials> credentials() const = 0;

  // Each reads its files, and says whether they have changed. New connections get the change within
  // a second. After an error, what was in use stays.
  virtual absl::StatusOr<bool> ReloadCertificate() = 0;
  virtual absl::StatusOr<bool> ReloadClientCa() = 0;

  // Those that count as of the last ReloadClientCa. They are the ones in use, less any that a file
  // lacks once it has been refused for longer than its Grace.
  virtual const std::vector<Certificate>& client_authorities() const = 0;

  // When the first certificate of the chain in use expires.
  virtual absl::Time expiry() const = 0;
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_TLS_H_
