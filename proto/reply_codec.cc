// The half of codec.h that is for replies.
#include <algorithm>

#include "proto/codec.h"
#include "proto/convert.h"

namespace reticle {
namespace {

Answer ReadAnswer(const v1::Answer& message) {
  Answer answer{message.id(), FromProto(message.error()), ToVector(message.radiances()),
                FromProto(message.timings()), !message.rows().empty()};
  if (answer.in_rows) {
    answer.radiances.resize(message.rows().size() / sizeof(double));
    std::copy_n(message.rows().data(), answer.radiances.size() * sizeof(double),
                reinterpret_cast<char*>(answer.radiances.data()));
  }
  if (message.has_advice()) {
    answer.advice = Advice{FromProto(message.advice().load()), message.advice().has_expired()};
  }
  return answer;
}

struct ResponseWriter {
  v1::ProcessSceneResponse& response;

  void operator()(const Opened& opened) const {
    response.mutable_opened()->set_numerics_version(opened.numerics_version);
    ToProto(opened.node, response.mutable_opened()->mutable_node());
    response.mutable_opened()->set_part_bytes(opened.part_bytes);
    ToProto(opened.load, response.mutable_opened()->mutable_load());
  }

  void operator()(const Heartbeat& /*heartbeat*/) const { response.mutable_heartbeat(); }

  void operator()(const Attachment& attachment) const {
    v1::Attachment* out = response.mutable_attachment();
    out->set_set_id(attachment.set_id);
    out->set_state(!attachment.status.ok()  ? v1::Attachment::STATE_FAILED
                   : attachment.send_pixels ? v1::Attachment::STATE_SEND_PIXELS
                                            : v1::Attachment::STATE_READY);
    if (!attachment.status.ok()) ToProto(attachment.status, out->mutable_error());
  }

  void operator()(const Released& released) const {
    response.mutable_released()->set_set_id(released.set_id);
  }

  void operator()(const Answer& answer) const {
    v1::Answer* out = response.mutable_answer();
    out->set_id(answer.id);
    if (answer.in_rows) {
      out->mutable_rows()->assign(reinterpret_cast<const char*>(answer.radiances.data()),
                                  answer.radiances.size() * sizeof(double));
    } else {
      FillField(out->mutable_radiances(), answer.radiances);
    }
    ToProto(answer.timings, out->mutable_timings());
    if (!answer.status.ok()) ToProto(answer.status, out->mutable_error());
    if (answer.advice) {
      ToProto(answer.advice->load, out->mutable_advice()->mutable_load());
      out->mutable_advice()->set_has_expired(answer.advice->has_expired);
    }
  }
};

}  // namespace

v1::ProcessSceneResponse ToProto(const Reply& reply) {
  v1::ProcessSceneResponse out;
  std::visit(ResponseWriter{out}, reply);
  return out;
}

absl::StatusOr<Reply> FromProto(const v1::ProcessSceneResponse& response) {
  if (response.has_answer()) return ReadAnswer(response.answer());
  if (response.has_opened()) {
    return Opened{response.opened().numerics_version(), FromProto(response.opened().node()),
                  response.opened().part_bytes(), FromProto(response.opened().load())};
  }
  if (response.has_attachment()) {
    const v1::Attachment& attachment = response.attachment();
    Attachment read{attachment.set_id(), FromProto(attachment.error()),
                    attachment.state() == v1::Attachment::STATE_SEND_PIXELS};
    if (read.send_pixels || !read.status.ok() ||
        attachment.state() == v1::Attachment::STATE_READY) {
      return read;
    }
  }
  if (response.has_released()) return Released{response.released().set_id()};
  if (response.has_heartbeat()) return Heartbeat{};
  return absl::InternalError("the node's reply is empty, or of an unknown kind");
}

}  // namespace reticle
