// The handles that more than one file uses.
#ifndef RETICLE_CLIENT_C_HANDLES_H_
#define RETICLE_CLIENT_C_HANDLES_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "client/c/boundary.h"
#include "client/c/image_format.h"
#include "client/c/scene_source.h"
#include "core/model/limit_checks.h"
#include "reticle/c.h"
#include "reticle/reticle.h"

// NOLINTBEGIN(readability-identifier-naming): the header names them.

struct reticle_client {
  reticle::Client client;
  bool is_in_place = false;
  reticle::c::Origin origin = {};

  // A forked child can use a pool, but an engine's threads stay with the parent.
  absl::Status CheckUsable() const {
    return is_in_place ? origin.Check("client") : absl::OkStatus();
  }
};

struct reticle_set {
  reticle::ReticleSet set;
};

struct reticle_samples {
  reticle::Samples samples;  // Its `count` is right whichever kind of masks it has.
};

struct reticle_session {
  reticle_client client;
  reticle::Session session;
  reticle::c::SceneSource scenes;
  std::deque<int64_t> due = {};  // How many radiances each uncollected frame has.
  reticle::c::Origin origin = {};
  // Set during a call. It is apart so that the rest can be moved.
  std::unique_ptr<std::atomic_flag> busy = std::make_unique<std::atomic_flag>();
};

// NOLINTEND(readability-identifier-naming)

namespace reticle::c {

// Gives `use` the session to itself. It returns a Status or a StatusOr.
template <typename Use>
auto Borrow(reticle_session* session, const Use& use) -> decltype(use()) {
  RETICLE_REQUIRE(session);
  RETICLE_RETURN_IF_ERROR(session->origin.Check("session"));
  if (session->busy->test_and_set()) {
    return absl::FailedPreconditionError(
        "the session is already in a call: it is for one thread at a time, and its callbacks must "
        "not use it");
  }
  const absl::Cleanup done = [&] { session->busy->clear(); };
  return use();
}

// The body of a function on a session.
inline int CallSession(reticle_session* session, absl::FunctionRef<absl::Status()> body) {
  return Call([&] { return Borrow(session, body); });
}

// Checks the argument `radiances`.
inline absl::Status CheckRadiances(const double* radiances, size_t count, int64_t frames,
                                   int64_t samples) {
  return CheckArray("radiances", radiances, count, "elements", {frames, samples}, [&] {
    return absl::StrCat(frames == 1 ? "" : absl::StrCat(frames, " frames of "), samples,
                        " samples");
  });
}

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_HANDLES_H_
