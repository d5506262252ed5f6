#include "server/server.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "proto/address.h"
#include "server/rpc/flow_control.h"
#include "server/rpc/framing.h"
#include "server/rpc/service.h"
#include "server/unix_socket.h"
#include "util/mutex.h"
#include "util/periodic.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::server {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTickInterval{50};
constexpr char kServiceName[] = "reticle.v1.ReticleService";

absl::Status CheckExposure(const Options& options) {
  const bool tls = !options.tls.certificate.empty();
  if (tls == options.tls.key.empty() || (!tls && !options.tls.client_ca.empty())) {
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  }
  if (options.listen.empty()) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(const Address address, ParseAddress(options.listen));
  RETICLE_ASSIGN_OR_RETURN(const bool local, IsLocal(address));
  const bool authenticates = !options.token_file.empty() || !options.tls.client_ca.empty();
  if (local || options.insecure || (tls && authenticates)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "other hosts can reach ", options.listen,
      ": give --tls-cert and --tls-key, with --token-file or --tls-client-ca; or --insecure"));
}

// A gRPC server and where it listens.
struct Listener {
  // Starts the builder's server on `listen`, or on nothing if that is empty.
  absl::Status Start(grpc::ServerBuilder& builder,
                     const std::shared_ptr<grpc::ServerCredentials>& credentials,
                     const std::string& listen) {
    if (listen.empty()) {
      server = builder.BuildAndStart();
      return absl::OkStatus();
    }
    RETICLE_ASSIGN_OR_RETURN(Address written, ParseAddress(listen));
    Address real = written;
    Descriptor folder_lock;
    if (written.is_unix) {
      RETICLE_ASSIGN_OR_RETURN(const std::vector<Address> found, Resolve(written));
      real = found.front();
      if (real.host.size() > kMostSocketPathBytes) {
        return absl::InvalidArgumentError(
            absl::StrCat("the path of a Unix socket has at most ", kMostSocketPathBytes,
                         " bytes, and ", Quoted(real.host), " has ", real.host.size()));
      }
      socket_path = real.host;
      folder_lock = LockSocketFolder(socket_path);
      RETICLE_RETURN_IF_ERROR(CheckSocketIsFree(socket_path));
    }
    // With SO_REUSEPORT a second server on the same port would start, and silently take half the
    // connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort(EscapeForGrpc(ToString(real)), credentials, &written.port);
    server = builder.BuildAndStart();
    if (server == nullptr) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", listen, ": ",
                       written.is_unix ? "no socket can be made there"
                                       : "the port is in use, or the address is not this host's"));
    }
    address = ToString(written);
    return absl::OkStatus();
  }

  // Cancels the calls that are left after `grace`.
  void Stop(milliseconds grace) const {
    if (server == nullptr) return;
    // gRPC refuses connections a moment before it deletes its socket. A server that started in
    // between would take that socket for a stale one, and then lose its own.
    const Descriptor lock = socket_path.empty() ? Descriptor() : LockSocketFolder(socket_path);
    server->Shutdown(std::chrono::system_clock::now() + grace);
  }

  std::unique_ptr<grpc::Server> server;
  std::string address;      // Has the real port, even if port 0 was asked for.
  std::string socket_path;  // Empty for TCP.
};

class GrpcServer final : public Server {
 public:
  explicit GrpcServer(Options options)
      : options_(std::move(options)),
        authenticator_(options_.token_file, !options_.tls.client_ca.empty()) {}

  ~GrpcServer() override {
    main_.Stop(milliseconds(0));
    health_.Stop(milliseconds(0));
  }

