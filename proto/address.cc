#include "proto/address.h"

#include <netdb.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle {
namespace {

// Returns 2 if the socket exists, 1 if its folder does, and otherwise 0.
int Presence(std::filesystem::path path) {
  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored)) return 2;
  return std::filesystem::is_directory(path.replace_filename("."), ignored) ? 1 : 0;
}

absl::StatusOr<std::string> SocketPath(const std::string& written) {
  std::string path = DecodePercentEscapes(written);
  if (path != written && Presence(written) > Presence(path)) path = written;
  // In a URI, two slashes at the start would introduce a host.
  while (absl::StartsWith(path, "//")) path.erase(0, 1);
  if (path.empty() || absl::StrContains(path, '\0')) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(path), " is not the path of a socket"));
  }
  return path;
}

}  // namespace

std::string DecodePercentEscapes(absl::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

absl::StatusOr<Address> ParseAddress(absl::string_view text) {
  absl::string_view host = absl::StripAsciiWhitespace(text);
  if (absl::ConsumePrefix(&host, "unix:") && !host.empty()) {
    return Address{.host = std::string(absl::StripPrefix(host, "//")), .is_unix = true};
  }
  Address address;
  bool good = true;
  const size_t colon = host.rfind(':');
  if (colon != absl::string_view::npos && !absl::EndsWith(host, "]")) {
    good = absl::SimpleAtoi(host.substr(colon + 1), &address.port) && address.port >= 0 &&
           address.port <= 65535;
    host = host.substr(0, colon);
  }
  const bool bracketed = absl::ConsumePrefix(&host, "[");
  if (bracketed && !absl::ConsumeSuffix(&host, "]")) good = false;
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(bracketed ? ":.%" : ".-_", c);
  };
  if (!good || host.empty() || !std::ranges::all_of(host, allowed)) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(text), " is not an address; write HOST:PORT, [IPV6]:PORT or unix:PATH"));
  }
  address.host = std::string(host);
  return address;
}

std::string ToString(const Address& address) {
  if (address.is_unix) return absl::StrCat("unix:", address.host);
  return absl::StrContains(address.host, ':') ? absl::StrCat("[", address.host, "]:", address.port)
                                              : absl::StrCat(address.host, ":", address.port);
}

std::string EscapeForGrpc(absl::string_view address) {
  const absl::string_view marks = absl::StartsWith(address, "unix:") ? "-._:/" : "-._:[]";
  std::string escaped;
  for (const char c : address) {
    const bool plain = absl::ascii_isalnum(c) || absl::StrContains(marks, c);
    escaped += plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return escaped;
}

absl::StatusOr<std::vector<Address>> Resolve(const Address& address) {
  if (address.is_unix) {
    RETICLE_ASSIGN_OR_RETURN(std::string path, SocketPath(address.host));
    return std::vector{Address{.host = std::move(path), .is_unix = true}};
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), nullptr, &hints, &first); error != 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot resolve ", address.host, ": ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<Address> found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    char host[NI_MAXHOST] = {};
    getnameinfo(entry->ai_addr, entry->ai_addrlen, host, sizeof(host), nullptr, 0, NI_NUMERICHOST);
    const Address numeric{host, address.port};
    if (std::ranges::count(found, numeric) == 0) found.push_back(numeric);
  }
  return found;
}

bool IsLoopback(const Address& numeric) {
  return numeric.is_unix || numeric.host == "::1" ||
         absl::StartsWith(absl::StripPrefix(numeric.host, "::ffff:"), "127.");
}

absl::StatusOr<bool> IsLocal(const Address& address) {
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Address> found, Resolve(address));
  return std::ranges::all_of(found, IsLoopback);
}

}  // namespace reticle
