// Makes gRPC's messages and status from the headers and body of an HTTP/2 response.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_REPLY_READER_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_REPLY_READER_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace reticle::client {

// Each gRPC message follows a byte that says if it is compressed, and its size as a big-endian u32.
inline constexpr size_t kMessagePrefixBytes = 5;

// The reader takes only the replies that were expected, so a node cannot fill the client's memory.
class ReplyReader {
 public:
  // Says whether a short message is a heartbeat, which may come at any time and is dropped.
  using IsHeartbeat = bool (*)(const std::string& message);

  explicit ReplyReader(IsHeartbeat is_heartbeat) : is_heartbeat_(is_heartbeat) {}

  // Allows one more reply, after those already expected.
  void Expect(int64_t most_bytes) { expected_.push_back(most_bytes); }
  bool expects_more() const { return !expected_.empty(); }

  // Takes headers and trailers alike.
  void AddHeader(absl::string_view name, absl::string_view value);
  // After an error, the reader must be given no more.
  absl::Status AddBody(absl::string_view bytes);
  // Says why the call ended, once the whole response has been added. The status is never OK.
  absl::Status FinalStatus() const;

  // Counts the replies that have come and have not been taken.
  int64_t size() const { return std::ssize(replies_); }
  std::string Take();

 private:
  bool IsGrpc() const;
  absl::Status BeginMessage();
  absl::Status EndMessage();

  const IsHeartbeat is_heartbeat_;
  std::deque<int64_t> expected_;
  std::deque<std::string> replies_;

  // The message that is arriving.
  std::string prefix_;
  std::string message_;
  size_t message_bytes_ = 0;

  std::string http_status_;
  std::string content_type_;
  std::optional<std::string> grpc_status_;
  std::string grpc_message_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_REPLY_READER_H_