  absl::Status Start(Backend& backend, engine::Observer& observer) {
    RETICLE_RETURN_IF_ERROR(CheckExposure(options_));
    RETICLE_RETURN_IF_ERROR(authenticator_.Reload().status());
    std::shared_ptr<grpc::ServerCredentials> credentials = grpc::InsecureServerCredentials();
    if (!options_.tls.certificate.empty()) {
      const MutexLock lock(mutex_);
      RETICLE_ASSIGN_OR_RETURN(tls_, rpc::Tls::Create(options_.tls));
      credentials = tls_->credentials();
      authenticator_.SetAuthorities(tls_->client_authorities());
    }
    RETICLE_ASSIGN_OR_RETURN(engine_,
                             engine::ServingEngine::Create(backend, options_.engine, observer));
    service_ = rpc::NewService(*engine_, authenticator_, revoker_, observer);

    grpc::ServerBuilder builder;
    Configure(builder);
    RETICLE_RETURN_IF_ERROR(main_.Start(builder, credentials, options_.listen));
    if (!options_.health_listen.empty()) {
      grpc::ServerBuilder health;
      RETICLE_RETURN_IF_ERROR(
          health_.Start(health, grpc::InsecureServerCredentials(), options_.health_listen));
    }
    for (grpc::HealthCheckServiceInterface* health : Health()) {
      health->SetServingStatus(kServiceName, true);
    }
    ticker_ = RunPeriodically(kTickInterval, [this] { engine_->Tick(); });
    return absl::OkStatus();
  }

  std::string address() const override { return main_.address; }
  std::string health_address() const override { return health_.address; }

  engine::ServingEngine& engine() override { return *engine_; }

  std::map<CredentialFile, absl::StatusOr<bool>> ReloadCredentials() override {
    using enum CredentialFile;
    std::map<CredentialFile, absl::StatusOr<bool>> changed;
    const MutexLock lock(mutex_);
    if (tls_ != nullptr) changed[kCertificate] = tls_->ReloadCertificate();
    if (!options_.tls.client_ca.empty()) {
      changed[kClientCa] = tls_->ReloadClientCa();
      authenticator_.SetAuthorities(tls_->client_authorities());
    }
    if (!options_.token_file.empty()) changed[kTokens] = authenticator_.Reload();
    revoker_.Sweep();
    return changed;
  }

  std::optional<absl::Time> certificate_expiry() const override {
    const MutexLock lock(mutex_);
    if (tls_ == nullptr) return std::nullopt;
    return tls_->expiry();
  }

  void StopBeingHealthy() override {
    for (grpc::HealthCheckServiceInterface* health : Health()) health->Shutdown();
  }

  bool Drain(milliseconds timeout) override {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    // The engine drains first, so whoever sees the health change knows that every session has been
    // told to move.
    engine_->Drain();
    StopBeingHealthy();
    const bool drained = engine_->AwaitNoSessions(deadline);
    engine_->AbandonFrames();
    // Allows a moment for the streams' final statuses to be sent. There must be a deadline, since a
    // health watcher's stream never ends by itself.
    main_.Stop(milliseconds(250));
    return drained;
  }

 private:
  void Configure(grpc::ServerBuilder& builder) {
    const milliseconds keepalive =
        options_.keepalive.count() > 0 ? options_.keepalive : milliseconds(kDefaultKeepalive);
    for (const auto& [name, value] : TransportArguments(keepalive, keepalive / 3 * 2)) {
      builder.AddChannelArgument(name, value);
    }
    // Allows clients to ping up to three times as often as their default, or as this server pings
    // them.
    builder.AddChannelArgument(
        GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
        static_cast<int>(std::min<milliseconds>(keepalive, kDefaultKeepalive).count() / 3));
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    rpc::ConfigureFlowControl(builder, options_.engine.limits, engine_->stats().host_memory.budget);
    builder.RegisterService(service_.get());
  }

  // The list is empty unless main() has enabled gRPC's health service.
  std::vector<grpc::HealthCheckServiceInterface*> Health() const {
    std::vector<grpc::HealthCheckServiceInterface*> services;
    for (grpc::Server* server : {main_.server.get(), health_.server.get()}) {
      if (server != nullptr) services.push_back(server->GetHealthCheckService());
    }
    std::erase(services, nullptr);
    return services;
  }

  const Options options_;
  mutable Mutex mutex_;
  std::unique_ptr<rpc::Tls> tls_ ABSL_GUARDED_BY(mutex_);
  rpc::Authenticator authenticator_;
  rpc::Revoker revoker_{authenticator_};
  std::unique_ptr<engine::ServingEngine> engine_;
  std::unique_ptr<grpc::Service> service_;
  Listener main_;
  Listener health_;
  std::jthread ticker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Backend& backend, Options options,
                                                      engine::Observer& observer) {
  auto server = std::make_unique<GrpcServer>(std::move(options));
  RETICLE_RETURN_IF_ERROR(server->Start(backend, observer));
  return server;
}

}  // namespace reticle::server
