#include "client/remote/grpc_network.h"

#include <arpa/inet.h>

#include <algorithm>
#include <future>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/remote/credentials.h"
#include "client/remote/failures.h"
#include "client/remote/grpc_link.h"
#include "client/remote/local_link.h"
#include "client/remote/waiting.h"
#include "core/model/limit_checks.h"
#include "proto/codec.h"
#include "proto/convert.h"
#include "util/fork_guard.h"
#include "util/in_background.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::client {
namespace {

constexpr int64_t kMostServerInfoBytes = 64 << 20;

// A target's members, as they are written.
struct Target {
  std::vector<std::pair<std::string, Address>> nodes;
  bool has_local = false;
};

absl::StatusOr<Target> ParseTarget(const std::string& written, bool has_engine) {
  Target target;
  for (const absl::string_view text : absl::StrSplit(written, ',', absl::SkipWhitespace())) {
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "local:")) {
      target.has_local = true;
      continue;
    }
    RETICLE_ASSIGN_OR_RETURN(Address address, ParseAddress(text));
    target.nodes.emplace_back(text, std::move(address));
  }
  if (target.has_local && !has_engine) {
    return absl::InvalidArgumentError(
        "the target names local:, but this client was built without the engine; link "
        "reticle::embedded, and make the client with ConnectOrEmbed");
  }
  if (target.has_local || !target.nodes.empty()) return target;
  return absl::InvalidArgumentError("there is no target; give one, or set RETICLE_TARGET");
}

bool NeedsNoLookup(const Address& address) {
  in_addr number{};
  return address.is_unix || absl::StrContains(address.host, ':') ||
         inet_pton(AF_INET, address.host.c_str(), &number) == 1;
}

// The caller's functions run only on its own thread.
ClientOptions WithoutCallbacks(ClientOptions options) {
  options.on_retry = nullptr;
  options.on_wait = nullptr;
  return options;
}

// The endpoints of a target, and a report for each of its names that did not resolve.
struct Lookup {
  std::vector<Endpoint> endpoints;
  std::vector<Client::Report> failures;
};

// getaddrinfo cannot be interrupted, so with an on_wait a name is looked up on another thread.
absl::StatusOr<std::vector<Address>> ResolveInterruptibly(const Address& address,
                                                          const OnWait& on_wait) {
  if (!on_wait || NeedsNoLookup(address)) return Resolve(address);
  return AwaitResult(InBackground([address] { return Resolve(address); }),
                     absl::StrCat("the lookup of ", address.host), on_wait);
}

// The lookup fails if the options are wrong for any endpoint, so that the outcome does not depend
// on which is tried first.
absl::StatusOr<Lookup> LookUp(const ClientOptions& options, bool has_engine) {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, ReadAuthorization(options));
  RETICLE_ASSIGN_OR_RETURN(const Target target, ParseTarget(options.target, has_engine));
  Lookup lookup;
  for (const auto& [text, address] : target.nodes) {
    const absl::StatusOr<std::vector<Address>> found =
        ResolveInterruptibly(address, options.on_wait);
    if (!found.ok()) lookup.failures.push_back({text, found.status()});
    for (const Address& numeric : found.value_or(std::vector<Address>())) {
      lookup.endpoints.push_back({ToString(numeric), numeric, address});
      RETICLE_RETURN_IF_ERROR(
          CheckTokenStaysSecret(options, authorization, lookup.endpoints.back()));
    }
  }
  if (target.has_local) lookup.endpoints.push_back({kEmbeddedAddress});
  if (lookup.endpoints.empty()) return lookup.failures.back().info.status();
  return lookup;
}

