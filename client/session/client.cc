// The public classes, which only pass the work on.

#include "reticle/client.h"

#include <cstdlib>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "client/session/server_flags.h"
#include "client/session/session_state.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

void FillIn(std::string& value, const char* variable) {
  const char* set = std::getenv(variable);
  if (value.empty() && set != nullptr) value = set;
}

// A session that runs in this process has no server, so its errors name no server's flag.
template <typename Result>
Result ForCaller(const client::SessionState& state, Result result) {
  if (result.ok() || state.status().address != kEmbeddedAddress) return result;
  if constexpr (std::is_same_v<Result, absl::Status>) {
    return WithoutServerFlags(result);
  } else {
    return WithoutServerFlags(result.status());
  }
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
  const char* variable = std::getenv("RETICLE_INSECURE");
  if (bool said = false; variable != nullptr && absl::SimpleAtob(variable, &said) && said) {
    options.insecure = true;
  }
  return options;
}

absl::StatusOr<Session> Client::Open(const SessionOptions& options) const {
  auto state = std::make_unique<client::SessionState>(*pool_, options);
  RETICLE_RETURN_IF_ERROR(ForCaller(*state, state->Open()));
  return Session(std::move(state));
}

absl::StatusOr<std::vector<Client::Report>> Client::Survey() const { return pool_->Survey(); }

Session::Session(std::unique_ptr<client::SessionState> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

absl::StatusOr<SetId> Session::Attach(const ReticleSet& set) {
  return ForCaller(*state_, state_->Attach(set, std::nullopt));
}

absl::StatusOr<SetId> Session::Attach(const ReticleSet& pattern, const Recipe& recipe) {
  return ForCaller(*state_, state_->Attach(pattern, recipe));
}

absl::Status Session::Release(SetId set) { return ForCaller(*state_, state_->Release(set)); }

absl::StatusOr<std::vector<double>> Session::Process(const Scene& scene, const Samples& samples) {
  return ForCaller(*state_, state_->Process(scene, samples));
}

absl::StatusOr<std::vector<double>> Session::ProcessStack(const Stack& frames,
                                                          const Samples& samples) {
  return ForCaller(*state_, state_->ProcessStack(frames, samples));
}

absl::Status Session::ProcessStack(const Stack& frames, const Samples& samples,
                                   const TakeRows& take) {
  return ForCaller(*state_, state_->ProcessStack(frames, samples, take));
}

absl::Status Session::ProcessOnGpu(const Scene& scene, const Samples& samples,
                                   std::span<double> radiances) {
  return ForCaller(*state_, state_->ProcessOnGpu(scene, samples, radiances));
}

absl::Status Session::ProcessStackOnGpu(const Stack& frames, const Samples& samples,
                                        std::span<double> radiances,
                                        const std::function<absl::Status(int64_t)>& progress) {
  return ForCaller(*state_, state_->ProcessStackOnGpu(frames, samples, radiances, progress));
}

absl::StatusOr<std::vector<double>> Session::Adjoint(std::span<const double> weights,
                                                     const Samples& samples) {
  return ForCaller(*state_, state_->Adjoint(weights, samples));
}

absl::Status Session::Adjoint(std::span<const double> weights, const Samples& samples,
                              std::span<double> images) {
  return ForCaller(*state_, state_->Adjoint(weights, samples, images));
}

absl::Status Session::AdjointOnGpu(const GpuImages& weights, const Samples& samples,
                                   std::span<double> images) {
  return ForCaller(*state_, state_->AdjointOnGpu(weights, samples, images));
}

absl::StatusOr<std::vector<double>> Session::Compose(const Scene& scene) {
  return ForCaller(*state_, state_->Compose(scene));
}

absl::Status Session::Submit(const Scene& scene, const Samples& samples) {
  return ForCaller(*state_, state_->Submit(scene, samples));
}

absl::StatusOr<std::vector<double>> Session::Collect() {
  return ForCaller(*state_, state_->Collect());
}
bool Session::CanCollect() { return state_->CanCollect(); }
void Session::Withdraw(int64_t frames) { state_->Withdraw(frames); }
const SessionOptions& Session::options() const { return state_->options(); }
int64_t Session::uncollected() const { return state_->uncollected(); }
const SessionStatus& Session::status() const { return state_->status(); }

}  // namespace reticle
