#include "client/remote/failures.h"

#include "absl/strings/cord.h"

namespace reticle::client {
namespace {

constexpr char kFoundByClient[] = "reticle/found-by-client";

absl::Status Marked(absl::Status status) {
  status.SetPayload(kFoundByClient, absl::Cord());
  return status;
}

bool IsMarked(const absl::Status& status) { return status.GetPayload(kFoundByClient).has_value(); }

// A broken connection is any of these, since a proxy may report it as a reset or an HTTP error.
bool HasCodeOfBreak(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsInternal(status) ||
         absl::IsUnknown(status);
}

}  // namespace

absl::Status SilenceError(absl::string_view message) {
  return Marked(absl::DeadlineExceededError(message));
}

absl::Status BadReplyError(absl::string_view message) {
  return Marked(absl::InternalError(message));
}

bool IsTransient(const absl::Status& status) {
  return HasCodeOfBreak(status) || absl::IsAborted(status) || absl::IsResourceExhausted(status) ||
         absl::IsDeadlineExceeded(status);
}

bool IsBreak(const absl::Status& status) { return HasCodeOfBreak(status) && !IsMarked(status); }

bool IsSilence(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) && IsMarked(status);
}

bool IsStall(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) && !IsMarked(status);
}

}  // namespace reticle::client
