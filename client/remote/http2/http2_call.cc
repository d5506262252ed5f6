#include "client/remote/http2/http2_call.h"

#include <algorithm>
#include <new>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"
#include "util/text.h"

namespace reticle::client {
namespace {

// A node may send this much ahead. On a slow link its pings queue behind it, so it is kept modest.
constexpr int32_t kReceiveWindowBytes = 8 << 20;
constexpr size_t kFrameHeaderBytes = 9;
constexpr size_t kMostReasonBytes = 100;

absl::string_view AsText(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv Header(absl::string_view name, absl::string_view value,
                  uint8_t flags = NGHTTP2_NV_FLAG_NONE) {
  const auto bytes = [](absl::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), flags};
}

// This mapping is the one in gRPC's doc/PROTOCOL-HTTP2.md.
absl::StatusCode CodeOfReset(uint32_t error) {
  using enum absl::StatusCode;
  if (error == NGHTTP2_REFUSED_STREAM) return kUnavailable;
  if (error == NGHTTP2_CANCEL) return kCancelled;
  if (error == NGHTTP2_ENHANCE_YOUR_CALM) return kResourceExhausted;
  if (error == NGHTTP2_INADEQUATE_SECURITY) return kPermissionDenied;
  return kInternal;
}

absl::Status Http2Violation(absl::string_view fault) {
  return BadReplyError(absl::StrCat("the server's bytes are not valid HTTP/2: ", fault));
}

}  // namespace

// The functions that nghttp2 calls. The last argument of each is the Http2Call.
struct Http2Call::Callbacks {
  // No exception may pass through nghttp2, which is C, so Check rethrows bad_alloc afterwards.
  template <typename Work>
  static int With(void* pointer, const Work& work) {
    Http2Call& call = *static_cast<Http2Call*>(pointer);
    try {
      if (!call.end_) work(call);
      return 0;
    } catch (const std::bad_alloc&) {
      call.ran_out_of_memory_ = true;
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  // Lifts nghttp2's default of 16 KiB a frame. It still keeps to the windows and the peer's limit.
  static ssize_t LongestFrame(nghttp2_session* /*session*/, uint8_t /*type*/, int32_t /*stream*/,
                              int32_t /*session_window*/, int32_t /*stream_window*/,
                              uint32_t /*most*/, void* pointer) {
    const Http2Call& call = *static_cast<Http2Call*>(pointer);
    return std::clamp<int64_t>(call.unsent_, 1, call.markers_.bytes_until_next());
  }

  static ssize_t NextFrameSize(nghttp2_session* /*session*/, int32_t /*stream*/,
                               uint8_t* /*buffer*/, size_t most, uint32_t* flags,
                               nghttp2_data_source* /*source*/, void* pointer) {
    const Http2Call& call = *static_cast<Http2Call*>(pointer);
    if (!call.is_sending() && !call.is_half_closed_) return NGHTTP2_ERR_DEFERRED;
    *flags |= call.is_sending() ? NGHTTP2_DATA_FLAG_NO_COPY : NGHTTP2_DATA_FLAG_EOF;
    return std::min(call.unsent_, static_cast<int64_t>(most));
  }

  static int SendData(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/, const uint8_t* header,
                      size_t size, nghttp2_data_source* /*source*/, void* pointer) {
    return With(pointer, [&](Http2Call& call) {
      call.AddData(std::as_bytes(std::span(header, kFrameHeaderBytes)), static_cast<int64_t>(size));
    });
  }

  // nghttp2 sends GOAWAY only if the other end has broken the protocol.
  static int FrameSent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* pointer) {
    if (frame->hd.type != NGHTTP2_GOAWAY) return 0;
    return With(pointer, [&](Http2Call& call) {
      call.End(Http2Violation(frame->goaway.opaque_data_len > 0
                                  ? AsText(frame->goaway.opaque_data, frame->goaway.opaque_data_len)
                                  : nghttp2_http2_strerror(frame->goaway.error_code)));
    });
  }

  static int HeaderReceived(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                            const uint8_t* name, size_t name_size, const uint8_t* value,
                            size_t value_size, uint8_t /*flags*/, void* pointer) {
    return With(pointer, [&](Http2Call& call) {
      call.replies_.AddHeader(AsText(name, name_size), AsText(value, value_size));
    });
  }

  static int DataReceived(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t /*stream*/,
                          const uint8_t* bytes, size_t size, void* pointer) {
    return With(pointer, [&](Http2Call& call) {
      call.progressed_ = true;
      const bool expected_more = call.replies_.expects_more();
      const absl::Status status = call.replies_.AddBody(AsText(bytes, size));
      if (!status.ok()) call.End(status);
      if (expected_more && !call.replies_.expects_more()) call.markers_.CatchUp();
    });
  }

  static int FrameReceived(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                           void* pointer) {
    return With(pointer, [&](Http2Call& call) { call.OnFrame(*frame); });
  }

  static int InvalidFrameReceived(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                                  int error, void* pointer) {
    return With(pointer,
                [&](Http2Call& call) { call.End(Http2Violation(nghttp2_strerror(error))); });
  }

  static int StreamClosed(nghttp2_session* /*session*/, int32_t /*stream*/, uint32_t error,
                          void* pointer) {
    return With(pointer, [&](Http2Call& call) {
      call.End({CodeOfReset(error),
                absl::StrCat("the stream was reset: ", nghttp2_http2_strerror(error))});
    });
  }

  static nghttp2_session* NewSession(Http2Call* call) {
    nghttp2_session_callbacks* all = nullptr;
    if (nghttp2_session_callbacks_new(&all) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_data_source_read_length_callback(all, LongestFrame);
    nghttp2_session_callbacks_set_send_data_callback(all, SendData);
    nghttp2_session_callbacks_set_on_frame_send_callback(all, FrameSent);
    nghttp2_session_callbacks_set_on_header_callback(all, HeaderReceived);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, DataReceived);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, FrameReceived);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(all, InvalidFrameReceived);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, StreamClosed);
    nghttp2_session* session = nullptr;
    const int result = nghttp2_session_client_new(&session, all, call);
    nghttp2_session_callbacks_del(all);
    if (result != 0) throw std::bad_alloc();
    return session;
  }
};

