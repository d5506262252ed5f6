#include "server/rpc/translate.h"

#include <algorithm>

#include "proto/convert.h"
#include "proto/framing.h"
#include "util/status_macros.h"

namespace reticle::rpc {
namespace {

using Request = v1::ProcessSceneRequest;

template <typename T>
std::span<const T> Span(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

engine::SamplesRequest ToSamples(const v1::Samples& samples) {
  engine::SamplesRequest request{.set_id = samples.set_id()};
  if (samples.reticles_case() != v1::Samples::RETICLES_NOT_SET) {
    request.list = {.first = samples.range().first(),
                    .count = samples.range().count(),
                    .indices = Span(samples.indices().values()),
                    .dx = Span(samples.dx()),
                    .dy = Span(samples.dy()),
                    .degrees = Span(samples.angles().degrees())};
  }
  return request;
}

absl::StatusOr<engine::ControlRequest> ToOpen(const v1::Open& open) {
  RETICLE_ASSIGN_OR_RETURN(const PixelType type, FromProto(open.pixel_type()));
  RETICLE_ASSIGN_OR_RETURN(const Edge edge, FromProto(open.edge()));
  return engine::OpenRequest{FromProto(open.scene_shape()), type, edge, open.label(),
                             open.numerics_version()};
}

absl::StatusOr<engine::ControlRequest> ToAttach(const v1::Attach& attach) {
  const v1::Reticles& reticles =
      attach.has_recipe() ? attach.recipe().pattern() : attach.reticles();
  engine::AttachRequest request{attach.set_id(), {FromProto(reticles.shape()), reticles.count()}};
  if (reticles.digest().size() == sizeof(Digest::bytes)) {
    std::ranges::copy(reticles.digest(), request.digest.emplace().bytes.begin());
  }
  if (attach.has_recipe()) {
    RETICLE_ASSIGN_OR_RETURN(request.recipe, FromProto(attach.recipe()));
  }
  return request;
}

absl::StatusOr<engine::ControlRequest> ToControl(const Request& request, ByteRope pixels) {
  if (request.has_chunk()) return engine::ChunkRequest{std::move(pixels)};
  if (pixels.size() > 0) return absl::InvalidArgumentError("only a Chunk or a Frame has pixels");
  if (request.has_open()) return ToOpen(request.open());
  if (request.has_attach()) return ToAttach(request.attach());
  if (request.has_release()) return engine::ReleaseRequest{request.release().set_id()};
  return absl::InvalidArgumentError("the request is empty, or of a kind that this node lacks");
}

struct ResponseWriter {
  const NodeInfo& node;
  v1::ProcessSceneResponse& response;

  void operator()(const engine::Opened& opened) const {
    response.mutable_opened()->set_numerics_version(opened.numerics_version);
    ToProto(node, response.mutable_opened()->mutable_node());
  }

  void operator()(const engine::Attachment& attachment) const {
    v1::Attachment* out = response.mutable_attachment();
    out->set_set_id(attachment.set_id);
    out->set_state(!attachment.status.ok()  ? v1::Attachment::STATE_FAILED
                   : attachment.send_pixels ? v1::Attachment::STATE_SEND_PIXELS
                                            : v1::Attachment::STATE_READY);
    if (!attachment.status.ok()) ToProto(attachment.status, out->mutable_error());
  }

  void operator()(const engine::Released& released) const {
    response.mutable_released()->set_set_id(released.set_id);
  }

  void operator()(const engine::Answer& answer) const {
    v1::Answer* out = response.mutable_answer();
    out->set_id(answer.id);
    out->mutable_radiances()->Add(answer.radiances.begin(), answer.radiances.end());
    ToProto(answer.timings, out->mutable_timings());
    if (!answer.status.ok()) ToProto(answer.status, out->mutable_error());
  }
};

}  // namespace

void Deliver(ByteRope message, engine::Session& session) {
  Request request;
  const int64_t message_bytes = message.size();
  absl::StatusOr<ByteRope> pixels =
      DecodeRequest(std::exchange(message, {}), request, session.limits());
  if (!pixels.ok()) return session.OnBadRequest(pixels.status());
  if (request.has_frame()) {
    const v1::Frame& frame = request.frame();
    return session.OnFrame(
        {.id = frame.id(),
         .rects = Span(frame.rects()),
         .pixels = *std::move(pixels),
         .samples = frame.has_samples() ? std::optional(ToSamples(frame.samples())) : std::nullopt,
         .message_bytes = message_bytes});
  }
  absl::StatusOr<engine::ControlRequest> control = ToControl(request, *std::move(pixels));
  if (!control.ok()) return session.OnBadRequest(control.status());
  session.OnRequest(*std::move(control));
}

v1::ProcessSceneResponse ToResponse(const engine::Reply& reply, const NodeInfo& node) {
  v1::ProcessSceneResponse response;
  std::visit(ResponseWriter{node, response}, reply);
  return response;
}

}  // namespace reticle::rpc
