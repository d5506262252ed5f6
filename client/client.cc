// The public classes, which hide gRPC and pass the work on.

#include "reticle/client.h"

#include <grpcpp/channel.h>

#include <cstdlib>

#include "client/session_state.h"
#include "proto/convert.h"
#include "proto/framing.h"
#include "reticle/v1/reticle.grpc.pb.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

void FillIn(std::string& value, const char* variable) {
  const char* set = std::getenv(variable);
  if (value.empty() && set != nullptr) value = set;
}

absl::StatusOr<ServerInfo> Ask(const client::Pool& pool, const client::Endpoint& endpoint) {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, pool.Authorization());
  RETICLE_ASSIGN_OR_RETURN(const auto channel, pool.Connect(endpoint));
  grpc::ClientContext context;
  if (!authorization.empty()) context.AddMetadata("authorization", authorization);
  context.set_deadline(gpr_time_from_millis(pool.options().timeout.count(), GPR_TIMESPAN));
  v1::GetServerInfoResponse response;
  RETICLE_RETURN_IF_ERROR(
      FromGrpc(v1::ReticleService::NewStub(channel)->GetServerInfo(&context, {}, &response)));
  return FromProto(response);
}

}  // namespace

ClientOptions ClientOptions::WithEnvironment() const {
  ClientOptions options = *this;
  FillIn(options.target, "RETICLE_TARGET");
  if (token.empty() && token_file.empty()) {
    FillIn(options.token, "RETICLE_TOKEN");
    FillIn(options.token_file, "RETICLE_TOKEN_FILE");
  }
  FillIn(options.ca, "RETICLE_CA");
  FillIn(options.certificate, "RETICLE_CERT");
  FillIn(options.key, "RETICLE_KEY");
  return options;
}

Client::Client(const ClientOptions& options)
    : pool_(std::make_shared<client::Pool>(options.WithEnvironment())) {}

absl::StatusOr<Session> Client::Open(const SessionOptions& options) const {
  auto state = std::make_unique<client::SessionState>(pool_, options);
  RETICLE_RETURN_IF_ERROR(state->Open());
  return Session(std::move(state));
}

absl::StatusOr<std::vector<Client::Report>> Client::Survey() const {
  RETICLE_ASSIGN_OR_RETURN(const std::vector<client::Endpoint> endpoints, pool_->Endpoints());
  std::vector<Report> reports;
  for (const client::Endpoint& endpoint : endpoints) {
    reports.push_back({endpoint.address, Ask(*pool_, endpoint)});
  }
  return reports;
}

Session::Session(std::unique_ptr<client::SessionState> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

absl::StatusOr<SetId> Session::Attach(const ReticleSet& set) { return state_->Attach({set}); }

absl::StatusOr<SetId> Session::Attach(const ReticleSet& pattern, const Recipe& recipe) {
  client::SetSource source{pattern, recipe};
  if (recipe.shape == Shape{}) source.recipe->shape = pattern.shape();
  return state_->Attach(source);
}

absl::Status Session::Release(SetId set) { return state_->Release(set); }

absl::StatusOr<std::vector<double>> Session::Process(const Scene& scene, const Samples& samples) {
  return state_->Process(scene, samples);
}

absl::Status Session::Submit(const Scene& scene, const Samples& samples) {
  return state_->Submit(scene, samples);
}

absl::StatusOr<std::vector<double>> Session::Collect() { return state_->Collect(); }
int64_t Session::uncollected() const { return state_->uncollected(); }
const SessionStatus& Session::status() const { return state_->status(); }

}  // namespace reticle
