#include "server/credential_watch.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "absl/time/clock.h"

namespace reticle::server {
namespace {

struct FileMessages {
  const char* label;
  const char* reloaded;
  const char* refused;
};

FileMessages MessagesFor(CredentialFile file) {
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
    const FileMessages messages = MessagesFor(file);
    metrics_.SetFileRefused(messages.label, !changed.ok());
    const bool new_status = std::exchange(last_status_[file], changed.status()) != changed.status();
    if (changed.ok() && (*changed || new_status)) spdlog::info("{}", messages.reloaded);
    if (!changed.ok() && new_status) {
      spdlog::error("{}: {}", messages.refused, std::string(changed.status().message()));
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
