#include "client/remote/http2/reply_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"
#include "proto/address.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

constexpr int64_t kMostHeartbeatBytes = 64;

// This mapping is the one in gRPC's doc/http-grpc-status-mapping.md.
absl::StatusCode CodeOfHttpStatus(absl::string_view status) {
  using enum absl::StatusCode;
  if (status == "400") return kInternal;
  if (status == "401") return kUnauthenticated;
  if (status == "403") return kPermissionDenied;
  if (status == "404") return kUnimplemented;
  if (status == "429" || status == "502" || status == "503" || status == "504") return kUnavailable;
  return kUnknown;
}

// Moves bytes from the front of `from` until `to` has `size`. Returns whether `to` is full.
bool FillFrom(absl::string_view& from, std::string& to, size_t size) {
  const size_t part = std::min(from.size(), size - to.size());
  to.append(from.begin(), from.begin() + part);
  from.remove_prefix(part);
  return to.size() == size;
}

}  // namespace

void ReplyReader::AddHeader(absl::string_view name, absl::string_view value) {
  if (name == ":status") http_status_ = std::string(value);
  if (name == "content-type") content_type_ = std::string(value);
  if (name == "grpc-status") grpc_status_ = std::string(value);
  if (name == "grpc-message") grpc_message_ = DecodePercentEscapes(value);
}

bool ReplyReader::IsGrpc() const {
  return http_status_ == "200" && absl::StartsWith(content_type_, "application/grpc");
}

absl::Status ReplyReader::AddBody(absl::string_view bytes) {
  if (!IsGrpc()) return FinalStatus();  // The body is probably a proxy's error page.
  while (!bytes.empty()) {
    if (prefix_.size() < kMessagePrefixBytes) {
      if (!FillFrom(bytes, prefix_, kMessagePrefixBytes)) break;
      RETICLE_RETURN_IF_ERROR(BeginMessage());
    }
    if (FillFrom(bytes, message_, message_bytes_)) RETICLE_RETURN_IF_ERROR(EndMessage());
  }
  return absl::OkStatus();
}

absl::Status ReplyReader::BeginMessage() {
  if (prefix_[0] != 0) return BadReplyError("the node's reply is compressed");
  message_bytes_ = 0;
  for (const char byte : prefix_) message_bytes_ = message_bytes_ << 8 | static_cast<uint8_t>(byte);
  const int64_t most = std::max(expects_more() ? expected_.front() : 0, kMostHeartbeatBytes);
  if (std::cmp_greater(message_bytes_, most)) {
    return BadReplyError(absl::StrCat("the node's reply has ", message_bytes_,
                                      " bytes, where at most ", most, " were due"));
  }
  message_.reserve(message_bytes_);
  return absl::OkStatus();
}

absl::Status ReplyReader::EndMessage() {
  prefix_.clear();
  std::string message = std::exchange(message_, {});
  if (std::ssize(message) <= kMostHeartbeatBytes && is_heartbeat_(message)) return absl::OkStatus();
  if (!expects_more()) return BadReplyError("the node sent a reply to no request");
  replies_.push_back(std::move(message));
  expected_.pop_front();
  return absl::OkStatus();
}

absl::Status ReplyReader::FinalStatus() const {
  if (grpc_status_) {
    int code = 0;
    if (!absl::SimpleAtoi(*grpc_status_, &code) || code < 0 ||
        code > static_cast<int>(absl::StatusCode::kUnauthenticated)) {
      return BadReplyError("the node's status is none of gRPC's");
    }
    if (code != 0) return {static_cast<absl::StatusCode>(code), grpc_message_};
  } else if (http_status_ != "200") {
    return {CodeOfHttpStatus(http_status_), absl::StrCat("HTTP status ", http_status_)};
  }
  if (!IsGrpc()) return BadReplyError("the server does not speak gRPC");
  if (!prefix_.empty()) return BadReplyError("the node's reply was cut short");
  return absl::UnavailableError("the stream ended");
}

std::string ReplyReader::Take() {
  std::string reply = std::move(replies_.front());
  replies_.pop_front();
  return reply;
}

}  // namespace reticle::client
