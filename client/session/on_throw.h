#ifndef RETICLE_CLIENT_SESSION_ON_THROW_H_
#define RETICLE_CLIENT_SESSION_ON_THROW_H_

#include <exception>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace reticle::client {

// Calls `mend` if an exception ends the scope that holds the result. The library throws nothing,
// but the caller's own functions may, and so may any allocation. `mend` must not.
template <typename Mend>
[[nodiscard]] auto OnThrow(Mend mend) {
  return absl::MakeCleanup([mend = std::move(mend), before = std::uncaught_exceptions()] {
    if (std::uncaught_exceptions() > before) mend();
  });
}

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_ON_THROW_H_
