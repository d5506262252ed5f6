#ifndef RETICLE_CLIENT_GRPC_LINK_H_
#define RETICLE_CLIENT_GRPC_LINK_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "client/grpc/stream.h"
#include "client/transport.h"
#include "reticle/session.h"

namespace reticle::client {

// What a message takes besides its pixels, rectangles and samples, at most.
inline constexpr int64_t kEnvelopeBytes = 64;

// A session on one node, over gRPC: the protocol and its timeouts, with no thought of failover.
// It takes only frames of Edits, and stacks that fit a message, which CheckNodeTakes has passed.
// When Send fails, Receive says why. After any other error it is useless.
class Link final : public Transport {
 public:
  // It adds what it sends to the byte counts in `status`, and must not outlive that.
  Link(std::shared_ptr<grpc::Channel> channel, const std::string& authorization,
       std::chrono::milliseconds timeout, SessionStatus& status);

  absl::StatusOr<Opened> Open(const OpenRequest& request) override;
  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override;
  absl::Status Release(uint32_t set_id) override;
  // The edits go in as many messages as they need.
  absl::Status Send(const Frame& frame, Wait wait) override;
  absl::StatusOr<Answer> Receive() override;
  bool Flush() override { return stream_.Flush(timeout_); }

 private:
  struct Set {
    SetShape shape;
    int64_t angle_work = 0;  // Of one sample at an angle, in multiplications.
  };

  // A frame that is due an answer.
  struct Unanswered {
    int64_t work = 0;
    // If it went as its samples' neighbours: how many those are, and how to blend them.
    int64_t neighbours = 0;
    std::vector<Blend> blends = {};
  };

  template <typename Kind>
  absl::StatusOr<Kind> Expect(Stream::Timeout timeout);
  // For a frame that the node takes as it is.
  absl::Status SendFrame(const Frame& frame, std::vector<Blend> blends);
  absl::Status SendMessage(const Frame& frame);
  // How long a node may be silent while it does this many multiplications.
  Stream::Timeout TimeoutFor(int64_t work) const;

  Stream stream_;
  const Stream::Timeout timeout_;
  SessionStatus& status_;

  // What Open learns.
  Limits limits_;
  bool takes_compact_sets_ = false;
  bool has_heartbeats_ = false;
  bool takes_subpixel_offsets_ = false;
  bool must_clear_nans_ = false;
  int64_t chunk_bytes_ = 0;
  Shape scene_;
  PixelType type_ = PixelType::kFloat32;

  std::map<uint32_t, Set> sets_;
  std::deque<Unanswered> unanswered_;  // Oldest first.
  int64_t total_work_ = 0;             // Of those.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_GRPC_LINK_H_
