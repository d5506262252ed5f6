#include "proto/address.h"

#include <netdb.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle {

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

absl::StatusOr<std::vector<Address>> Resolve(const Address& address) {
  if (address.is_unix) return std::vector{address};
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

absl::StatusOr<bool> IsLocal(const Address& address) {
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Address> found, Resolve(address));
  return std::ranges::all_of(found, [](const Address& numeric) {
    return numeric.is_unix || numeric.host == "::1" || absl::StartsWith(numeric.host, "127.");
  });
}

}  // namespace reticle
