#ifndef RETICLE_CLIENT_SESSION_TRANSPORT_H_
#define RETICLE_CLIENT_SESSION_TRANSPORT_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/model/messages.h"
#include "reticle/reticle_set.h"

namespace reticle::client {

// Carries one session's requests to an engine, and its replies back. There are three:
//
//   DirectTransport   calls an engine in this process;
//   Link              speaks gRPC to one node, and is useless after an error;
//   Failover          wraps one Link after another, and hides their errors.
//
// Tests give Failover a scripted one in place of Link. Each is for one thread at a time.
class Transport {
 public:
  // How soon the caller wants a frame's answer.
  enum class Wait {
    kLater,  // A SceneView's pixels need only last until Send returns.
    kNow,    // They last until the answer has been received, so no copy need be kept.
  };

  // How a stack should be cut up.
  struct StackTerms {
    int64_t frames = 0;  // The most in one Send. With 0, each must go as a SceneView.
    int parts_in_flight = 1;
  };

  virtual ~Transport() = default;

  // The first call, and only that.
  virtual absl::StatusOr<Opened> Open(const OpenRequest& request) = 0;

  // Uploads `pixels` if the engine lacks them. The engine's refusal of the set is in the
  // Attachment. Neither call disturbs the frames already sent, but a Link must have received their
  // answers first.
  virtual absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                            const ReticleSet& pixels) = 0;
  virtual absl::Status Release(uint32_t set_id) = 0;

  // After an error the frame was not taken, and gets no answer. A frame with no result gets none
  // either. A stack's pixels must last until its answer has been received, or it is withdrawn. Ids
  // never decrease among the frames that are due an answer.
  virtual absl::Status Send(const Frame& frame, Wait wait) = 0;

  // The same for a stack whose radiances have a place to go. If it writes them there, the Answer
  // has none.
  virtual absl::Status SendInto(const Frame& frame, std::span<double> /*radiances*/) {
    return Send(frame, Wait::kLater);
  }

  // For a stack with these samples. They may change whenever the session moves.
  virtual StackTerms TermsFor(const SampleList& /*samples*/) const { return {}; }

  // Whether a stack may be column-major. If so, TermsFor never asks for a SceneView.
  virtual bool TakesColumns() const { return false; }

  // The answer to the oldest frame that is due one. There must be such a frame.
  virtual absl::StatusOr<Answer> Receive() = 0;
  // Whether that answer has come. It does not wait.
  virtual bool CanReceive() { return true; }

  // Forgets the frames from this id on, with or without answers, and lets go of their pixels. It
  // throws nothing and calls none of the caller's functions, so it can follow an exception from any
  // call here.
  virtual void Withdraw(uint64_t /*first_id*/) {}
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_TRANSPORT_H_
