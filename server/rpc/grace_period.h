#ifndef RETICLE_SERVER_RPC_GRACE_PERIOD_H_
#define RETICLE_SERVER_RPC_GRACE_PERIOD_H_

#include <chrono>
#include <optional>

namespace reticle::rpc {

// A file of credentials may be missing or empty on its way to being rewritten, which must not lock
// everyone out. A file that stays unusable for this whole period counts as withdrawn.
class GracePeriod {
 public:
  static constexpr std::chrono::seconds kLength{10};

  // Call Reset after each good reading of the file, and IsOver after each bad one.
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
