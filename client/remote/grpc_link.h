#ifndef RETICLE_CLIENT_REMOTE_GRPC_LINK_H_
#define RETICLE_CLIENT_REMOTE_GRPC_LINK_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "client/remote/frame_packer.h"
#include "client/remote/http2/stream.h"
#include "client/remote/link.h"
#include "reticle/session.h"
#include "reticle/v1/reticle.pb.h"

namespace reticle::client {

// What a message takes besides its pixels, rectangles and samples, at most.
inline constexpr int64_t kEnvelopeBytes = 64;

// Tells the Stream of a GrpcLink which of the node's messages are heartbeats.
bool IsHeartbeat(const std::string& message);

// A Link over gRPC: the protocol's messages, and their timeouts.
class GrpcLink final : public Link {
 public:
  // It adds what it sends to the byte counts in `status`, and must not outlive that.
  GrpcLink(std::unique_ptr<Stream> stream, std::chrono::milliseconds timeout,
           SessionStatus& status);

  absl::StatusOr<Opened> Open(const OpenRequest& request) override;
  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override;
  absl::Status Release(uint32_t set_id) override;
  // The edits go in as many messages as they need.
  absl::Status Send(const Frame& frame) override;
  bool CanReceive() override;
  absl::StatusOr<Answer> Receive() override;
  void WithdrawAll() override;
  void SetBorrower(Borrower* borrower) override;
  void AttachWithOpen(const AttachRequest& request) override { early_attach_ = &request; }
  void AwaitAnswer(absl::FunctionRef<bool()> stop) override;
  void Close() override { stream_->HalfClose(); }
  Path path() const override { return path_; }

 private:
  // Returns the bytes sent: none if the stream has ended.
  int64_t SendMessage(const v1::ProcessSceneRequest& request, const ByteRope& pixels,
                      Stream::Timeout timeout);
  // Attaches the set, and sends its pixels if the node lacks them.
  absl::StatusOr<Attachment> Upload(const AttachRequest& request, const ReticleSet& pixels);
  // For a frame that fits one message.
  absl::Status SendWhole(const Frame& frame);
  // Each sends a request that has no pixels. Ask also receives its reply.
  void Post(const v1::ProcessSceneRequest& request, Stream::Timeout timeout);
  template <typename Kind>
  absl::StatusOr<Kind> Ask(const v1::ProcessSceneRequest& request, Stream::Timeout timeout);
  // Passes over the answers that nobody wants.
  template <typename Kind>
  absl::StatusOr<Kind> ReceiveWanted(Stream::Timeout timeout);
  template <typename Kind>
  absl::StatusOr<Kind> ReceiveNext(Stream::Timeout timeout);

  const std::unique_ptr<Stream> stream_;
  const Stream::Timeout timeout_;
  SessionStatus& sessions_status_;
  SessionStatus* status_ = &sessions_status_;  // Or a borrower's.

  const AttachRequest* early_attach_ = nullptr;

  // What Open learns.
  Limits limits_;
  Path path_ = {.round_trip = Seconds::max()};
  int64_t chunk_bytes_ = 0;
  Shape scene_;
  PixelType type_ = PixelType::kFloat32;

  // For each frame that the node has yet to answer, oldest first, whether its answer is wanted. It
  // is not if the frame has only edits, or was withdrawn.
  std::deque<bool> wanted_;
  FramePacker packer_;
  std::string head_;  // Kept between messages only to save allocations.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_GRPC_LINK_H_
