#ifndef RETICLE_CLIENT_H_
#define RETICLE_CLIENT_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/node.h"
#include "reticle/session.h"

namespace reticle {

namespace client {
class Pool;
}  // namespace client

// The value of ClientOptions::ca that stands for the public authorities.
inline constexpr char kSystemAuthorities[] = "system";

// The address of an engine in this process: see embedded.h.
inline constexpr char kEmbeddedAddress[] = "this process";

// `awaited` is a node's address, or the lookup of a name, and `silence` is how long that has shown
// no sign of life. In a pause between attempts, they are empty and zero.
using OnWait = std::function<void(const std::string& awaited, std::chrono::nanoseconds silence)>;

// A string left empty is taken from the environment variable beside it.
struct ClientOptions {
  // Addresses with commas between: HOST[:PORT], [IPV6]:PORT or unix:PATH. A name may have many.
  // `local:` is the engine in this process, for a client that ConnectOrEmbed has made.
  std::string target = {};  // RETICLE_TARGET

  std::string token = {};       // RETICLE_TOKEN
  std::string token_file = {};  // RETICLE_TOKEN_FILE: holds the token, and nothing else.

  // PEM files. Any of them turns TLS on; the CA "system" stands for the public authorities. Files
  // are read at each connection, so they can be renewed in mid-run.
  std::string ca = {};           // RETICLE_CA
  std::string certificate = {};  // RETICLE_CERT
  std::string key = {};          // RETICLE_KEY

  // How long no bytes may move, either way, while a reply is due; half of it until the session is
  // open. A busy node sends heartbeats, so this does not bound a frame's time.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  // How long to keep trying nodes. Every answer renews it, and so, up to three times for one
  // answer, does a node that was at work for long before it failed. Zero still tries each node
  // once.
  std::chrono::milliseconds retry_budget = std::chrono::seconds(30);
  // How often to ping a node between calls. Servers allow 10 s or more unless they are set to less.
  std::chrono::milliseconds keepalive = std::chrono::seconds(30);

  // Called, on the calling thread, for each failure that the library will work around. It may
  // throw to end the call, as Session describes.
  std::function<void(const std::string& address, const absl::Status& cause)> on_retry = {};

  // Lets a token travel without TLS beyond this host, which is otherwise INVALID_ARGUMENT.
  bool insecure = false;  // RETICLE_INSECURE=1

  // Called about 20 times a second while a call waits, on the calling thread.
  // It may throw to end the call, which is how to heed Ctrl-C.
  OnWait on_wait = {};

  // A copy with the environment filled in.
  ClientOptions WithEnvironment() const;
};

// A pool of servers. It holds no connection: each session has its own. Cheap to copy, and its
// sessions may outlive it. A forked child may use it; a session that the child inherits leaves the
// parent's connection alone, and moves to one of its own.
class Client {
 public:
  // Bad options are reported by the calls below.
  explicit Client(const ClientOptions& options = {});
  explicit Client(std::shared_ptr<const client::Pool> pool) : pool_(std::move(pool)) {}

  absl::StatusOr<Session> Open(const SessionOptions& options) const;

  // Asks every address at once, with no retry.
  struct Report {
    std::string address;
    absl::StatusOr<ServerInfo> info;
  };
  absl::StatusOr<std::vector<Report>> Survey() const;

 private:
  std::shared_ptr<const client::Pool> pool_;
};

}  // namespace reticle

#endif  // RETICLE_CLIENT_H_
