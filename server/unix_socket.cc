#include "server/unix_socket.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <system_error>
#include <thread>

#include "absl/strings/str_cat.h"

namespace reticle::server {
namespace {

std::filesystem::path FolderOf(const std::string& path) {
  return std::filesystem::path(path).replace_filename(".");
}

// Returns 0 if the socket accepts a connection, and otherwise the errno.
int TryConnecting(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const bool connected =
      probe.valid() &&
      connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  return connected ? 0 : errno;
}

}  // namespace

Descriptor LockSocketFolder(const std::string& path) {
  using namespace std::chrono_literals;
  Descriptor folder(open(FolderOf(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(5ms);
  }
  return folder;
}

absl::Status CheckSocketIsFree(const std::string& path) {
  const auto refuse = [&](const auto&... cause) {
    return absl::UnavailableError(absl::StrCat("cannot listen on unix:", path, ": ", cause...));
  };
  struct stat file{};
  if (lstat(path.c_str(), &file) == 0) {
    if (!S_ISSOCK(file.st_mode)) return refuse("a file that is not a socket is in the way");
    const int error = TryConnecting(path);
    // EAGAIN is from a listener whose queue is full, and EPROTOTYPE from one of another kind.
    if (error == 0 || error == EAGAIN || error == EPROTOTYPE) {
      return refuse("another process is listening there");
    }
    if (error != ECONNREFUSED && error != ENOENT) {
      return refuse("cannot tell whether the socket there is in use: ",
                    std::generic_category().message(error));
    }
  }
  if (faccessat(AT_FDCWD, FolderOf(path).c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    return refuse("cannot write in its folder: ", std::generic_category().message(errno));
  }
  return absl::OkStatus();
}

}  // namespace reticle::server
