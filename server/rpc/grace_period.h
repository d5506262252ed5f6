#ifndef RETICLE_SERVER_RPC_GRACE_PERIOD_H_
#define RETICLE_SERVER_RPC_GRACE_PERIOD_H_

#include <chrono>
#include <optional>

namespace reticle::rpc {

// A file of credentials may be missing or empty on its way to being rewritten, which must not lock
// everyone out. One that stays so has been withdrawn.
class Grace {
 public:
  static constexpr std::chrono::seconds kLength{10};

  // Call one of these two after each reading of the file.
  void Reset() { since_.reset(); }
  bool IsOver() {
    const auto now = std::chrono::steady_clock::now();
    if (!since_) since_ = now;
    return now - *since_ >= kLength;
  }

 private:
  std::optional<std::chrono::steady_clock::time_point> since_;
};

}  // namespace reticle::rpc

#endif  // RETICLE_SERVER_RPC_GRACE_PERIOD_H_
