// Encodes one gRPC call as HTTP/2, and decodes the response.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_HTTP2_CALL_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_HTTP2_CALL_H_

#include <nghttp2/nghttp2.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "client/remote/http2/outbox.h"
#include "client/remote/http2/progress_markers.h"
#include "client/remote/http2/reply_reader.h"
#include "util/byte_rope.h"

namespace reticle::client {

struct CallHeaders {
  std::string method;  // Such as kProcessSceneMethod.
  std::string authority;
  std::string authorization;  // Empty if there is no token.
};

// One gRPC call on an HTTP/2 connection of its own. nghttp2 does the framing and the flow control.
// The call has no socket and never waits: Stream moves its bytes.
class Http2Call {
 public:
  // `timeout` only decides how far apart the progress markers are.
  Http2Call(const CallHeaders& headers, bool is_encrypted, ReplyReader::IsHeartbeat is_heartbeat,
            std::chrono::nanoseconds timeout);
  Http2Call(const Http2Call&) = delete;
  Http2Call& operator=(const Http2Call&) = delete;

  // Begins a message of `head` and then `body`. Nothing is copied, so both must last until all of
  // it has left the outbox, or the call has ended.
  void Send(Bytes head, const ByteRope& body);
  // Whether some of that message is not yet in the outbox.
  bool is_sending() const { return unsent_ > 0; }
  // Tells the server that no more messages will follow.
  void HalfClose();
  void Ping();

  // Adds to the outbox all that flow control allows.
  void Produce(Outbox& outbox);
  // Takes bytes from the other end.
  void Consume(Bytes bytes);

  // Whether, since this was last asked, the other end has replied or has shown that it is reading.
  // Pings do not count: a node whose device hangs still answers them.
  bool TakeProgress() { return std::exchange(progressed_, false); }
  // How many bytes the other end lets the call send before it has read any.
  int64_t window_bytes() const;
  ReplyReader& replies() { return replies_; }

  // Says why the call ended, if it has. The status is never OK.
  const std::optional<absl::Status>& end() const { return end_; }
  // Ends the call. Only the first cause is kept.
  void End(const absl::Status& cause);

 private:
  struct Callbacks;

  // Ends the call if `result` is one of nghttp2's errors, or throws if memory ran out.
  void Check(int64_t result);
  void AddData(Bytes frame_header, int64_t size);
  void OnFrame(const nghttp2_frame& frame);

  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  int32_t stream_id_ = 0;
  ReplyReader replies_;
  ProgressMarkers markers_;

  // The message that is being sent.
  std::byte prefix_[kMessagePrefixBytes] = {};
  Bytes head_;
  std::optional<RopeReader> body_;
  int64_t size_ = 0;  // Includes the prefix.
  int64_t unsent_ = 0;
  bool is_half_closed_ = false;

  Outbox* outbox_ = nullptr;  // Valid only during Produce.
  bool progressed_ = false;
  bool ran_out_of_memory_ = false;
  std::optional<absl::Status> end_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_HTTP2_CALL_H_
