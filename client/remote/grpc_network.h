// Reaches real nodes: looks up their names, reads the credentials, and opens connections.
#ifndef RETICLE_CLIENT_REMOTE_GRPC_NETWORK_H_
#define RETICLE_CLIENT_REMOTE_GRPC_NETWORK_H_

#include <memory>
#include <string>
#include <vector>

#include "client/remote/http2/tls.h"
#include "client/remote/network.h"
#include "client/session/pool.h"
#include "util/mutex.h"

namespace reticle::client {

class GrpcNetwork final : public Network {
 public:
  // The engine, which may be null, serves a target that names `local:`.
  explicit GrpcNetwork(ClientOptions options, std::shared_ptr<const LocalEngine> engine = nullptr)
      : Network(std::move(options)), engine_(std::move(engine)) {}

  EndpointList Endpoints() const override;
  std::future<EndpointList> EndpointsLater() const override;
  absl::StatusOr<bool> HasLocal() const override;
  Inquiry Ask(const Endpoint& endpoint) const override;
  void BetweenSteps() const override { engine_->BetweenSteps(); }
  absl::StatusOr<std::string> Credentials() const override;
  absl::StatusOr<std::unique_ptr<Link>> Connect(const Endpoint& endpoint,
                                                SessionStatus& status) const override;
  absl::Status CheckFitsMessage(const Frame& frame, const Limits& limits) const override;

  // Asks every address of the target at once, with no retry.
  absl::StatusOr<std::vector<Client::Report>> Survey() const;

 private:
  // Reading the public authorities takes tens of milliseconds, so an inquiry shares the context of
  // a connection that is open. A session's connection always reads the files afresh.
  absl::StatusOr<TlsContext> ContextFor(bool is_inquiry) const;

  const std::shared_ptr<const LocalEngine> engine_;
  mutable Mutex mutex_;
  mutable std::weak_ptr<ssl_ctx_st> latest_context_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_GRPC_NETWORK_H_