EndpointList EndpointsOf(const ClientOptions& options, bool has_engine) {
  RETICLE_ASSIGN_OR_RETURN(Lookup lookup, LookUp(options, has_engine));
  // Beside the local member, a name that fails is listed, so that the caller comes to hear of it.
  if (lookup.endpoints.front().is_local() && !lookup.failures.empty()) {
    const Client::Report& failure = lookup.failures.back();
    lookup.endpoints.push_back({.address = failure.address, .lookup = failure.info.status()});
  }
  return std::move(lookup.endpoints);
}

// The context is null unless the options ask for TLS.
absl::StatusOr<std::unique_ptr<Stream>> OpenStream(const ClientOptions& options, TlsContext context,
                                                   const Endpoint& endpoint, const char* method,
                                                   ReplyReader::IsHeartbeat is_heartbeat) {
  RETICLE_RETURN_IF_ERROR(endpoint.lookup);
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, ReadAuthorization(options));
  RETICLE_RETURN_IF_ERROR(CheckTokenStaysSecret(options, authorization, endpoint));
  const Address& named = endpoint.named;
  std::unique_ptr<Socket> socket;
  if (context != nullptr) {
    RETICLE_ASSIGN_OR_RETURN(socket,
                             DialWithTls(endpoint.numeric, named.is_unix ? "localhost" : named.host,
                                         std::move(context)));
  } else {
    RETICLE_ASSIGN_OR_RETURN(Descriptor descriptor, Dial(endpoint.numeric));
    socket = std::make_unique<Socket>(std::move(descriptor));
  }
  const CallHeaders headers{method, named.is_unix ? "localhost" : ToString(named), authorization};
  return std::make_unique<Stream>(std::move(socket), endpoint.address, headers, is_heartbeat,
                                  options);
}

// One call of GetServerInfo.
class InfoCall {
 public:
  InfoCall(const ClientOptions& options, absl::StatusOr<TlsContext> context,
           const Endpoint& endpoint, bool omit_sessions)
      : timeout_(WithoutOverflow(options.timeout)),
        stream_(context.ok()
                    ? OpenStream(options, *std::move(context), endpoint, kGetServerInfoMethod,
                                 [](const std::string& /*message*/) { return false; })
                    : context.status()) {
    if (!stream_.ok()) return;
    v1::GetServerInfoRequest request;
    request.set_omit_sessions(omit_sessions);
    request_ = request.SerializeAsString();
    (*stream_)->Expect(kMostServerInfoBytes);
    (*stream_)->PostOnly(request_);
  }

  bool has_reply() const { return !stream_.ok() || (*stream_)->CanReceive(1); }

  absl::StatusOr<ServerInfo> AwaitReply() const {
    RETICLE_RETURN_IF_ERROR(stream_.status());
    RETICLE_ASSIGN_OR_RETURN(const std::string message, (*stream_)->Receive(timeout_));
    v1::GetServerInfoResponse response;
    if (response.ParseFromString(message)) return FromProto(response);
    return BadReplyError("the node's reply is not a GetServerInfoResponse");
  }

 private:
  const Stream::Timeout timeout_;
  std::string request_;  // The stream sends it from here.
  const absl::StatusOr<std::unique_ptr<Stream>> stream_;
};

}  // namespace

absl::StatusOr<std::string> GrpcNetwork::Credentials() const {
  RETICLE_ASSIGN_OR_RETURN(std::string token, ReadAuthorization(options()));
  if (options().certificate.empty()) return token;
  RETICLE_ASSIGN_OR_RETURN(const std::string certificate, ReadFile(options().certificate));
  return token + certificate;
}

EndpointList GrpcNetwork::Endpoints() const { return EndpointsOf(options(), engine_ != nullptr); }

std::future<EndpointList> GrpcNetwork::EndpointsLater() const {
  const auto look_up = [copy = WithoutCallbacks(options()), has_engine = engine_ != nullptr] {
    return EndpointsOf(copy, has_engine);
  };
  const absl::StatusOr<Target> target = ParseTarget(options().target, engine_ != nullptr);
  if (target.ok() && !std::ranges::all_of(target->nodes, NeedsNoLookup,
                                          &std::pair<std::string, Address>::second)) {
    return InBackground(look_up);
  }
  std::promise<EndpointList> at_once;
  at_once.set_value(look_up());
  return at_once.get_future();
}

