#include "client/remote/http2/socket.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

absl::Status LastSystemError() {
  return absl::UnavailableError(std::generic_category().message(errno));
}

absl::StatusOr<Descriptor> BeginConnecting(const sockaddr* address, socklen_t size) {
  Descriptor descriptor(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!descriptor.valid()) return LastSystemError();
  if (connect(descriptor.get(), address, size) != 0 && errno != EINPROGRESS) {
    return LastSystemError();
  }
  return descriptor;
}

absl::StatusOr<Descriptor> DialUnix(std::string path) {
  Descriptor file;
  if (path.size() > kMostSocketPathBytes) {
    // The path does not fit in sockaddr_un, but its alias in /proc/self/fd does.
    file = Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!file.valid()) return LastSystemError();
    path = absl::StrCat("/proc/self/fd/", file.get());
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kMostSocketPathBytes);
  return BeginConnecting(reinterpret_cast<const sockaddr*>(&address), sizeof(address));
}

}  // namespace

absl::StatusOr<Descriptor> Dial(const Address& address) {
  if (address.is_unix) return DialUnix(address.host);
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  const std::string port = absl::StrCat(address.port);
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  RETICLE_ASSIGN_OR_RETURN(Descriptor descriptor,
                           BeginConnecting(found->ai_addr, found->ai_addrlen));
  const int on = 1;
  setsockopt(descriptor.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return descriptor;
}

absl::StatusOr<size_t> Socket::Write(std::span<const iovec> pieces) {
  full_ = false;
  pieces = pieces.first(std::min<size_t>(pieces.size(), IOV_MAX));
  size_t offered = 0;
  for (const iovec& piece : pieces) offered += piece.iov_len;
  if (offered == 0) return 0;
  const msghdr message{.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
  const ssize_t sent = sendmsg(descriptor(), &message, MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) {
    write_error_.Update(LastSystemError());
    return write_error_;
  }
  const size_t taken = std::max<ssize_t>(sent, 0);
  full_ = taken < offered;
  return taken;
}

absl::StatusOr<size_t> Socket::Read(std::span<std::byte> buffer) {
  if (std::exchange(drained_, false)) return 0;  // This saves a system call for each reply.
  const ssize_t size = recv(descriptor(), buffer.data(), buffer.size(), 0);
  if (size > 0) {
    drained_ = size < std::ssize(buffer);
    return size;
  }
  if (size < 0 && errno == EAGAIN) return 0;
  RETICLE_RETURN_IF_ERROR(write_error_);
  return size < 0 ? LastSystemError() : absl::UnavailableError("the connection was closed");
}

int64_t Socket::UnacknowledgedBytes() const {
  int bytes = 0;
  return ioctl(descriptor(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

void Socket::Shutdown() { shutdown(descriptor(), SHUT_RDWR); }

}  // namespace reticle::client
