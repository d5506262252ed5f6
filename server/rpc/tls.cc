#include "server/rpc/tls.h"

#include <fcntl.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/rpc/grace_period.h"
#include "util/descriptor.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::rpc {
namespace {

constexpr unsigned kReloadSeconds = 1;

// A file in this process's memory, for gRPC to watch in place of the operator's. gRPC uses whatever
// it finds in a watched file, and aborts on some of that. Its other ways to renew a certificate do
// not serve: 1.51 has no provider in memory, and the C core's fetcher callback frees the old
// certificate while another thread may be starting a handshake with it.
class MemoryFile {
 public:
  // The change is atomic: a reader gets all of the old text or all of the new.
  absl::Status Replace(absl::string_view text) {
    Descriptor next(memfd_create("reticled-tls", MFD_CLOEXEC));
    // gRPC reads the key and the chain one after the other, and starts again if the time of the
    // last change, in seconds, has moved meanwhile. So each text gets a second of its own.
    const timespec version{.tv_sec = ++versions_};
    const timespec times[] = {version, version};
    if (!next.valid() || write(next.get(), text.data(), text.size()) != std::ssize(text) ||
        futimens(next.get(), times) != 0 ||
        (file_.valid() && dup3(next.get(), file_.get(), O_CLOEXEC) < 0)) {
      return absl::UnavailableError(
          absl::ErrnoToStatus(errno, "cannot keep the TLS files in memory").message());
    }
    if (!file_.valid()) file_ = std::move(next);
    if (access(path().c_str(), R_OK) != 0) return absl::UnavailableError("TLS needs /proc mounted");
    return absl::OkStatus();
  }

  // The path is empty before the first Replace, and never changes after it.
  std::string path() const {
    return file_.valid() ? absl::StrCat("/proc/self/fd/", file_.get()) : "";
  }

 private:
  Descriptor file_;
  time_t versions_ = 0;
};

// The Identity or Authorities in use, and the file from which gRPC reads them.
template <typename Contents>
struct InUse {
  absl::StatusOr<bool> Renew(absl::StatusOr<Contents> next) {
    RETICLE_RETURN_IF_ERROR(next.status());
    if (next->pem == contents.pem) return false;
    if (!contents.pem.empty()) RETICLE_RETURN_IF_ERROR(CheckRenewal(contents, *next, absl::Now()));
    RETICLE_RETURN_IF_ERROR(file.Replace(next->pem));
    contents = *std::move(next);
    return true;
  }

  Contents contents;
  MemoryFile file;
};

class CheckedTls final : public Tls {
 public:
  explicit CheckedTls(TlsFiles files) : files_(std::move(files)) {}

  std::shared_ptr<grpc::ServerCredentials> credentials() const override {
    namespace tls = grpc::experimental;
// These calls are deprecated, but their replacements are missing from the gRPC that Debian ships.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
        identity_.file.path(), identity_.file.path(), authorities_.file.path(), kReloadSeconds));
    options.watch_identity_key_cert_pairs();
    if (!files_.client_ca.empty()) {
      options.watch_root_certs();
      options.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
    }
#pragma GCC diagnostic pop
    return tls::TlsServerCredentials(options);
  }

  absl::StatusOr<bool> ReloadCertificate() override {
    absl::StatusOr<Identity> next = ReadIdentity(files_.certificate, files_.key);
    // Kubernetes swaps both files at once, but it may do so between the reads of the two.
    if (!next.ok()) next = ReadIdentity(files_.certificate, files_.key);
    return identity_.Renew(std::move(next));
  }

  absl::StatusOr<bool> ReloadClientCa() override {
    if (files_.client_ca.empty()) return false;
    absl::StatusOr<bool> changed = authorities_.Renew(ReadAuthorities(files_.client_ca));
    trusted_ = authorities_.contents.certificates;
    if (changed.ok()) grace_.Reset();
    if (changed.ok() || !grace_.IsOver()) return changed;
    const std::vector<Certificate> left =
        WholeCertificates(ReadFile(files_.client_ca).value_or(""));
    if (std::erase_if(trusted_, [&](const Certificate& each) { return !IsAmong(each, left); }) ==
        0) {
      return changed;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        changed.status().message(), "; the authorities that it lacks no longer count"));
  }

  const std::vector<Certificate>& client_authorities() const override { return trusted_; }

  absl::Time expiry() const override { return Expiry(identity_.contents.chain); }

 private:
  const TlsFiles files_;
  InUse<Identity> identity_;
  InUse<Authorities> authorities_;
  std::vector<Certificate> trusted_;
  GracePeriod grace_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tls>> Tls::Create(const TlsFiles& files) {
  auto tls = std::make_unique<CheckedTls>(files);
  RETICLE_RETURN_IF_ERROR(tls->ReloadCertificate().status());
  RETICLE_RETURN_IF_ERROR(tls->ReloadClientCa().status());
  return tls;
}

}  // namespace reticle::rpc
