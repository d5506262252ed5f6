#ifndef RETICLE_CLIENT_REMOTE_LINK_H_
#define RETICLE_CLIENT_REMOTE_LINK_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/remote/waiting.h"
#include "core/model/messages.h"
#include "reticle/reticle_set.h"

namespace reticle::client {

// A session on one member of a pool. After an error it is useless, and Failover makes another.
// GrpcLink reaches a node, LocalLink the engine in this process, and tests have one that fails on
// cue. For one thread at a time.
class Link {
 public:
  // A thread of the library's own, which must not touch the session's status or call the caller's
  // functions.
  struct Borrower {
    Waiter waiter;
    SessionStatus status;  // The link counts the bytes that it sends here.
  };

  // No more than a window of bytes can be sent in each round trip.
  struct Path {
    Seconds round_trip{};
    int64_t window_bytes = 0;
  };

  virtual ~Link() = default;

  // This is the first call, and is made once.
  virtual absl::StatusOr<Opened> Open(const OpenRequest& request) = 0;

  // These two are like Transport's, but no frame may be due an answer.
  virtual absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                            const ReticleSet& pixels) = 0;
  virtual absl::Status Release(uint32_t set_id) = 0;

  // Takes a frame of Edits, or a part that fits a message, and has let go of its pixels when it
  // returns. Receive skips the node's answer to an EditOnly frame. If this fails, Receive says why.
  // A link to this process also takes a SceneView, and a part of any size.
  virtual absl::Status Send(const Frame& frame) = 0;

  // Waits for the answer to the oldest frame that is due one.
  virtual absl::StatusOr<Answer> Receive() = 0;
  // Whether that answer has come. It does not wait.
  virtual bool CanReceive() = 0;

  // Makes Receive skip the answers to all the frames so far. The node still computes them.
  virtual void WithdrawAll() = 0;

  // The calls below serve a stack that is dealt.

  // The borrower must last until the next is set. With null, the link is the session's again.
  virtual void SetBorrower(Borrower* borrower) = 0;
  // Comes before Open, which then asks for the set too. That saves the next call, which must be the
  // same Attach, a round trip. The request must last until then.
  virtual void AttachWithOpen(const AttachRequest& /*request*/) {}
  // Waits until Receive would not or, if no answer is due, until the node is done with the frames
  // that were withdrawn. It ends early, with no harm to the link, if the borrower is woken and
  // `stop` is then true.
  virtual void AwaitAnswer(absl::FunctionRef<bool()> /*stop*/) {}
  // Ends the session without waiting. The link can then only be destroyed.
  virtual void Close() {}
  // As measured so far. The link must be open.
  virtual Path path() const { return {}; }
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_LINK_H_
