#include "client/remote/http2/stream.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"
#include "client/session/on_throw.h"

namespace reticle::client {
namespace {

using namespace std::chrono_literals;

constexpr size_t kReadBytes = 64 << 10;
// A server that never stops sending must not keep the caller from its timeout or its interrupt.
constexpr int kMostReadsAtOnce = 16;
constexpr Stream::Timeout kTimeToSayGoodbye = 200ms;

absl::Status InheritedError() {
  return absl::UnavailableError("the connection belongs to the process that this was forked from");
}

}  // namespace

Stream::Stream(std::unique_ptr<Socket> socket, std::string address, const CallHeaders& headers,
               ReplyReader::IsHeartbeat is_heartbeat, const ClientOptions& options)
    : address_(std::move(address)),
      usual_waiter_{options.on_wait},
      keepalive_(WithoutOverflow(options.keepalive)),
      socket_(std::move(socket)),
      call_(headers, socket_->is_encrypted(), is_heartbeat, WithoutOverflow(options.timeout)),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(kReadBytes)) {
  StartKeeping(*this);
}

Stream::~Stream() {
  StopKeeping(*this);
  if (is_inherited_) return;
  // Ends the requests cleanly, so that the server's log can tell a client that finished from one
  // that died.
  try {
    call_.HalfClose();
    const Clock::time_point deadline =
        Clock::now() + (call_.replies().expects_more() ? 0ns : kTimeToSayGoodbye);
    for (Write(); !call_.end() && Clock::now() < deadline; Write()) {
      if (!PollAndRead(deadline - Clock::now())) break;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it just closes sooner.
  }
  socket_->Shutdown();
}

template <typename Work>
void Stream::Use(const Work& work) {
  if (is_inherited_) return;  // The lock may be held by a thread that the fork left behind.
  const std::scoped_lock lock(mutex_);
  const auto guard = OnThrow([&] {
    call_.End(absl::CancelledError());
    CloseIfEnded();
  });
  work();
  CloseIfEnded();
}

void Stream::Expect(int64_t most_bytes) {
  Use([&] { call_.replies().Expect(most_bytes); });
}

bool Stream::Send(const std::string& head, const ByteRope& body, Timeout timeout) {
  bool sent = false;
  Use([&] {
    // Reading first finds a node that has already gone, so that its loss is not put down to this
    // frame. That costs a system call, and so is skipped if the node has just been heard.
    if (Clock::now() - last_heard_ > 10ms) Read();
    if (call_.end()) return;
    call_.Send(std::as_bytes(std::span(head)), body);  // This queues it, and Await writes it.
    unacknowledged_bytes_ = INT64_MAX;
    Await(timeout, [&] { return !HasUnwritten(); });
    sent = !call_.end();
  });
  return sent;
}

void Stream::HalfClose() {
  Use([&] {
    call_.HalfClose();
    Write();
  });
}

void Stream::PostOnly(const std::string& message) {
  Use([&] { call_.Send(std::as_bytes(std::span(message)), {}); });
  HalfClose();
}

absl::StatusOr<std::string> Stream::Receive(Timeout timeout) {
  std::optional<absl::StatusOr<std::string>> reply;
  Use([&] {
    ReplyReader& replies = call_.replies();
    const auto has_reply = [&] { return replies.size() > 0 || call_.end(); };
    const auto poll_for_reply = [&] { return !PollAndRead(0ns) || has_reply(); };
    if (!has_reply()) spinner_.Wait(poll_for_reply, [&] { Await(timeout, has_reply); });
    replies.size() > 0 ? reply.emplace(replies.Take()) : reply.emplace(*call_.end());
  });
  return reply ? *std::move(reply) : InheritedError();
}

bool Stream::CanReceive(int64_t replies) {
  bool can = true;
  Use([&] {
    if (call_.replies().size() < replies) {
      Read();
      Write();
    }
    can = call_.end() || call_.replies().size() >= replies;
  });
  return can;
}

void Stream::AwaitReplies(int64_t replies, Timeout timeout, absl::FunctionRef<bool()> stop) {
  Use([&] { Await(timeout, [&] { return call_.replies().size() >= replies || stop(); }); });
}

int64_t Stream::window_bytes() {
  int64_t bytes = 0;
  Use([&] { bytes = call_.window_bytes(); });
  return bytes;
}

void Stream::Write() {
  do {
    // Frames stay in nghttp2 until the outbox is empty, so that it can detect a flood of pings.
    if (outbox_.empty()) call_.Produce(outbox_);
    if (call_.end()) return;
    const absl::StatusOr<bool> wrote = outbox_.WriteTo(*socket_);
    if (!wrote.ok()) {
      Read();  // The server may have said why it closed the connection.
      return call_.End(wrote.status());
    }
    if (!*wrote) return;
    wrote_request_ = true;
  } while (outbox_.empty());
}

void Stream::Read() {
  has_unread_ = false;
  for (int reads = 0; !call_.end(); ++reads) {
    has_unread_ = reads == kMostReadsAtOnce;
    if (has_unread_) return;
    const absl::StatusOr<size_t> size = socket_->Read({buffer_.get(), kReadBytes});
    if (!size.ok()) return call_.End(size.status());
    if (*size == 0) return;
    last_heard_ = Clock::now();
    pinged_.reset();
    call_.Consume({buffer_.get(), *size});
  }
}

bool Stream::PollAndRead(Timeout most) {
  pollfd events[] = {
      {descriptor(), socket_->is_full() ? int16_t{POLLIN | POLLOUT} : int16_t{POLLIN}},
      {waiter_->wake, POLLIN}};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(std::max(most, 0ns));
  if (!has_unread_ && poll(events, std::size(events), static_cast<int>(milliseconds.count())) < 0) {
    return errno != EINTR;
  }
  if (has_unread_ || (events[0].revents & ~POLLOUT) != 0) Read();
  return events[1].revents == 0;
}

void Stream::Await(Timeout timeout, absl::FunctionRef<bool()> done) {
  // Writing is progress only during Send. At other times, it is only acknowledgements.
  const bool is_sending = call_.is_sending();
  Write();
  if (call_.end() || done()) return;
  Clock::time_point now = Clock::now();
  for (Clock::time_point last_progress = now;;) {
    const bool was_signalled =
        !PollAndRead(std::min<Timeout>(kTimeBetweenWaitCalls, last_progress + timeout - now));
    Write();
    if (call_.end() || done()) return;
    now = Clock::now();
    const bool is_call_due = was_signalled || now >= next_wait_call_;
    const bool wrote = std::exchange(wrote_request_, false) && is_sending;
    if (call_.TakeProgress() || wrote || (is_call_due && RequestsAreDraining()))
      last_progress = now;
    if (now - last_progress >= timeout) {
      return call_.End(SilenceError(
          absl::StrCat("silent for ", std::chrono::duration<double>(timeout).count(), " s")));
    }
    if (!is_call_due) continue;
    next_wait_call_ = now + kTimeBetweenWaitCalls;
    if (waiter_->on_wait) waiter_->on_wait(address_, now - last_progress);
    if (is_inherited_) return call_.End(InheritedError());  // on_wait has forked.
  }
}

bool Stream::RequestsAreDraining() {
  // Once the requests have drained, any bytes that the kernel holds are control frames.
  if (unacknowledged_bytes_ == 0) return false;
  const int64_t before = std::exchange(unacknowledged_bytes_, socket_->UnacknowledgedBytes());
  return before != INT64_MAX && unacknowledged_bytes_ < before;
}

void Stream::CloseIfEnded() {
  if (!call_.end() || std::exchange(is_closed_, true)) return;
  outbox_.Clear();
  socket_->Shutdown();
}

void Stream::KeepAlive(bool readable) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock() || call_.end()) return;
  try {
    if (readable || has_unread_) Read();
    const Clock::time_point now = Clock::now();
    if (!pinged_ && now - last_heard_ >= keepalive_) {
      call_.Ping();
      pinged_ = now;
    } else if (pinged_ && now - *pinged_ >= keepalive_ / 3 * 2) {
      call_.End(absl::UnavailableError("a ping went unanswered"));
    }
    Write();
  } catch (const std::bad_alloc&) {
    call_.End(absl::CancelledError());
  }
  CloseIfEnded();
}

void Stream::CloseInChild() {
  is_inherited_ = true;
  socket_->Forget();
}

}  // namespace reticle::client
