#include "server/metrics_endpoint.h"

#include <httplib.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <future>
#include <list>
#include <system_error>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "proto/address.h"
#include "util/descriptor.h"
#include "util/mutex.h"
#include "util/status_macros.h"

namespace reticle::server {
namespace {

constexpr size_t kMostConnections = 64;  // One more closes the oldest.
constexpr size_t kMostRequestBytes = 16 << 10;
constexpr std::chrono::seconds kSilenceTimeout{30};

// Left to itself, cpp-httplib lets a few silent clients fill its pool of threads and delay its
// shutdown, and Debian's release reads a header of any length. So this class takes each connection
// that the library accepts, and gives the library the request once all of it has arrived.
class MetricsServer final : public httplib::Server {
 public:
  explicit MetricsServer(const std::function<std::string()>& make_page) {
    new_task_queue = [] { return new httplib::ThreadPool(1); };
    set_read_timeout(kSilenceTimeout);
    // The default is SO_REUSEPORT, with which a second node would silently share the port.
    set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    });
    // The first part of the pattern is for a target in absolute form, which a proxy may send.
    Get("(http://[^/]{1,300})?/metrics/?", [make_page](const auto& /*request*/, auto& response) {
      response.set_content(make_page(), "text/plain; version=0.0.4; charset=utf-8");
    });
    set_pre_routing_handler([](const auto& request, auto& response) {
      if (request.method == "GET" || request.method == "HEAD") return HandlerResponse::Unhandled;
      response.status = 405;
      response.set_header("Allow", "GET, HEAD");
      return HandlerResponse::Handled;
    });
  }

  // The library's stop() would do nothing if the thread had not yet begun to accept.
  ~MetricsServer() override {
    acceptor_.request_stop();
    shutdown(listener_.get(), SHUT_RDWR);
  }

  // Returns the port that it listens on, or else -1 with the cause in errno.
  int Start(const std::string& numeric_host, int port) {
    if (port == 0) {
      port = bind_to_any_port(numeric_host);
    } else if (!bind_to_port(numeric_host, port)) {
      port = -1;
    }
    if (port < 0) return -1;
    listener_ = Descriptor(svr_sock_);
    ::listen(listener_.get(), SOMAXCONN);  // The library's backlog is only 5.
    acceptor_ = std::jthread([this](const std::stop_token& token) {
      // If accept() fails, even for a passing lack of memory, the library closes its descriptor.
      // It is therefore given a copy, and started again.
      while (!token.stop_requested()) {
        svr_sock_ = listener_.Duplicate().Release();
        listen_after_bind();
        stop();  // Newer releases refuse to listen again without this.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    });
    return port;
  }

 private:
  struct Connection {
    ~Connection() {
      const MutexLock lock(mutex);
      shutdown(socket.get(), SHUT_RDWR);  // This makes its thread end.
    }

    Mutex mutex;  // The thread closes the socket as it ends, and the number may then be reused.
    Descriptor socket;
    std::future<void> thread;
  };

  bool process_and_close_socket(int socket) override {
    connections_.remove_if([](const Connection& each) {
      return each.thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (connections_.size() == kMostConnections) connections_.pop_front();
    Connection& connection = connections_.emplace_back();
    connection.socket = Descriptor(socket);
    try {
      connection.thread = std::async(std::launch::async, [this, socket, &connection] {
        Serve(socket);
        const MutexLock lock(connection.mutex);
        connection.socket = Descriptor();
      });
    } catch (const std::system_error&) {  // The process can start no more threads.
      connections_.pop_back();
    }
    return true;
  }

  // Answers one request, and reads on until the client closes. Closing with bytes unread would
  // reset the connection, and the client could lose the response.
  void Serve(int socket) {
    std::string request;
    std::string response;
    char buffer[4096];
    for (ssize_t size = 0; (size = recv(socket, buffer, sizeof(buffer), 0)) > 0;) {
      if (!response.empty()) continue;
      response = Respond(request.append(buffer, size));
      if (response.empty()) continue;
      send(socket, response.data(), response.size(), MSG_NOSIGNAL);
      shutdown(socket, SHUT_WR);
    }
  }

  // Returns an empty string if more of the request is to come.
  std::string Respond(absl::string_view request) {
    if (request.size() > kMostRequestBytes) {
      return "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\n\r\n";
    }
    request = absl::StripLeadingAsciiWhitespace(request);  // HTTP allows empty lines to come first.
    if (!absl::StrContains(request, "\n\r\n") && !absl::StrContains(request, "\n\n")) return "";
    // No header changes the page, and the library refuses some legal ones, so it is given none.
    const std::string line =
        absl::StrCat(request.substr(0, request.find_first_of("\r\n")), "\r\n\r\n");
    httplib::detail::BufferStream stream;
    stream.write(line.data(), line.size());
    Process(stream);
    return stream.get_buffer().substr(line.size());
  }

  // Newer releases of the library also take the addresses of the connection's two ends.
  void Process(auto& stream) {
    bool closed = false;
    if constexpr (requires { process_request(stream, true, closed, nullptr); }) {
      process_request(stream, /*close_connection=*/true, closed, nullptr);
    } else {
      process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed, nullptr);
    }
  }

  Descriptor listener_;
  std::list<Connection> connections_;  // The oldest is first. Only the pool's one thread uses them.
  std::jthread acceptor_;
};

}  // namespace

absl::StatusOr<MetricsEndpoint> ServeMetrics(const std::string& listen,
                                             const std::function<std::string()>& make_page) {
  const auto refuse = [&](absl::string_view cause) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve metrics on ", listen, ": ", cause, " (see --metrics-listen)"));
  };
  RETICLE_ASSIGN_OR_RETURN(Address address, ParseAddress(listen));
  if (address.is_unix) return absl::InvalidArgumentError("metrics are served over TCP only");
  const absl::StatusOr<std::vector<Address>> found = Resolve(address);
  if (!found.ok()) return refuse(found.status().message());

  MetricsEndpoint endpoint;
  for (const Address& numeric : *found) {
    const auto server = std::make_shared<MetricsServer>(make_page);
    // A name may also have addresses that this host lacks, as "localhost" does with IPv6 off.
    if (const int port = server->Start(numeric.host, address.port); port > 0) {
      address.port = port;
      endpoint.servers.push_back(server);
    } else if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT) {
      return refuse(std::generic_category().message(errno));
    }
  }
  if (endpoint.servers.empty()) return refuse("the address is not this host's");
  endpoint.address = ToString(address);
  return endpoint;
}

}  // namespace reticle::server
