#include "client/grpc/link.h"

#include <algorithm>

#include "client/grpc/edits.h"
#include "client/grpc/failures.h"
#include "client/grpc/fallbacks.h"
#include "core/features.h"
#include "core/missing.h"
#include "core/resampling.h"
#include "proto/codec.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// The time that a node with no heartbeats is allowed for each multiplication: about thirty times
// what one core takes.
constexpr std::chrono::nanoseconds kTimePerMultiplication{10};
// More work than this earns no more time, which keeps sums of it from overflowing.
constexpr int64_t kMostWork = int64_t{1} << 44;
// The time that a pixel may take to upload, in multiplications.
constexpr int64_t kUploadWorkPerPixel = 10;

int64_t WireBytes(const Edits& edits) {
  return edits.pixels.size() + std::ssize(edits.rects) * kRectWireBytes;
}

// The multiplications that make one reticle from a template.
int64_t ResamplingWork(const AttachRequest& request) {
  if (!request.recipe) return 0;
  const Resampling resampling{.source = request.shape.reticle,
                              .reticle = request.recipe->shape,
                              .interpolation = request.recipe->interpolation};
  return request.recipe->shape.pixels() * CostPerPixel(resampling);
}

absl::Status StreamHasEnded() { return absl::UnavailableError("the stream has ended"); }

}  // namespace

Link::Link(std::shared_ptr<grpc::Channel> channel, const std::string& authorization,
           std::chrono::milliseconds timeout, SessionStatus& status)
    : stream_(std::move(channel), authorization),
      timeout_(std::min<std::chrono::milliseconds>(timeout, std::chrono::years(100))),
      status_(status) {}

template <typename Kind>
absl::StatusOr<Kind> Link::Expect(Stream::Timeout timeout) {
  while (true) {
    RETICLE_ASSIGN_OR_RETURN(const v1::ProcessSceneResponse response, stream_.Receive(timeout));
    // Frames with no samples have the id 0, and nobody waits for their answers.
    if (response.has_answer() && response.answer().id() == 0) continue;
    absl::StatusOr<Reply> reply = FromProto(response);
    if (!reply.ok()) return BadReplyError(reply.status().message());
    if (Kind* expected = std::get_if<Kind>(&*reply)) return std::move(*expected);
    return BadReplyError("the node's reply is not to the request that was due");
  }
}

absl::StatusOr<Opened> Link::Open(const OpenRequest& request) {
  OpenRequest opening = request;
  opening.heartbeat = std::max(std::chrono::floor<std::chrono::milliseconds>(timeout_ / 4),
                               std::chrono::milliseconds(1));
  const v1::ProcessSceneRequest message = ToProto(opening);
  // Protobuf refuses strings that are not UTF-8. Checking here gives a clearer error than the node
  // could.
  if (!v1::Open().ParseFromString(message.open().SerializeAsString())) {
    return absl::InvalidArgumentError(request.required_features.empty()
                                          ? "the label is not UTF-8"
                                          : "the label or a feature's name is not UTF-8");
  }
  stream_.Send(message, {}, timeout_ / 2);
  RETICLE_ASSIGN_OR_RETURN(Opened opened, Expect<Opened>(timeout_ / 2));
  limits_ = opened.node.limits;
  takes_compact_sets_ = Lists(opened.node, kCompactSetsFeature);
  has_heartbeats_ = Lists(opened.node, kHeartbeatsFeature);
  chunk_bytes_ = std::min(kChunkBytes, limits_.message_bytes - kEnvelopeBytes);
  if (opened.part_bytes > 0) {
    chunk_bytes_ = std::min(chunk_bytes_, std::max<int64_t>(opened.part_bytes, sizeof(float)));
  }
  takes_subpixel_offsets_ = Lists(opened.node, kSubpixelOffsetsFeature);
  must_clear_nans_ =
      SkipsNans(request.missing, request.type) && !Lists(opened.node, kSkipMissingFeature);
  scene_ = request.scene;
  type_ = request.type;
  return opened;
}

absl::StatusOr<Attachment> Link::Attach(const AttachRequest& request, const ReticleSet& pixels) {
  if (!request.values.empty() && !takes_compact_sets_) {
    RETICLE_ASSIGN_OR_RETURN(const ReticleSet floats, AsFloats(pixels));
    return Attach({request.set_id, request.shape, floats.digest()}, floats);
  }
  const Set set{request.sampled_shape(), ResamplingWork(request)};
  sets_[request.set_id] = set;
  stream_.Send(ToProto(request), {}, timeout_);
  // A reply may wait for another client to upload the set, or for the node to make it.
  const Stream::Timeout timeout =
      TimeoutFor(request.shape.pixels() * kUploadWorkPerPixel + set.angle_work * set.shape.count);
  while (true) {
    RETICLE_ASSIGN_OR_RETURN(Attachment attachment, Expect<Attachment>(timeout));
    if (!attachment.status.ok()) sets_.erase(request.set_id);
    if (!attachment.send_pixels) return attachment;
    const v1::ProcessSceneRequest message = ToProto(ChunkRequest{});
    RETICLE_RETURN_IF_ERROR(ForEachChunk(pixels, chunk_bytes_, [&](const ByteRope& chunk) {
      const int64_t sent = stream_.Send(message, chunk, timeout_);
      status_.upload_bytes += sent;
      return sent > 0;  // If the stream has ended, waiting for the reply finds out why.
    }));
  }
}

