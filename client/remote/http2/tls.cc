#include "client/remote/http2/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

#include "absl/strings/str_cat.h"
#include "util/fork_guard.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

using SslContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;
using Ssl = std::unique_ptr<SSL, decltype(&SSL_free)>;

constexpr size_t kRecordBytes = SSL3_RT_MAX_PLAIN_LENGTH;
// Several records go in one system call, which is quicker for both ends.
constexpr size_t kEncryptedOutBytes = 16 * SSL3_RT_MAX_PACKET_SIZE;
constexpr size_t kEncryptedInBytes = 4 * SSL3_RT_MAX_PACKET_SIZE;
constexpr absl::string_view kHttp2Protocol = "\2h2";  // ALPN puts the length before the name.

// This empties the thread's queue of errors, since the host program may use OpenSSL too.
absl::Status OpenSslError(absl::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return absl::UnavailableError(
      absl::StrCat(what, ": ", reason != nullptr ? reason : "the connection was closed"));
}

// The OpenSSL in a wheel or a bundle was built elsewhere, and does not know where this host keeps
// the public authorities.
bool TrustSystem(SSL_CTX* context) {
  if (std::getenv("SSL_CERT_FILE") == nullptr && std::getenv("SSL_CERT_DIR") == nullptr) {
    for (const char* file : {"/etc/ssl/certs/ca-certificates.crt",  // Debian and Ubuntu
                             "/etc/pki/tls/certs/ca-bundle.crt",    // RHEL and Fedora
                             "/etc/ssl/ca-bundle.pem"}) {           // SUSE
      if (access(file, R_OK) == 0)
        return SSL_CTX_load_verify_locations(context, file, nullptr) == 1;
    }
  }
  return SSL_CTX_set_default_verify_paths(context) == 1;
}

absl::StatusOr<SslContext> NewContext(const ClientOptions& options) {
  SslContext owner(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (context == nullptr) return OpenSslError("cannot start TLS");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // Any certificate in the file is trusted, even one that is not a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  // By default OpenSSL would ask at the terminal for a key's password.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (options.ca.empty() || options.ca == kSystemAuthorities) {
    if (!TrustSystem(context)) return OpenSslError("cannot load the system's authorities");
  } else if (SSL_CTX_load_verify_locations(context, options.ca.c_str(), nullptr) != 1) {
    return OpenSslError(absl::StrCat("cannot use ", options.ca));
  }
  if (options.key.empty()) return owner;
  if (SSL_CTX_use_certificate_chain_file(context, options.certificate.c_str()) != 1) {
    return OpenSslError(absl::StrCat("cannot use ", options.certificate));
  }
  if (SSL_CTX_use_PrivateKey_file(context, options.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return OpenSslError(absl::StrCat("cannot use ", options.key));
  }
  return owner;
}

bool RequireHost(SSL* ssl, const std::string& host) {
  const std::string without_zone = host.substr(0, host.find('%'));
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), without_zone.c_str()) == 1) return true;
  // A certificate's names have no final dot.
  const std::string name = host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // An empty name would turn the check off.
  return !name.empty() && SSL_set1_host(ssl, name.c_str()) == 1 &&
         SSL_set_tlsext_host_name(ssl, name.c_str()) == 1;
}

// OpenSSL reads and writes a pair of buffers, and the plain Socket moves their bytes. Given the
// descriptor itself, OpenSSL would raise SIGPIPE.
class TlsSocket final : public Socket {
 public:
  TlsSocket(Descriptor descriptor, TlsContext context, Ssl ssl)
      : Socket(std::move(descriptor)), context_(std::move(context)), ssl_(std::move(ssl)) {
    BIO *inner = nullptr, *outer = nullptr;
    if (BIO_new_bio_pair(&inner, kEncryptedOutBytes, &outer, kEncryptedInBytes) != 1) {
      throw std::bad_alloc();
    }
    encrypted_.reset(outer);
    SSL_set_bio(ssl_.get(), inner, inner);
    SSL_set_connect_state(ssl_.get());
  }

  ~TlsSocket() override {
    const ForkGuard guard;
    encrypted_.reset();
    ssl_.reset();
  }

  absl::StatusOr<size_t> Write(std::span<const iovec> pieces) override {
    const ForkGuard guard;
    RETICLE_RETURN_IF_ERROR(Handshake());
    RETICLE_RETURN_IF_ERROR(SendEncrypted());
    size_t taken = 0;
    // A record is only begun if it is sure to fit, so OpenSSL never has half of one to finish.
    for (size_t used = 0;
         handshake_done_ && !pieces.empty() &&
         BIO_ctrl_get_write_guarantee(SSL_get_wbio(ssl_.get())) >= SSL3_RT_MAX_PACKET_SIZE;) {
      const std::span<const char> record = NextRecord(pieces, used);
      ERR_clear_error();
      if (SSL_write(ssl_.get(), record.data(), static_cast<int>(record.size())) <= 0) {
        return OpenSslError("TLS failed");
      }
      taken += record.size();
    }
    if (!is_full()) RETICLE_RETURN_IF_ERROR(SendEncrypted());
    return taken;
  }

