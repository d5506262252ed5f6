#include "client/remote/grpc_network.h"

#include <arpa/inet.h>

#include <future>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/remote/credentials.h"
#include "client/remote/failures.h"
#include "client/remote/grpc_link.h"
#include "client/remote/http2/tls.h"
#include "client/remote/waiting.h"
#include "core/model/limit_checks.h"
#include "proto/codec.h"
#include "proto/convert.h"
#include "util/in_background.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::client {
namespace {

constexpr int64_t kMostServerInfoBytes = 64 << 20;

// The endpoints of a target, and a report for each of its names that did not resolve.
struct Lookup {
  std::vector<Endpoint> endpoints;
  std::vector<Client::Report> failures;
};

// getaddrinfo cannot be interrupted, so with an on_wait a name is looked up on another thread.
absl::StatusOr<std::vector<Address>> ResolveInterruptibly(const Address& address,
                                                          const OnWait& on_wait) {
  in_addr number{};
  if (!on_wait || address.is_unix || absl::StrContains(address.host, ':') ||
      inet_pton(AF_INET, address.host.c_str(), &number) == 1) {
    return Resolve(address);
  }
  return AwaitResult(InBackground([address] { return Resolve(address); }),
                     absl::StrCat("the lookup of ", address.host), on_wait);
}

// The lookup fails if the options are wrong for any endpoint, so that the outcome does not depend
// on which is tried first.
absl::StatusOr<Lookup> LookUp(const ClientOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, ReadAuthorization(options));
  Lookup lookup;
  for (const absl::string_view text : absl::StrSplit(options.target, ',', absl::SkipWhitespace())) {
    RETICLE_ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
    const absl::StatusOr<std::vector<Address>> found =
        ResolveInterruptibly(address, options.on_wait);
    if (!found.ok()) lookup.failures.push_back({std::string(text), found.status()});
    for (const Address& numeric : found.value_or(std::vector<Address>())) {
      lookup.endpoints.push_back({ToString(numeric), numeric, address});
      RETICLE_RETURN_IF_ERROR(
          CheckTokenStaysSecret(options, authorization, lookup.endpoints.back()));
    }
  }
  if (!lookup.endpoints.empty()) return lookup;
  if (!lookup.failures.empty()) return lookup.failures.back().info.status();
  return absl::InvalidArgumentError("there is no target; give one, or set RETICLE_TARGET");
}

absl::StatusOr<std::unique_ptr<Stream>> OpenStream(const ClientOptions& options,
                                                   const Endpoint& endpoint, const char* method,
                                                   ReplyReader::IsHeartbeat is_heartbeat) {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, ReadAuthorization(options));
  RETICLE_RETURN_IF_ERROR(CheckTokenStaysSecret(options, authorization, endpoint));
  const Address& named = endpoint.named;
  std::unique_ptr<Socket> socket;
  if (UsesTls(options)) {
    RETICLE_RETURN_IF_ERROR(CheckTlsFiles(options));
    RETICLE_ASSIGN_OR_RETURN(
        socket, DialWithTls(endpoint.numeric, named.is_unix ? "localhost" : named.host, options));
  } else {
    RETICLE_ASSIGN_OR_RETURN(Descriptor descriptor, Dial(endpoint.numeric));
    socket = std::make_unique<Socket>(std::move(descriptor));
  }
  const CallHeaders headers{method, named.is_unix ? "localhost" : ToString(named), authorization};
  return std::make_unique<Stream>(std::move(socket), endpoint.address, headers, is_heartbeat,
                                  options);
}

absl::StatusOr<ServerInfo> GetServerInfo(const ClientOptions& options, const Endpoint& endpoint) {
  RETICLE_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream,
                           OpenStream(options, endpoint, kGetServerInfoMethod,
                                      [](const std::string& /*message*/) { return false; }));
  const Stream::Timeout timeout = WithoutOverflow(options.timeout);
  stream->Expect(kMostServerInfoBytes);
  stream->Send("", {}, timeout);
  stream->HalfClose();
  RETICLE_ASSIGN_OR_RETURN(const std::string message, stream->Receive(timeout));
  v1::GetServerInfoResponse response;
  if (response.ParseFromString(message)) return FromProto(response);
  return BadReplyError("the node's reply is not a GetServerInfoResponse");
}

}  // namespace

absl::StatusOr<std::string> GrpcNetwork::Credentials() const {
  RETICLE_ASSIGN_OR_RETURN(std::string token, ReadAuthorization(options()));
  if (options().certificate.empty()) return token;
  RETICLE_ASSIGN_OR_RETURN(const std::string certificate, ReadFile(options().certificate));
  return token + certificate;
}

absl::StatusOr<std::vector<Endpoint>> GrpcNetwork::Endpoints() const {
  RETICLE_ASSIGN_OR_RETURN(Lookup lookup, LookUp(options()));
  return std::move(lookup.endpoints);
}

absl::StatusOr<std::unique_ptr<Link>> GrpcNetwork::Connect(const Endpoint& endpoint,
                                                           SessionStatus& status) const {
  RETICLE_ASSIGN_OR_RETURN(auto stream,
                           OpenStream(options(), endpoint, kProcessSceneMethod, IsHeartbeat));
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
  RETICLE_ASSIGN_OR_RETURN(const Lookup lookup, LookUp(options()));
  ClientOptions for_threads = options();  // The caller's functions run only on its own thread.
  for_threads.on_retry = nullptr;
  for_threads.on_wait = nullptr;
  std::vector<std::future<absl::StatusOr<ServerInfo>>> replies;
  replies.reserve(lookup.endpoints.size());
  for (const Endpoint& endpoint : lookup.endpoints) {
    replies.push_back(
        InBackground([for_threads, endpoint] { return GetServerInfo(for_threads, endpoint); }));
  }
  std::vector<Client::Report> reports;
  for (size_t i = 0; i < replies.size(); ++i) {
    const std::string& address = lookup.endpoints[i].address;
    reports.push_back({address, AwaitResult(std::move(replies[i]), address, options().on_wait)});
  }
  reports.insert(reports.end(), lookup.failures.begin(), lookup.failures.end());
  return reports;
}

}  // namespace reticle::client
