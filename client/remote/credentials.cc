#include "client/remote/credentials.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/remote/http2/tls.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::client {
namespace {

absl::StatusOr<std::string> ReadSetting(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  return text;
}

absl::Status CheckPem(const std::string& path) {
  if (path.empty()) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(const std::string text, ReadSetting(path));
  if (absl::StrContains(text, "-----BEGIN ")) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(path, " is not a PEM file"));
}

}  // namespace

absl::StatusOr<std::string> ReadAuthorization(const ClientOptions& options) {
  std::string text = options.token;
  if (text.empty() && !options.token_file.empty()) {
    RETICLE_ASSIGN_OR_RETURN(text, ReadSetting(options.token_file));
  }
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, kByteOrderMark));
  if (token.empty()) return std::string();
  if (!std::ranges::all_of(token, [](char c) { return absl::ascii_isgraph(c); })) {
    return absl::InvalidArgumentError("a token is one word of visible ASCII");
  }
  return absl::StrCat("Bearer ", token);
}

absl::Status CheckTokenStaysSecret(const ClientOptions& options, const std::string& authorization,
                                   const Endpoint& endpoint) {
  if (authorization.empty() || UsesTls(options) || options.insecure ||
      IsLoopback(endpoint.numeric)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the token would travel in clear to ", endpoint.address,
      ". Turn TLS on with `ca` (--ca, RETICLE_CA); or, on a network that you trust, say `insecure` "
      "(--insecure, RETICLE_INSECURE=1)"));
}

absl::Status CheckTlsFiles(const ClientOptions& options) {
  if (options.certificate.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key go together");
  }
  if (options.ca != kSystemAuthorities) RETICLE_RETURN_IF_ERROR(CheckPem(options.ca));
  RETICLE_RETURN_IF_ERROR(CheckPem(options.certificate));
  return CheckPem(options.key);
}

}  // namespace reticle::client