absl::Status Link::Release(uint32_t set_id) {
  sets_.erase(set_id);
  stream_.Send(ToProto(ReleaseRequest{set_id}), {}, timeout_);
  return Expect<Released>(timeout_).status();
}

absl::Status Link::Send(const Frame& frame, Wait /*wait*/) {
  if (stream_.Ended()) return StreamHasEnded();
  if (takes_subpixel_offsets_ || !frame.samples || HasWholeOffsets(*frame.samples)) {
    return SendFrame(frame, {});
  }
  Frame whole = frame;
  RETICLE_ASSIGN_OR_RETURN(
      std::vector<Blend> blends,
      ReplaceWithNeighbours(*whole.samples, sets_[frame.samples->set_id].shape, scene_));
  return SendFrame(whole, std::move(blends));
}

absl::Status Link::SendFrame(const Frame& frame, std::vector<Blend> blends) {
  if (frame.has_result()) {
    const Set set = frame.samples ? sets_[frame.samples->set_id] : Set{};
    const bool at_angles = frame.samples && !frame.samples->degrees().empty();
    const int64_t each = at_angles ? set.angle_work : set.shape.reticle.pixels();
    const int64_t size = frame.AnswerSize(scene_);
    unanswered_.push_back(
        {std::min(size, kMostWork / std::max<int64_t>(each, 1)) * each, size, std::move(blends)});
    total_work_ += unanswered_.back().work;
  }
  if (std::holds_alternative<StackPixels>(frame.scene)) return SendMessage(frame);
  const Edits& edits = std::get<Edits>(frame.scene);
  if (edits.rects.empty()) return SendMessage(frame);
  const int64_t room = limits_.message_bytes - kEnvelopeBytes;
  const int64_t last_room = room - EncodedWorkBytes(frame);
  if (WireBytes(edits) <= last_room && std::ssize(edits.rects) <= limits_.rects_per_frame) {
    return SendMessage(frame);
  }
  // Frames of edits alone go first, and the samples travel with the last part.
  std::vector<Edits> parts = Split(edits, PixelBytes(type_), limits_.rects_per_frame, room);
  if (WireBytes(parts.back()) > last_room) parts.emplace_back();
  for (Edits& part : std::span(parts).first(parts.size() - 1)) {
    RETICLE_RETURN_IF_ERROR(SendMessage({.scene = std::move(part)}));
  }
  return SendMessage(
      {frame.id, std::move(parts.back()), frame.samples, frame.layers, frame.compose});
}

absl::Status Link::SendMessage(const Frame& frame) {
  const auto* stack = std::get_if<StackPixels>(&frame.scene);
  const ByteRope& pixels = stack != nullptr ? stack->pixels : std::get<Edits>(frame.scene).pixels;
  // The node may not read this until it has computed the frames before it.
  const auto send = [&](const ByteRope& bytes) {
    return stream_.Send(ToProto(frame), bytes, TimeoutFor(total_work_));
  };
  const int64_t sent = must_clear_nans_ ? send(WithoutNans(pixels, type_)) : send(pixels);
  status_.frame_bytes += sent;
  return sent > 0 ? absl::OkStatus() : StreamHasEnded();
}

absl::StatusOr<Answer> Link::Receive() {
  // If Send failed, no work was recorded, and this waits only to learn why the stream ended.
  Unanswered due;
  if (!unanswered_.empty()) {
    due = std::move(unanswered_.front());
    unanswered_.pop_front();
  }
  total_work_ -= due.work;
  RETICLE_ASSIGN_OR_RETURN(Answer answer, Expect<Answer>(TimeoutFor(due.work)));
  if (due.blends.empty() || !answer.status.ok()) return answer;
  if (std::ssize(answer.radiances) != due.neighbours) {
    return BadReplyError("the node's answer is not to the frame that was due");
  }
  std::vector<double> blended(due.blends.size());
  BlendNeighbours(due.blends, answer.radiances, blended);
  answer.radiances = std::move(blended);
  return answer;
}

Stream::Timeout Link::TimeoutFor(int64_t work) const {
  if (has_heartbeats_) return timeout_;
  return timeout_ + std::min(work, kMostWork) * kTimePerMultiplication;
}

}  // namespace reticle::client
