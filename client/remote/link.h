#ifndef RETICLE_CLIENT_REMOTE_LINK_H_
#define RETICLE_CLIENT_REMOTE_LINK_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/model/messages.h"
#include "reticle/reticle_set.h"

namespace reticle::client {

// A session on one node. After an error it is useless, and Failover makes another. GrpcLink is the
// real one, and tests have one that fails on cue. For one thread at a time.
class Link {
 public:
  virtual ~Link() = default;

  // This is the first call, and is made once.
  virtual absl::StatusOr<Opened> Open(const OpenRequest& request) = 0;

  // These two are like Transport's, but no frame may be due an answer.
  virtual absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                            const ReticleSet& pixels) = 0;
  virtual absl::Status Release(uint32_t set_id) = 0;

  // Takes a frame of Edits, or a stack that fits a message, and has let go of its pixels when it
  // returns. Receive skips the node's answer to an EditOnly frame. If this fails, Receive says why.
  virtual absl::Status Send(const Frame& frame) = 0;

  // Waits for the answer to the oldest frame that is due one.
  virtual absl::StatusOr<Answer> Receive() = 0;
  // Whether that answer has come. It does not wait.
  virtual bool CanReceive() = 0;

  // Makes Receive skip the answers to all the frames so far. The node still computes them.
  virtual void WithdrawAll() = 0;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_LINK_H_
