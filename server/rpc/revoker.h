#ifndef RETICLE_SERVER_RPC_REVOKER_H_
#define RETICLE_SERVER_RPC_REVOKER_H_

#include <cstdint>
#include <list>
#include <memory>

#include "engine/serving/served_session.h"
#include "server/rpc/authenticator.h"
#include "util/mutex.h"

struct grpc_call;

namespace reticle::rpc {

// Ends the sessions whose token or certificate no longer names their tenant. Thread-safe.
class Revoker {
 public:
  // Accepted credentials are checked again only once they expire or the version changes.
  struct Validity {
    uint64_t version = 0;  // Authenticator::version(), as read just before they were accepted.
    absl::Time expiry;
  };

 private:
  struct Watched {
    Credentials credentials;
    std::shared_ptr<engine::ServedSession> session;
    std::shared_ptr<grpc_call> call;
    Validity validity;
    int failed_sweeps = 0;  // Reset to 0 by a sweep that accepts the credentials.
    absl::Status refusal;
  };

 public:
  using Handle = std::list<Watched>::iterator;

  explicit Revoker(const Authenticator& authenticator) : authenticator_(authenticator) {}

  // Watches a session that has started, until Forget.
  Handle Watch(Credentials credentials, Validity validity,
               std::shared_ptr<engine::ServedSession> session, grpc_call* call);
  void Forget(Handle handle);

  // Checks every watched session. Call this about once a second, after Authenticator::Reload.
  void Sweep();

 private:
  // Returns why the session's credentials are refused, or else renews their validity.
  absl::Status Check(Watched& watched) const;

  const Authenticator& authenticator_;

  Mutex mutex_;
  std::list<Watched> watched_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_REVOKER_H_
