#include "server/rpc/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::rpc {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

Bio BioOver(absl::string_view text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// Without this, OpenSSL would ask for a password at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

// Returns the cause of this thread's last failure in OpenSSL, and clears it.
std::string OpenSslReason() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

absl::Status Unusable(absl::string_view flag, const std::string& path, absl::string_view cause) {
  ERR_clear_error();
  return absl::InvalidArgumentError(absl::StrCat("cannot use ", flag, " ", path, ": ", cause));
}

absl::StatusOr<std::string> ReadPemFile(absl::string_view flag, const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return Unusable(flag, path, text.status().message());
  if (text->empty()) return Unusable(flag, path, "it is empty");
  // OpenSSL reads on past a zero byte, but gRPC stops there.
  if (absl::StrContains(*text, '\0')) return Unusable(flag, path, "it is not PEM text");
  return text;
}

// OpenSSL takes half of a "-----BEGIN" line for a comment.
bool EndsInsideMarker(absl::string_view text) {
  text = absl::StripTrailingAsciiWhitespace(text);
  const absl::string_view last_line = text.substr(text.rfind('\n') + 1);
  return !last_line.empty() &&
         (absl::StartsWith("-----BEGIN ", last_line) || absl::StartsWith(last_line, "-----BEGIN "));
}

absl::StatusOr<std::vector<Certificate>> ParseCertificates(absl::string_view flag,
                                                           const std::string& path,
                                                           absl::string_view text) {
  ERR_clear_error();
  const Bio bio = BioOver(text);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509_AUX(bio.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE || EndsInsideMarker(text)) {
    return Unusable(
        flag, path,
        absl::StrCat("certificate ", certificates.size() + 1, " is cut short or damaged"));
  }
  ERR_clear_error();
  if (certificates.empty()) return Unusable(flag, path, "it has no certificate in PEM");
  return certificates;
}

absl::Time ToTime(const ASN1_TIME* time) {
  std::tm fields{};
  ASN1_TIME_to_tm(time, &fields);
  return absl::FromTM(fields, absl::UTCTimeZone());
}

absl::Status CheckValidAt(const Certificate& certificate, absl::Time now) {
  const auto bad = [](absl::string_view what, absl::Time time) {
    return absl::InvalidArgumentError(
        absl::StrCat(what, absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone())));
  };
  const absl::Time start = ToTime(X509_get0_notBefore(certificate.get()));
  const absl::Time end = ToTime(X509_get0_notAfter(certificate.get()));
  if (now < start) return bad("is not valid until ", start);
  if (now > end) return bad("expired at ", end);
  return absl::OkStatus();
}

bool Issued(const Certificate& issuer, const Certificate& subject) {
  return X509_check_issued(issuer.get(), subject.get()) == X509_V_OK;
}

}  // namespace

absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path) {
  RETICLE_ASSIGN_OR_RETURN(const std::string chain_text,
                           ReadPemFile("--tls-cert", certificate_path));
  RETICLE_ASSIGN_OR_RETURN(const std::string key_text, ReadPemFile("--tls-key", key_path));
  Identity identity;
  RETICLE_ASSIGN_OR_RETURN(identity.chain,
                           ParseCertificates("--tls-cert", certificate_path, chain_text));
  const PrivateKey key(
      PEM_read_bio_PrivateKey(BioOver(key_text).get(), nullptr, NoPassword, nullptr),
      EVP_PKEY_free);
  if (key == nullptr) {
    return Unusable("--tls-key", key_path, "it has no whole, unencrypted private key in PEM");
  }
  if (X509_check_private_key(identity.chain.front().get(), key.get()) != 1) {
    return Unusable("--tls-key", key_path, absl::StrCat("it is not the key of ", certificate_path));
  }

  // A context refuses what OpenSSL will not serve, such as a key that is too short.
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  const Bio pem(BIO_new(BIO_s_mem()), BIO_free);
  for (const Certificate& certificate : identity.chain) {
    const bool taken = certificate == identity.chain.front()
                           ? SSL_CTX_use_certificate(context.get(), certificate.get()) == 1
                           : SSL_CTX_add1_chain_cert(context.get(), certificate.get()) == 1;
    if (!taken || PEM_write_bio_X509(pem.get(), certificate.get()) != 1) {
      return Unusable("--tls-cert", certificate_path, OpenSslReason());
    }
  }
  if (SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1 ||
      PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return Unusable("--tls-key", key_path, OpenSslReason());
  }
  char* written = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(pem.get(), &written));
  identity.pem.assign(written, size);
  return identity;
}

