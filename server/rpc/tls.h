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
  // Fails if a file is unusable. An expired certificate is accepted, since there is no other to
  // use.
  static absl::StatusOr<std::unique_ptr<Tls>> Create(const TlsFiles& files);

  virtual ~Tls() = default;

  // This object must outlive the gRPC server that is given the credentials.
  virtual std::shared_ptr<grpc::ServerCredentials> credentials() const = 0;

  // Each reads its files, and says whether they have changed. New connections get the change within
  // a second. After an error, the old contents stay in use.
  virtual absl::StatusOr<bool> ReloadCertificate() = 0;
  virtual absl::StatusOr<bool> ReloadClientCa() = 0;

  // Returns the authorities that are trusted as of the last ReloadClientCa. Once the file has been
  // refused for longer than a GracePeriod, those that it lacks are left out.
  virtual const std::vector<Certificate>& client_authorities() const = 0;

  // Returns the earliest expiry of the certificates in the chain in use.
  virtual absl::Time expiry() const = 0;
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_TLS_H_
