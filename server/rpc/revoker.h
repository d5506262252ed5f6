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
  // Credentials that were good need no other check while both of these hold.
  struct Validity {
    uint64_t version = 0;  // The authenticator's, from before it accepted them.
    absl::Time expiry;
  };

 private:
  struct Watched {
    Credentials credentials;
    std::shared_ptr<engine::ServedSession> session;
    std::shared_ptr<grpc_call> call;
    Validity validity;
    int failed_sweeps = 0;  // In a row.
    absl::Status refusal;
  };

 public:
  using Handle = std::list<Watched>::iterator;

  explicit Revoker(const Authenticator& authenticator) : authenticator_(authenticator) {}

  // Watches a session that has started, until Forget.
  Handle Watch(Credentials credentials, Validity validity,
               std::shared_ptr<engine::ServedSession> session, grpc_call* call);
  void Forget(Handle handle);

  // Call it about once a second, after Authenticator::Reload.
  void Sweep();

 private:
  // Renews the validity, if they are good.
  absl::Status Check(Watched& watched) const;

  const Authenticator& authenticator_;

  Mutex mutex_;
  std::list<Watched> watched_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_REVOKER_H_