absl::StatusOr<Authorities> ReadAuthorities(const std::string& path) {
  Authorities authorities;
  RETICLE_ASSIGN_OR_RETURN(authorities.pem, ReadPemFile("--tls-client-ca", path));
  RETICLE_ASSIGN_OR_RETURN(authorities.certificates,
                           ParseCertificates("--tls-client-ca", path, authorities.pem));
  return authorities;
}

std::vector<Certificate> WholeCertificates(absl::string_view text) {
  constexpr absl::string_view kMarker = "-----BEGIN ";
  std::vector<Certificate> certificates;
  for (size_t at = text.find(kMarker), end = 0; at != absl::string_view::npos; at = end) {
    end = text.find(kMarker, at + 1);
    const Bio bio = BioOver(text.substr(at, end - at));
    if (X509* next = PEM_read_bio_X509_AUX(bio.get(), nullptr, NoPassword, nullptr)) {
      certificates.emplace_back(next, X509_free);
    }
  }
  ERR_clear_error();
  return certificates;
}

bool IsAmong(const Certificate& certificate, std::span<const Certificate> others) {
  return std::ranges::any_of(others, [&](const Certificate& other) {
    return X509_cmp(certificate.get(), other.get()) == 0;
  });
}

absl::StatusOr<std::vector<Certificate>> VerifyClient(const Certificate& client,
                                                      std::span<const Certificate> intermediates,
                                                      std::span<const Certificate> authorities) {
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(),
                                                                      X509_STORE_free);
  for (const Certificate& authority : authorities) {
    X509_STORE_add_cert(store.get(), authority.get());
  }
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);  // An authority need not be a root.
  const std::shared_ptr<STACK_OF(X509)> untrusted(
      sk_X509_new_null(), [](STACK_OF(X509) * stack) { sk_X509_free(stack); });
  for (const Certificate& each : intermediates) sk_X509_push(untrusted.get(), each.get());
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> context(
      X509_STORE_CTX_new(), X509_STORE_CTX_free);
  if (X509_STORE_CTX_init(context.get(), store.get(), client.get(), untrusted.get()) != 1 ||
      X509_STORE_CTX_set_default(context.get(), "ssl_client") != 1 ||
      X509_verify_cert(context.get()) != 1) {
    ERR_clear_error();
    return absl::UnauthenticatedError(
        X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())));
  }
  std::vector<Certificate> chain;
  const STACK_OF(X509)* found = X509_STORE_CTX_get0_chain(context.get());
  for (int i = 0; i < sk_X509_num(found); ++i) {
    X509_up_ref(chain.emplace_back(sk_X509_value(found, i), X509_free).get());
  }
  return chain;
}

absl::Time Expiry(std::span<const Certificate> chain) {
  absl::Time first = absl::InfiniteFuture();
  for (const Certificate& certificate : chain) {
    first = std::min(first, ToTime(X509_get0_notAfter(certificate.get())));
  }
  return first;
}

absl::Status CheckDates(const Identity& identity, absl::Time now) {
  for (size_t i = 0; i < identity.chain.size(); ++i) {
    if (const absl::Status status = CheckValidAt(identity.chain[i], now); !status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("certificate ", i + 1, " of --tls-cert ", status.message()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDates(const Authorities& authorities, absl::Time now) {
  const auto valid = [&](const Certificate& each) { return CheckValidAt(each, now).ok(); };
  if (std::ranges::any_of(authorities.certificates, valid)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("no certificate of --tls-client-ca is valid now: the first ",
                   CheckValidAt(authorities.certificates.front(), now).message()));
}

absl::Status CheckRenewal(const Identity& current, const Identity& next, absl::Time now) {
  // A chain that is already out of date lets no client in, so any other may replace it.
  if (!CheckDates(current, now).ok()) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(CheckDates(next, now));
  // A chain that is cut off after its first certificate is still valid PEM. It is recognised by its
  // issuer being an intermediate of the chain in use. A root may be left out, since clients have
  // it.
  const auto is_missing = [&](const Certificate& issuer) {
    return Issued(issuer, next.chain.front()) && !Issued(issuer, issuer);
  };
  if (next.chain.size() == 1 && std::ranges::any_of(current.chain, is_missing)) {
    return absl::InvalidArgumentError(
        "--tls-cert lacks its issuer's certificate, which the chain in use has");
  }
  return absl::OkStatus();
}

absl::Status CheckRenewal(const Authorities& current, const Authorities& next, absl::Time now) {
  return CheckDates(current, now).ok() ? CheckDates(next, now) : absl::OkStatus();
}

}  // namespace reticle::rpc