  absl::StatusOr<size_t> Read(std::span<std::byte> buffer) override {
    const ForkGuard guard;
    while (true) {
      RETICLE_RETURN_IF_ERROR(Handshake());
      if (handshake_done_) {
        ERR_clear_error();
        const int size = SSL_read(ssl_.get(), buffer.data(), static_cast<int>(buffer.size()));
        if (size > 0) return size;
        if (!MustWait(size)) return OpenSslError("TLS ended");
      }
      char* room = nullptr;
      const int most = BIO_nwrite0(encrypted_.get(), &room);
      if (most <= 0) return 0;  // OpenSSL has to write before it can read more.
      RETICLE_ASSIGN_OR_RETURN(const size_t size,
                               Socket::Read(std::as_writable_bytes(std::span(room, most))));
      if (size == 0) return 0;
      BIO_nwrite(encrypted_.get(), &room, static_cast<int>(size));
    }
  }

  bool is_encrypted() const override { return true; }

 private:
  bool MustWait(int result) const {
    const int error = SSL_get_error(ssl_.get(), result);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
  }

  // Advances the handshake as far as the bytes that have come allow.
  absl::Status Handshake() {
    if (handshake_done_) return absl::OkStatus();
    ERR_clear_error();
    const int result = SSL_do_handshake(ssl_.get());
    if (result != 1 && MustWait(result)) return absl::OkStatus();
    if (result != 1) {
      absl::Status error = OpenSslError("the TLS handshake failed");
      SendEncrypted().IgnoreError();  // Sends the alert, for the server's log.
      const auto verdict = SSL_get_verify_result(ssl_.get());
      if (verdict == X509_V_OK) return error;
      return absl::UnavailableError(absl::StrCat("the server's certificate was refused: ",
                                                 X509_verify_cert_error_string(verdict)));
    }
    const unsigned char* protocol = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl_.get(), &protocol, &size);
    handshake_done_ = size > 0;  // Only HTTP/2 was offered.
    return handshake_done_ ? absl::OkStatus()
                           : absl::UnavailableError("the server does not offer HTTP/2 over TLS");
  }

  absl::Status SendEncrypted() {
    for (char* bytes = nullptr;;) {
      const int size = BIO_nread0(encrypted_.get(), &bytes);
      const iovec piece{bytes, static_cast<size_t>(std::max(size, 0))};
      RETICLE_ASSIGN_OR_RETURN(const size_t sent, Socket::Write({&piece, 1}));
      if (sent > 0) BIO_nread(encrypted_.get(), &bytes, static_cast<int>(sent));
      if (sent == 0 || is_full()) return absl::OkStatus();
    }
  }

  // Takes a record's worth from the pieces, skipping the `used` bytes of the first. Short
  // pieces are joined, since each record has a fixed cost.
  std::span<const char> NextRecord(std::span<const iovec>& pieces, size_t& used) {
    size_t size = 0;
    while (size < kRecordBytes && !pieces.empty()) {
      const char* from = static_cast<const char*>(pieces[0].iov_base) + used;
      const size_t part = std::min(pieces[0].iov_len - used, kRecordBytes - size);
      used += part;
      if (used == pieces[0].iov_len) {
        pieces = pieces.subspan(1);
        used = 0;
      }
      if (part == kRecordBytes) return {from, part};
      std::memcpy(&joined_[size], from, part);
      size += part;
    }
    return {joined_.data(), size};
  }

  const TlsContext context_;
  Ssl ssl_;
  std::unique_ptr<BIO, decltype(&BIO_free)> encrypted_{nullptr, BIO_free};  // The socket's end.
  bool handshake_done_ = false;
  std::array<char, kRecordBytes> joined_{};
};

}  // namespace

absl::StatusOr<TlsContext> NewTlsContext(const ClientOptions& options) {
  const ForkGuard guard;
  ERR_clear_error();
  RETICLE_ASSIGN_OR_RETURN(SslContext context, NewContext(options));
  return TlsContext(context.release(), [](SSL_CTX* unused) {
    const ForkGuard freeing;
    SSL_CTX_free(unused);
  });
}

absl::StatusOr<std::unique_ptr<Socket>> DialWithTls(const Address& address, const std::string& host,
                                                    TlsContext context) {
  const ForkGuard guard;
  ERR_clear_error();
  Ssl ssl(SSL_new(context.get()), SSL_free);
  if (ssl == nullptr || !RequireHost(ssl.get(), host) ||
      SSL_set_alpn_protos(ssl.get(), reinterpret_cast<const unsigned char*>(kHttp2Protocol.data()),
                          kHttp2Protocol.size()) != 0) {
    return OpenSslError(absl::StrCat("cannot start TLS for ", host));
  }
  RETICLE_ASSIGN_OR_RETURN(Descriptor descriptor, Dial(address));
  return std::make_unique<TlsSocket>(std::move(descriptor), std::move(context), std::move(ssl));
}

}  // namespace reticle::client