Http2Call::Http2Call(const CallHeaders& headers, bool is_encrypted,
                     ReplyReader::IsHeartbeat is_heartbeat, std::chrono::nanoseconds timeout)
    : session_(Callbacks::NewSession(this), nghttp2_session_del),
      replies_(is_heartbeat),
      markers_(timeout) {
  const nghttp2_settings_entry settings[] = {
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kReceiveWindowBytes},
      {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, kReceiveWindowBytes / 2}};
  Check(nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, settings, std::size(settings)));
  Check(nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0,
                                              kReceiveWindowBytes));
  std::vector<nghttp2_nv> fields = {Header(":method", "POST"),
                                    Header(":scheme", is_encrypted ? "https" : "http"),
                                    Header(":path", headers.method),
                                    Header(":authority", headers.authority),
                                    Header("te", "trailers"),
                                    Header("content-type", "application/grpc"),
                                    Header("grpc-accept-encoding", "identity"),
                                    Header("user-agent", "reticle/" RETICLE_VERSION)};
  if (!headers.authorization.empty()) {
    fields.push_back(Header("authorization", headers.authorization, NGHTTP2_NV_FLAG_NO_INDEX));
  }
  const nghttp2_data_provider body{{}, Callbacks::NextFrameSize};
  stream_id_ =
      nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), &body, nullptr);
  Check(stream_id_);
}

void Http2Call::Send(Bytes head, const ByteRope& body) {
  if (end_) return;
  const int64_t size = std::ssize(head) + body.size();
  for (size_t i = 1; i < kMessagePrefixBytes; ++i) {
    prefix_[i] = static_cast<std::byte>(size >> 8 * (kMessagePrefixBytes - 1 - i));
  }
  head_ = head;
  body_.emplace(body);
  size_ = unsent_ = std::ssize(prefix_) + size;
  // This fails, harmlessly, if nghttp2 has not yet asked for data.
  nghttp2_session_resume_data(session_.get(), stream_id_);
}

void Http2Call::HalfClose() {
  is_half_closed_ = true;
  nghttp2_session_resume_data(session_.get(), stream_id_);
}

void Http2Call::Ping() { Check(nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr)); }

int64_t Http2Call::window_bytes() const {
  return nghttp2_session_get_remote_settings(session_.get(), NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
}

void Http2Call::Produce(Outbox& outbox) {
  outbox_ = &outbox;
  while (!end_) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
    if (size <= 0) return Check(size);
    outbox.AddCopy(std::as_bytes(std::span(bytes, size)));
  }
}

void Http2Call::AddData(Bytes frame_header, int64_t size) {
  outbox_->AddCopy(frame_header);
  int64_t left = size;
  const auto add = [&](Bytes& piece) {
    const int64_t part = std::min(left, std::ssize(piece));
    outbox_->AddView(piece.first(part));
    piece = piece.subspan(part);
    left -= part;
  };
  Bytes prefix = Bytes(prefix_).subspan(std::min(size_ - unsent_, std::ssize(prefix_)));
  add(prefix);
  add(head_);
  body_->Read(left, [&](Bytes piece) { outbox_->AddView(piece); });
  unsent_ -= size;
  if (markers_.Count(size, size_ - unsent_) &&
      nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, nullptr, 0) != 0) {
    throw std::bad_alloc();
  }
}

void Http2Call::Consume(Bytes bytes) {
  if (end_) return;
  Check(nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                                 bytes.size()));
}

void Http2Call::OnFrame(const nghttp2_frame& frame) {
  const uint8_t type = frame.hd.type;
  if (type == NGHTTP2_SETTINGS && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) {
    markers_.Acknowledge();
    progressed_ = true;
  } else if (type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR) {
    // A GOAWAY with no error needs nothing here: the call goes on, or else its stream is reset.
    const absl::string_view reason = AsText(frame.goaway.opaque_data, frame.goaway.opaque_data_len);
    End(absl::UnavailableError(absl::StrCat(
        "the server closed the connection: ", nghttp2_http2_strerror(frame.goaway.error_code), " ",
        Quoted(reason.substr(0, kMostReasonBytes)))));
  } else if ((type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
             (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
    End(replies_.FinalStatus());
  }
}

void Http2Call::End(const absl::Status& cause) {
  if (!end_) end_ = cause;
  unsent_ = 0;
}

void Http2Call::Check(int64_t result) {
  if (ran_out_of_memory_ || result == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  if (result < 0) End(Http2Violation(nghttp2_strerror(static_cast<int>(result))));
}

}  // namespace reticle::client
