#include "server/rpc/revoker.h"

#include <grpc/grpc.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace reticle::rpc {
namespace {

// One failed sweep ends no session, since the token file may have been read half written.
constexpr int kSweepsToEnd = 2;
// An orderly end waits for the session's answers to be computed and read, which may be never.
constexpr int kSweepsToCancel = 4;

}  // namespace

Revoker::Handle Revoker::Watch(Credentials credentials, Validity validity,
                               std::shared_ptr<engine::ServedSession> session, grpc_call* call) {
  grpc_call_ref(call);
  Watched watched{std::move(credentials), std::move(session), {call, grpc_call_unref}, validity};
  const MutexLock lock(mutex_);
  return watched_.insert(watched_.end(), std::move(watched));
}

void Revoker::Forget(Handle handle) {
  std::list<Watched> gone;  // The entry is destroyed after the lock is released.
  const MutexLock lock(mutex_);
  gone.splice(gone.end(), watched_, handle);
}

absl::Status Revoker::Check(Watched& watched) const {
  const uint64_t version = authenticator_.version();
  if (watched.validity.version == version && absl::Now() <= watched.validity.expiry) {
    return absl::OkStatus();
  }
  const absl::StatusOr<Admission> admitted = authenticator_.Admit(watched.credentials);
  if (!admitted.ok()) {
    return absl::UnauthenticatedError(
        absl::StrCat("the session's credential has been revoked: ", admitted.status().message()));
  }
  if (admitted->tenant != watched.session->caller().tenant) {
    return absl::UnauthenticatedError("the session's token now belongs to another tenant");
  }
  watched.validity = {version, admitted->expiry};
  return absl::OkStatus();
}

void Revoker::Sweep() {
  std::vector<Watched> due;
  {
    const MutexLock lock(mutex_);
    for (Watched& watched : watched_) {
      // A session that has been told to end is not checked again, even if its token returns.
      if (watched.failed_sweeps < kSweepsToEnd) watched.refusal = Check(watched);
      if (watched.refusal.ok()) {
        watched.failed_sweeps = 0;
      } else if (++watched.failed_sweeps >= kSweepsToEnd) {
        due.push_back(watched);
      }
    }
  }
  // No lock is held here, since gRPC may finish the call, and so call Forget, on this thread.
  for (const Watched& watched : due) {
    watched.session->End(watched.refusal);
    if (watched.failed_sweeps < kSweepsToCancel) continue;
    // Unlike ServerContext::TryCancel, this tells the client why, so that it does not retry.
    grpc_call_cancel_with_status(watched.call.get(), GRPC_STATUS_UNAUTHENTICATED,
                                 std::string(watched.refusal.message()).c_str(), nullptr);
  }
}

}  // namespace reticle::rpc
