#ifndef RETICLE_CLIENT_SESSION_TRANSPORT_H_
#define RETICLE_CLIENT_SESSION_TRANSPORT_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "core/model/messages.h"
#include "core/model/scene_layout.h"
#include "reticle/reticle_set.h"

namespace reticle::client {

// Carries one session's requests to an engine, and its replies back. DirectTransport, in
// client/direct/direct_pool.cc, computes each frame in this process within Send. PoolTransport
// reaches a pool of nodes. Each is for one thread at a time.
class Transport {
 public:
  // How soon the caller wants a frame's answer.
  enum class Wait {
    kLater,  // A SceneView's pixels need only last until Send returns.
    kNow,    // They last until the answer has been received, so no copy need be kept.
  };

  // A stack is sent in parts, each of which is a Frame.
  struct PartLimits {
    int64_t frames = 0;  // The most in one part. With 0, each must go as a SceneView.
    int in_flight = 1;   // The most parts that may be due an answer.
  };

  // So is an adjoint.
  struct AdjointLimits {
    int64_t numbers = INT64_MAX;  // The most pixels in a part, and weights in one of several rows.
    int in_flight = 1;
  };

  // What is known of the stack that is being sent.
  struct StackOutlook {
    const SampleList& samples;
    SceneLayout layout;                 // Of each of its frames.
    const GpuImages* on_gpu = nullptr;  // If they are on gpu().
    int64_t frames_sent = 0;
    int64_t frames_left = 0;  // Those not yet sent, as far as they are known.
    bool is_end_known = true;
  };

  virtual ~Transport() = default;

  // This is the first call, and is made once.
  virtual absl::Status Open(const OpenRequest& request) = 0;

  // Attach uploads `pixels` if the engine lacks them, and the engine's refusal of the set is in the
  // Attachment. Neither call disturbs the frames that have been sent.
  virtual absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                            const ReticleSet& pixels) = 0;
  virtual absl::Status Release(uint32_t set_id) = 0;

  // The frame must not be EditOnly, and must hold a stack, an adjoint or a SceneView. After an
  // error it was not taken, and gets no answer. An adjoint's weights, and the pixels of a stack's
  // part, even one that goes as a SceneView, must last until its answer has been received, or it is
  // withdrawn. Ids never decrease among the frames that are due an answer. If `radiances` is given,
  // the transport may write the result there, and the Answer then has none. On a GPU it must.
  virtual absl::Status Send(const Frame& frame, Wait wait, Destination radiances) = 0;

  // The GPU that it computes on, if it can take pixels and give radiances in that one's memory.
  virtual std::optional<int> gpu() const { return std::nullopt; }

  // A stack calls this before each of its calls of Send and Receive, and ends with Withdraw. The
  // limits may change whenever the session moves, and a part that was sent before that may then be
  // answered with SendAgainError.
  virtual PartLimits PlanParts(const StackOutlook& stack) = 0;

  // An adjoint calls this in the same way.
  virtual AdjointLimits PlanAdjoint(const SampleList& /*samples*/) { return {}; }

  // Either calls this between two parts, so that a transport which never waits can be interrupted.
  virtual void BetweenParts() {}

  // Whether a stack may be column-major, if its frames have up to kMaxStackFrameBytes.
  virtual bool TakesColumns() const = 0;

  // Waits for the answer to the oldest frame that is due one. There must be such a frame.
  virtual Answer Receive() = 0;
  // Whether that answer has come. It does not wait.
  virtual bool CanReceive() = 0;

  // Forgets the frames from this id on, with or without answers, and lets go of their pixels. It
  // throws nothing and calls none of the caller's functions, so it can follow an exception from any
  // call here.
  virtual void Withdraw(uint64_t first_id) = 0;
};

// Tells the sender of a stack or an adjoint to withdraw its parts, and to cut and send them again.
// No node's error is equal to it.
inline absl::Status SendAgainError() {
  absl::Status status = absl::OutOfRangeError("the part must be cut again for another node");
  status.SetPayload("reticle/send-again", absl::Cord());
  return status;
}

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_TRANSPORT_H_
