// Defines the handles of <reticle/c.h> that several files use, and guards the calls on a session.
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
  reticle::c::OwningProcess owner = {};

  // A forked child can use a pool, but an engine's threads stay with the parent.
  absl::Status CheckUsable() const {
    return is_in_place ? owner.Check("client") : absl::OkStatus();
  }
};

struct reticle_set {
  reticle::ReticleSet set;
};

struct reticle_samples {
  reticle::Samples samples;  // `count` is set for indices and angles too.
  std::vector<reticle::SubpixelOffset> frame_offsets = {};
};

struct reticle_session {
  reticle_client client;
  reticle::Session session;
  reticle::c::SceneSource scenes;
  std::deque<int64_t> due = {};  // How many radiances each uncollected frame has.
  reticle::c::OwningProcess owner = {};
  // The flag is set during a call. It is on the heap because an atomic cannot be moved.
  std::unique_ptr<std::atomic_flag> busy = std::make_unique<std::atomic_flag>();
};

// NOLINTEND(readability-identifier-naming)

namespace reticle::c {

// Runs `use`, which returns a Status or a StatusOr, unless the session is busy or inherited.
template <typename Use>
auto Borrow(reticle_session* session, const Use& use) -> decltype(use()) {
  RETICLE_REQUIRE(session);
  RETICLE_RETURN_IF_ERROR(session->owner.Check("session"));
  if (session->busy->test_and_set()) {
    return absl::FailedPreconditionError(
        "the session is already in a call: it is for one thread at a time, and its callbacks must "
        "not use it");
  }
  const absl::Cleanup done = [&] { session->busy->clear(); };
  return use();
}

// Runs a C function on a session.
inline int CallSession(reticle_session* session, absl::FunctionRef<absl::Status()> body) {
  return Call([&] { return Borrow(session, body); });
}

// Checks that the argument `radiances` has room for exactly `frames` times `samples`.
inline absl::Status CheckRadiances(const double* radiances, size_t count, int64_t frames,
                                   int64_t samples) {
  return CheckArray("radiances", radiances, count, "elements", {frames, samples}, [&] {
    return absl::StrCat(frames == 1 ? "" : absl::StrCat(frames, " frames of "), samples,
                        " samples");
  });
}

// Checks the argument `samples` of a call for a single frame.
inline absl::Status CheckSamplesOfFrame(const reticle_samples* samples) {
  RETICLE_REQUIRE(samples);
  if (samples->frame_offsets.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("the samples have frame offsets, which are only for stacks");
}

// The same, for a call that also has the argument `radiances`.
inline absl::Status CheckSamplesOfFrame(const reticle_samples* samples, const double* radiances,
                                        size_t count) {
  RETICLE_RETURN_IF_ERROR(CheckSamplesOfFrame(samples));
  return CheckRadiances(radiances, count, 1, samples->samples.count);
}

// Checks the arguments of a stack whose frames lie one after another.
absl::Status CheckPackedStack(const reticle_session& session, int64_t frames, const void* pixels,
                              size_t bytes, const reticle_samples* samples, const double* radiances,
                              size_t count);

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_HANDLES_H_
