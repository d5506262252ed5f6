#include "client/remote/grpc_link.h"

#include <algorithm>
#include <utility>

#include "client/remote/edits.h"
#include "client/remote/failures.h"
#include "client/session/set_source.h"
#include "proto/codec.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// What a reply may take besides its radiances.
constexpr int64_t kOtherReplyBytes = 64 << 10;
// A busy node speaks at least this often, so that on_wait can soon tell it from a frozen one.
constexpr std::chrono::milliseconds kLongestHeartbeat{500};
// No node takes less than this: see reticled --max-message-bytes.
constexpr int32_t kLeastMessageBytes = 4096;

int64_t WireBytes(const Edits& edits) {
  return edits.pixels.size() + std::ssize(edits.rects) * kRectWireBytes;
}

absl::Status StreamHasEnded() { return absl::UnavailableError("the stream has ended"); }

}  // namespace

bool IsHeartbeat(const std::string& message) {
  v1::ProcessSceneResponse response;
  return response.ParseFromString(message) && response.has_heartbeat();
}

GrpcLink::GrpcLink(std::unique_ptr<Stream> stream, std::chrono::milliseconds timeout,
                   SessionStatus& status)
    : stream_(std::move(stream)), timeout_(WithoutOverflow(timeout)), sessions_status_(status) {}

int64_t GrpcLink::SendMessage(const v1::ProcessSceneRequest& request, const ByteRope& pixels,
                              Stream::Timeout timeout) {
  EncodeUpToPixels(request, pixels.size(), head_);
  return stream_->Send(head_, pixels, timeout) ? std::ssize(head_) + pixels.size() : 0;
}

template <typename Kind>
absl::StatusOr<Kind> GrpcLink::ReceiveNext(Stream::Timeout timeout) {
  RETICLE_ASSIGN_OR_RETURN(const std::string message, stream_->Receive(timeout));
  v1::ProcessSceneResponse response;
  if (!response.ParseFromString(message)) {
    return BadReplyError("the node's reply is not a ProcessSceneResponse");
  }
  absl::StatusOr<Reply> reply = FromProto(response);
  if (!reply.ok()) return BadReplyError(reply.status().message());
  if (Kind* expected = std::get_if<Kind>(&*reply)) return std::move(*expected);
  return BadReplyError("the node's reply is not to the request that was due");
}

template <typename Kind>
absl::StatusOr<Kind> GrpcLink::ReceiveWanted(Stream::Timeout timeout) {
  for (; !wanted_.empty() && !wanted_.front(); wanted_.pop_front()) {
    RETICLE_RETURN_IF_ERROR(ReceiveNext<Answer>(timeout).status());
  }
  return ReceiveNext<Kind>(timeout);
}

void GrpcLink::Post(const v1::ProcessSceneRequest& request, Stream::Timeout timeout) {
  stream_->Expect(kOtherReplyBytes);
  SendMessage(request, {}, timeout);
}

template <typename Kind>
absl::StatusOr<Kind> GrpcLink::Ask(const v1::ProcessSceneRequest& request,
                                   Stream::Timeout timeout) {
  const Clock::time_point asked = Clock::now();
  Post(request, timeout);
  if (request.has_open() && early_attach_ != nullptr) Post(ToProto(*early_attach_), timeout);
  absl::StatusOr<Kind> reply = ReceiveWanted<Kind>(timeout);
  path_.round_trip = std::min<Seconds>(path_.round_trip, Clock::now() - asked);
  return reply;
}

absl::StatusOr<Opened> GrpcLink::Open(const OpenRequest& request) {
  OpenRequest opening = request;
  opening.heartbeat = std::clamp(std::chrono::floor<std::chrono::milliseconds>(timeout_ / 4),
                                 std::chrono::milliseconds(1), kLongestHeartbeat);
  RETICLE_ASSIGN_OR_RETURN(Opened opened, Ask<Opened>(ToProto(opening), timeout_ / 2));
  limits_ = opened.node.limits;
  path_.window_bytes = std::max<int64_t>(stream_->window_bytes(), kLeastMessageBytes);
  if (limits_.message_bytes < kLeastMessageBytes || limits_.rects_per_frame < 1) {
    return BadReplyError("the node's limits leave no room for a frame");
  }
  chunk_bytes_ = std::min(kChunkBytes, limits_.message_bytes - kEnvelopeBytes);
  if (opened.part_bytes > 0) {
    chunk_bytes_ =
        std::min(chunk_bytes_, std::max<int64_t>(opened.part_bytes, sizeof(SparseRecord)));
  }
  scene_ = request.scene;
  type_ = request.type;
  return opened;
}

