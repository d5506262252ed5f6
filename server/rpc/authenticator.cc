#include "server/rpc/authenticator.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "util/text.h"

namespace reticle::rpc {
namespace {

constexpr size_t kMinTokenLength = 16;
constexpr size_t kMostIntermediates = 256;
constexpr absl::string_view kScheme = "Bearer ";

std::array<uint8_t, 32> Hash(absl::string_view token) {
  std::array<uint8_t, 32> hash{};
  SHA256(reinterpret_cast<const uint8_t*>(token.data()), token.size(), hash.data());
  return hash;
}

bool IsVisibleAscii(absl::string_view word) {
  return std::ranges::all_of(word, [](char c) { return absl::ascii_isgraph(c); });
}

}  // namespace

absl::Status Authenticator::Parse(absl::string_view text, std::vector<Token>& tokens) {
  absl::Status status;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0].front() == '#') continue;
    const auto bad = [&](const auto&... cause) {
      status.Update(absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", cause...)));
    };
    if (words.size() != 2 || !IsVisibleAscii(words[0]) || !IsVisibleAscii(words[1])) {
      bad("expected a tenant, a space and a token, both in visible ASCII");
    } else if (words[1].size() < kMinTokenLength) {
      bad("a token has at least ", kMinTokenLength, " characters");
    } else {
      const auto hash = Hash(words[1]);
      if (std::ranges::count(tokens, hash, &Token::hash) > 0) {
        bad("an earlier line has the same token");
      }
      tokens.push_back({hash, std::string(words[0])});
    }
  }
  if (tokens.empty()) status.Update(absl::InvalidArgumentError("it has no tokens"));
  return status;
}

absl::StatusOr<bool> Authenticator::Reload() {
  if (token_file_.empty()) return false;
  const absl::StatusOr<std::string> file = ReadFile(token_file_);
  const absl::string_view text = file.ok() ? absl::StripPrefix(*file, kByteOrderMark) : "";
  std::vector<Token> listed;
  const absl::Status parsed = Parse(text, listed);
  const bool is_blank = absl::StripAsciiWhitespace(text).empty();
  if (!is_blank) grace_.Reset();
  if (parsed.ok()) return SetTokens(accepted_ = std::move(listed));

  std::string message = file.ok() ? absl::StrCat(token_file_.string(), ": ", parsed.message())
                                  : std::string(file.status().message());
  if (!is_blank || grace_.IsOver()) {
    std::vector<Token> left = accepted_;
    if (std::erase_if(left,
                      [&](const Token& old) { return std::ranges::count(listed, old) == 0; })) {
      message += "; the tokens that it lacks are revoked";
    }
    SetTokens(std::move(left));
  }
  return absl::Status(file.ok() ? parsed.code() : file.status().code(), message);
}

bool Authenticator::SetTokens(std::vector<Token> tokens) {
  const MutexLock lock(mutex_);
  if (tokens == tokens_) return false;
  tokens_ = std::move(tokens);
  ++version_;
  return true;
}

void Authenticator::SetAuthorities(const std::vector<Certificate>& authorities) {
  const MutexLock lock(mutex_);
  if (authorities == authorities_) return;
  authorities_ = authorities;
  ++version_;
}

// A connection may outlast its certificate, or the certificate's authority, so each call is
// checked.
absl::StatusOr<Admission> Authenticator::AdmitCertificate(const Credentials& credentials) const {
  std::vector<Certificate> shown = WholeCertificates(credentials.certificates);
  if (shown.empty()) return absl::UnauthenticatedError("the client certificate cannot be read");
  std::vector<Certificate> authorities;
  {
    const MutexLock lock(mutex_);
    authorities = authorities_;
    shown.insert(shown.end(), intermediates_.begin(), intermediates_.end());
  }
  const auto chain = VerifyClient(shown.front(), shown, authorities);
  if (!chain.ok()) {
    return absl::UnauthenticatedError(absl::StrCat(
        "this node no longer accepts the client certificate: ", chain.status().message()));
  }
  const MutexLock lock(mutex_);
  for (size_t i = 1; i + 1 < chain->size(); ++i) {
    if (IsAmong((*chain)[i], intermediates_)) continue;
    if (intermediates_.size() == kMostIntermediates) intermediates_.erase(intermediates_.begin());
    intermediates_.push_back((*chain)[i]);
  }
  return Admission{credentials.certificate_name, Expiry(*chain)};
}

absl::StatusOr<Admission> Authenticator::Admit(const Credentials& credentials) const {
  const bool accept_tokens = !token_file_.empty();
  if (accept_tokens && credentials.authorization) {
    const absl::string_view value = *credentials.authorization;
    if (!absl::StartsWithIgnoreCase(value, kScheme)) {
      return absl::UnauthenticatedError("the authorization must be \"Bearer TOKEN\"");
    }
    const auto hash = Hash(absl::StripAsciiWhitespace(value.substr(kScheme.size())));
    const MutexLock lock(mutex_);
    const Token* match = nullptr;
    for (const Token& token : tokens_) {
      if (CRYPTO_memcmp(token.hash.data(), hash.data(), hash.size()) == 0) match = &token;
    }
    if (match == nullptr) return absl::UnauthenticatedError("this node does not know the token");
    return Admission{match->tenant};
  }
  if (accept_certificates_ && !credentials.certificate_name.empty()) {
    return AdmitCertificate(credentials);
  }
  if (!accept_tokens && !accept_certificates_) return Admission{};
  return absl::UnauthenticatedError(absl::StrCat(
      "this node wants ", accept_tokens ? "a token (RETICLE_TOKEN)" : "",
      accept_tokens && accept_certificates_ ? " or " : "",
      accept_certificates_ ? "a client certificate with a common name (RETICLE_CERT)" : ""));
}

}  // namespace reticle::rpc