absl::StatusOr<bool> GrpcNetwork::HasLocal() const {
  RETICLE_ASSIGN_OR_RETURN(const Target target, ParseTarget(options().target, engine_ != nullptr));
  return target.has_local;
}

absl::StatusOr<TlsContext> GrpcNetwork::ContextFor(bool is_inquiry) const {
  if (!UsesTls(options())) return nullptr;
  const ForkGuard guard;
  if (is_inquiry) {
    const MutexLock lock(mutex_);
    if (TlsContext latest = latest_context_.lock()) return latest;
  }
  RETICLE_RETURN_IF_ERROR(CheckTlsFiles(options()));
  RETICLE_ASSIGN_OR_RETURN(TlsContext context, NewTlsContext(options()));
  const MutexLock lock(mutex_);
  latest_context_ = context;
  return context;
}

Inquiry GrpcNetwork::Ask(const Endpoint& endpoint) const {
  return [call = std::make_shared<InfoCall>(options(), ContextFor(/*is_inquiry=*/true), endpoint,
                                            /*omit_sessions=*/true)] {
    return call->has_reply() ? std::optional(call->AwaitReply()) : std::nullopt;
  };
}

absl::StatusOr<std::unique_ptr<Link>> GrpcNetwork::Connect(const Endpoint& endpoint,
                                                           SessionStatus& status) const {
  if (endpoint.is_local()) return NewLocalLink(engine_, status);
  RETICLE_ASSIGN_OR_RETURN(TlsContext context, ContextFor(/*is_inquiry=*/false));
  RETICLE_ASSIGN_OR_RETURN(auto stream, OpenStream(options(), std::move(context), endpoint,
                                                   kProcessSceneMethod, IsHeartbeat));
  return std::make_unique<GrpcLink>(std::move(stream), options().timeout, status);
}

absl::Status GrpcNetwork::CheckFitsMessage(const Frame& frame, const Limits& limits) const {
  if (MostOperationBytes(frame) + kEnvelopeBytes <= limits.message_bytes) return absl::OkStatus();
  return CheckLimit(frame.layers.count() > 0 ? "bytes of samples and layers in a message"
                                             : "bytes of samples in a message",
                    EncodedOperationBytes(frame) + kEnvelopeBytes, limits.message_bytes,
                    "--max-message-bytes");
}

absl::StatusOr<std::vector<Client::Report>> GrpcNetwork::Survey() const {
  RETICLE_RETURN_IF_ERROR(CheckTlsFiles(options()));
  RETICLE_ASSIGN_OR_RETURN(const Lookup lookup, LookUp(options(), engine_ != nullptr));
  const absl::StatusOr<TlsContext> context = ContextFor(/*is_inquiry=*/false);
  std::vector<std::future<absl::StatusOr<ServerInfo>>> replies;
  replies.reserve(lookup.endpoints.size());
  for (const Endpoint& endpoint : lookup.endpoints) {
    if (endpoint.is_local()) continue;
    replies.push_back(InBackground([copy = WithoutCallbacks(options()), context, endpoint] {
      return InfoCall(copy, context, endpoint, /*omit_sessions=*/false).AwaitReply();
    }));
  }
  std::vector<Client::Report> reports;
  for (size_t i = 0; i < replies.size(); ++i) {
    const std::string& address = lookup.endpoints[i].address;
    reports.push_back({address, AwaitResult(std::move(replies[i]), address, options().on_wait)});
  }
  if (lookup.endpoints.back().is_local()) reports.push_back({kEmbeddedAddress, engine_->Info()});
  reports.insert(reports.end(), lookup.failures.begin(), lookup.failures.end());
  return reports;
}

}  // namespace reticle::client
