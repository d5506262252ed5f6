#include "server/credential_watch.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "absl/time/clock.h"

namespace reticle::server {
namespace {

struct FileWords {
  const char* label;
  const char* reloaded;
  const char* refused;
};

FileWords WordsFor(CredentialFile file) {
  switch (file) {
    case CredentialFile::kCertificate:
      return {"certificate", "the certificate has been reloaded", "the old certificate stays"};
    case CredentialFile::kClientCa:
      return {"client_ca", "the client CA has been reloaded",
              "nothing is added to the old client CA"};
    case CredentialFile::kTokens:
      break;
  }
  return {"tokens", "the tokens have been reloaded", "no token is added"};
}

}  // namespace

void CredentialWatch::Poll() {
  for (const auto& [file, changed] : server_.ReloadCredentials()) {
    const FileWords words = WordsFor(file);
    metrics_.SetFileRefused(words.label, !changed.ok());
    const bool is_news = std::exchange(last_status_[file], changed.status()) != changed.status();
    if (changed.ok() && (*changed || is_news)) spdlog::info("{}", words.reloaded);
    if (!changed.ok() && is_news) {
      spdlog::error("{}: {}", words.refused, std::string(changed.status().message()));
    }
  }

  const std::optional<absl::Time> expiry = server_.certificate_expiry();
  if (!expiry) return;
  metrics_.SetCertificateExpiry(*expiry);
  const bool expired = absl::Now() > *expiry;
  if (*expiry != last_expiry_ || expired != had_expired_) {
    spdlog::log(expired ? spdlog::level::err : spdlog::level::info, "the certificate {} at {}",
                expired ? "expired" : "expires",
                absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", *expiry, absl::UTCTimeZone()));
  }
  last_expiry_ = *expiry;
  had_expired_ = expired;
}

}  // namespace reticle::server
