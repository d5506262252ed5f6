// Sends and receives the messages of one gRPC call, with timeouts and keepalive pings.
#ifndef RETICLE_CLIENT_REMOTE_HTTP2_STREAM_H_
#define RETICLE_CLIENT_REMOTE_HTTP2_STREAM_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/remote/http2/http2_call.h"
#include "client/remote/http2/keeper.h"
#include "client/remote/http2/outbox.h"
#include "client/remote/http2/socket.h"
#include "client/remote/http2/spinner.h"
#include "client/remote/waiting.h"

namespace reticle::client {

// A stream has a connection of its own, and is for one caller at a time. The caller's thread drives
// it, and the keeper's does between calls. It reads whenever it waits, so it cannot deadlock with a
// server that stops reading until its replies are read.
//
// A wait in which no bytes move, either way, for its `timeout` ends the stream with
// DEADLINE_EXCEEDED. An exception from ClientOptions::on_wait ends it too.
class Stream final : private KeptConnection {
 public:
  using Timeout = std::chrono::nanoseconds;

  // `address` only names the node to on_wait.
  Stream(std::unique_ptr<Socket> socket, std::string address, const CallHeaders& headers,
         ReplyReader::IsHeartbeat is_heartbeat, const ClientOptions& options);
  // Closing takes a fifth of a second at most, whatever the server does. If a reply is still due,
  // it cancels the call and does not wait.
  ~Stream();

  // The waiter must last until the next is set. With null, the options' on_wait is used again.
  void SetWaiter(const Waiter* waiter) { waiter_ = waiter != nullptr ? waiter : &usual_waiter_; }

  // Allows one more reply. Call it for each, in order, before the request is sent.
  void Expect(int64_t most_bytes);

  // Sends one message of `head` and then `body`, from where they lie, and waits until the kernel
  // has all of it. Returns false if the stream has ended, and Receive then says why.
  bool Send(const std::string& head, const ByteRope& body, Timeout timeout);
  // Tells the server that no more messages will follow. It does not wait.
  void HalfClose();
  // Begins the only message of a call, which must outlive the stream, and does not wait.
  void PostOnly(const std::string& message);

  // Returns the next reply. After the last, it returns the error that ended the stream.
  absl::StatusOr<std::string> Receive(Timeout timeout);
  // Whether that many calls of Receive would return at once.
  bool CanReceive(int64_t replies);
  // Waits until they would, or until `stop`, which is asked whenever the waiter is woken.
  void AwaitReplies(int64_t replies, Timeout timeout, absl::FunctionRef<bool()> stop);

  // As in Http2Call.
  int64_t window_bytes();

 private:
  int descriptor() const override { return socket_->descriptor(); }
  void KeepAlive(bool readable) override;
  void CloseInChild() override;

  // Runs `work` under the lock, unless the connection is a parent process's.
  template <typename Work>
  void Use(const Work& work);

  // The functions below need the lock.

  // Write and Read move what they can without waiting.
  void Write();
  void Read();
  bool HasUnwritten() const { return call_.is_sending() || !outbox_.empty() || socket_->is_full(); }
  // Waits until there may be something to read or write. Returns false if a signal came first, or
  // the waiter has been woken.
  bool PollAndRead(Timeout most);
  // Moves bytes until `done`, or the end of the stream.
  void Await(Timeout timeout, absl::FunctionRef<bool()> done);
  // Whether the other host has acknowledged more of the requests since this was last asked.
  bool RequestsAreDraining();
  // If the call has ended, closes the connection and lets go of the caller's bytes.
  void CloseIfEnded();

  const std::string address_;
  const Waiter usual_waiter_;
  const Waiter* waiter_ = &usual_waiter_;
  const Timeout keepalive_;
  std::atomic<bool> is_inherited_ = false;

  std::mutex mutex_;  // Guards the members below. The keeper never waits for it.
  const std::unique_ptr<Socket> socket_;
  Http2Call call_;
  Outbox outbox_;
  Spinner spinner_;
  const std::unique_ptr<std::byte[]> buffer_;
  bool has_unread_ = false;  // Read stopped before the socket had run dry.
  bool is_closed_ = false;
  bool wrote_request_ = false;  // Bytes were written since Await last looked.
  int64_t unacknowledged_bytes_ = 0;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point next_wait_call_ = Clock::now() + kTimeBetweenWaitCalls;
  std::optional<Clock::time_point> pinged_;  // When a ping went, if nothing has been heard since.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_HTTP2_STREAM_H_