absl::StatusOr<Attachment> GrpcLink::Attach(const AttachRequest& request,
                                            const ReticleSet& pixels) {
  RETICLE_ASSIGN_OR_RETURN(Attachment attachment, Upload(request, pixels));
  if (attachment.status.ok()) packer_.Attach(request, pixels);
  return attachment;
}

absl::StatusOr<Attachment> GrpcLink::Upload(const AttachRequest& request,
                                            const ReticleSet& pixels) {
  RETICLE_ASSIGN_OR_RETURN(Attachment attachment,
                           std::exchange(early_attach_, nullptr) != nullptr
                               ? ReceiveNext<Attachment>(timeout_)
                               : Ask<Attachment>(ToProto(request), timeout_));
  if (!attachment.send_pixels) return attachment;
  stream_->Expect(kOtherReplyBytes);
  const v1::ProcessSceneRequest message = ToProto(ChunkRequest{});
  RETICLE_RETURN_IF_ERROR(ForEachChunk(pixels.source(), chunk_bytes_, [&](const ByteRope& chunk) {
    const int64_t sent = SendMessage(message, chunk, timeout_);
    status_->upload_bytes += sent;
    return sent > 0;  // If the stream has ended, waiting for the reply finds out why.
  }));
  RETICLE_ASSIGN_OR_RETURN(attachment, ReceiveNext<Attachment>(timeout_));
  if (attachment.send_pixels) return BadReplyError("the node asked for a set's pixels twice");
  return attachment;
}

absl::Status GrpcLink::Release(uint32_t set_id) {
  packer_.Release(set_id);
  return Ask<Released>(ToProto(ReleaseRequest{set_id}), timeout_).status();
}

absl::Status GrpcLink::Send(const Frame& frame) {
  if (const SampledStack* stack = frame.stack()) {
    std::optional<SampledStack> partial = packer_.Pack(*stack, {scene_, frame.PixelTypeIn(type_)});
    if (partial) return SendWhole({.id = frame.id, .operation = *std::move(partial)});
  }
  const Edits& edits = std::get<Edits>(frame.scene);
  if (edits.rects.empty()) return SendWhole(frame);
  const int64_t room = limits_.message_bytes - kEnvelopeBytes;
  const auto fits_with_operation = [&](const Edits& part) {
    return WireBytes(part) + MostOperationBytes(frame) <= room ||
           WireBytes(part) + EncodedOperationBytes(frame) <= room;
  };
  if (std::ssize(edits.rects) <= limits_.rects_per_frame && fits_with_operation(edits)) {
    return SendWhole(frame);
  }
  // Frames of edits alone go first, and the samples travel with the last part.
  std::vector<Edits> parts = Split(edits, frame.PixelTypeIn(type_), limits_.rects_per_frame, room);
  if (!fits_with_operation(parts.back())) parts.emplace_back();
  for (Edits& part : std::span(parts).first(parts.size() - 1)) {
    RETICLE_RETURN_IF_ERROR(SendWhole({.scene = std::move(part)}));
  }
  return SendWhole({frame.id, std::move(parts.back()), frame.operation, frame.layers});
}

absl::Status GrpcLink::SendWhole(const Frame& frame) {
  const ByteRope weights =
      frame.adjoint() != nullptr ? ByteRope({frame.adjoint()->weights.bytes()}) : ByteRope();
  const ByteRope& pixels = frame.has_scene()          ? std::get<Edits>(frame.scene).pixels
                           : frame.stack() != nullptr ? frame.stack()->scenes.pixels
                                                      : weights;
  wanted_.push_back(frame.has_result());
  stream_->Expect(kOtherReplyBytes + frame.AnswerSize(scene_) * int64_t{sizeof(double)});
  const int64_t sent = SendMessage(ToProto(frame), pixels, timeout_);
  status_->frame_bytes += sent;
  return sent > 0 ? absl::OkStatus() : StreamHasEnded();
}

bool GrpcLink::CanReceive() {
  return stream_->CanReceive(std::ranges::find(wanted_, true) - wanted_.begin() + 1);
}

absl::StatusOr<Answer> GrpcLink::Receive() {
  absl::StatusOr<Answer> answer = ReceiveWanted<Answer>(timeout_);
  if (!wanted_.empty()) wanted_.pop_front();
  return answer;
}

void GrpcLink::WithdrawAll() { std::ranges::fill(wanted_, false); }

void GrpcLink::SetBorrower(Borrower* borrower) {
  status_ = borrower != nullptr ? &borrower->status : &sessions_status_;
  stream_->SetWaiter(borrower != nullptr ? &borrower->waiter : nullptr);
}

void GrpcLink::AwaitAnswer(absl::FunctionRef<bool()> stop) {
  const int64_t unwanted = std::ranges::find(wanted_, true) - wanted_.begin();
  stream_->AwaitReplies(std::min(unwanted + 1, std::ssize(wanted_)), timeout_, stop);
}

}  // namespace reticle::client
