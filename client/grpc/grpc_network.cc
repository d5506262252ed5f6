#include "client/grpc/grpc_network.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/grpc/link.h"
#include "core/limit_checks.h"
#include "proto/address.h"
#include "proto/codec.h"
#include "proto/convert.h"
#include "proto/framing.h"
#include "reticle/v1/reticle.grpc.pb.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::client {
namespace {

absl::StatusOr<std::string> ReadSetting(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  return text;
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  RETICLE_ASSIGN_OR_RETURN(std::string text, ReadSetting(path));
  if (absl::StrContains(text, "-----BEGIN ")) return text;
  return absl::InvalidArgumentError(absl::StrCat(path, " is not a PEM file"));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const ClientOptions& options) {
  if (options.certificate.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key go together");
  }
  if (options.ca.empty() && options.key.empty()) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  if (!options.ca.empty() && options.ca != "system") {
    RETICLE_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(options.ca));
  }
  if (!options.key.empty()) {
    RETICLE_ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(options.certificate));
    RETICLE_ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(options.key));
  }
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments ChannelArguments(const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  for (auto [name, value] : TransportArguments(options.keepalive, options.keepalive / 3 * 2)) {
    // gRPC makes this one the socket's TCP_USER_TIMEOUT too, which is what ends a stuck write. A
    // node that holds a stream back does so by HTTP/2's window and still empties the socket. Its
    // answer to a ping may queue behind data, though, so that keeps the longer time.
    if (absl::string_view(name) == GRPC_ARG_KEEPALIVE_TIMEOUT_MS) {
      value = static_cast<int>(std::min<int64_t>(value, options.timeout.count()));
    }
    arguments.SetInt(name, value);
  }
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Ignores the http_proxy variables: a pool is reached directly, not through a site's web proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC's own retries know nothing of sessions, and would hold on to every message.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return arguments;
}

}  // namespace

absl::StatusOr<std::string> GrpcNetwork::Authorization() const {
  std::string text = options().token;
  if (text.empty() && !options().token_file.empty()) {
    RETICLE_ASSIGN_OR_RETURN(text, ReadSetting(options().token_file));
  }
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, kByteOrderMark));
  if (token.empty()) return std::string();
  if (!std::ranges::all_of(token, [](char c) { return absl::ascii_isgraph(c); })) {
    return absl::InvalidArgumentError("a token is one word of visible ASCII");
  }
  return absl::StrCat("Bearer ", token);
}

absl::StatusOr<std::vector<Endpoint>> GrpcNetwork::Endpoints() const {
  absl::Status failure =
      absl::InvalidArgumentError("there is no target; give one, or set RETICLE_TARGET");
  std::vector<Endpoint> endpoints;
  for (const absl::string_view text :
       absl::StrSplit(options().target, ',', absl::SkipWhitespace())) {
    RETICLE_ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
    const absl::StatusOr<std::vector<Address>> found = Resolve(address);
    if (!found.ok()) {
      failure = found.status();  // The other names in the list may still resolve.
      continue;
    }
    for (const Address& numeric : *found) {
      endpoints.push_back({ToString(numeric), address.is_unix ? "localhost" : ToString(address)});
    }
  }
  if (endpoints.empty()) return failure;
  return endpoints;
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> GrpcNetwork::NewChannel(
    const Endpoint& endpoint) const {
  RETICLE_ASSIGN_OR_RETURN(const auto credentials, Credentials(options()));
  grpc::ChannelArguments arguments = ChannelArguments(options());
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, endpoint.authority);
  const char* scheme = absl::StartsWith(endpoint.address, "unix:") ? ""
                       : absl::StartsWith(endpoint.address, "[")   ? "ipv6:"
                                                                   : "ipv4:";
  return grpc::CreateCustomChannel(scheme + EscapeForGrpc(endpoint.address), credentials,
                                   arguments);
}

absl::StatusOr<std::unique_ptr<Transport>> GrpcNetwork::Connect(const Endpoint& endpoint,
                                                                SessionStatus& status) const {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, Authorization());
  RETICLE_ASSIGN_OR_RETURN(auto channel, NewChannel(endpoint));
  return std::make_unique<Link>(std::move(channel), authorization, options().timeout, status);
}

absl::Status GrpcNetwork::CheckFitsMessage(const Frame& frame, const Limits& limits) const {
  if (MostWorkBytes(frame) + kEnvelopeBytes <= limits.message_bytes) return absl::OkStatus();
  return CheckLimit(frame.layers.count() > 0 ? "bytes of samples and layers in a message"
                                             : "bytes of samples in a message",
                    EncodedWorkBytes(frame) + kEnvelopeBytes, limits.message_bytes,
                    "--max-message-bytes");
}

absl::StatusOr<ServerInfo> GrpcNetwork::GetServerInfo(const Endpoint& endpoint) const {
  RETICLE_ASSIGN_OR_RETURN(const std::string authorization, Authorization());
  RETICLE_ASSIGN_OR_RETURN(const auto channel, NewChannel(endpoint));
  grpc::ClientContext context;
  if (!authorization.empty()) context.AddMetadata("authorization", authorization);
  context.set_deadline(gpr_time_from_millis(options().timeout.count(), GPR_TIMESPAN));
  v1::GetServerInfoResponse response;
  RETICLE_RETURN_IF_ERROR(
      FromGrpc(v1::ReticleService::NewStub(channel)->GetServerInfo(&context, {}, &response)));
  return FromProto(response);
}

}  // namespace reticle::client
