#include "proto/convert.h"

#include <cmath>

#include "absl/strings/str_cat.h"

namespace reticle {
namespace {

void ToProto(const Limits& limits, v1::Limits* out) {
  out->set_scene_pixels(limits.scene_pixels);
  out->set_reticle_pixels(limits.reticle_pixels);
  out->set_side(limits.side);
  out->set_reticles_per_set(limits.reticles_per_set);
  out->set_sets_per_session(limits.sets_per_session);
  out->set_samples_per_frame(limits.samples_per_frame);
  out->set_rects_per_frame(limits.rects_per_frame);
  out->set_message_bytes(limits.message_bytes);
  out->set_sessions(limits.sessions);
  out->set_frames_in_flight(limits.frames_in_flight);
  out->set_bytes_in_flight(limits.bytes_in_flight);
  out->set_layers_per_frame(limits.layers_per_frame);
  out->set_layer_scale(limits.layer_scale);
}

Limits FromProto(const v1::Limits& limits) {
  return {.scene_pixels = limits.scene_pixels(),
          .reticle_pixels = limits.reticle_pixels(),
          .side = limits.side(),
          .reticles_per_set = limits.reticles_per_set(),
          .sets_per_session = limits.sets_per_session(),
          .samples_per_frame = limits.samples_per_frame(),
          .rects_per_frame = limits.rects_per_frame(),
          .message_bytes = limits.message_bytes(),
          .sessions = limits.sessions(),
          .frames_in_flight = limits.frames_in_flight(),
          .bytes_in_flight = limits.bytes_in_flight(),
          .layers_per_frame = limits.layers_per_frame(),
          .layer_scale = limits.layer_scale()};
}

void ToProto(MemoryUse memory, v1::GetServerInfoResponse::Memory* out) {
  out->set_used_bytes(memory.used);
  out->set_budget_bytes(memory.budget);
}

MemoryUse FromProto(const v1::GetServerInfoResponse::Memory& memory) {
  return {memory.used_bytes(), memory.budget_bytes()};
}

}  // namespace

void ToProto(Shape shape, v1::Shape* out) {
  out->set_height(shape.height);
  out->set_width(shape.width);
}

Shape FromProto(const v1::Shape& shape) { return {shape.height(), shape.width()}; }

// The protocol numbers the types in the same way, after its "unspecified".
v1::PixelType ToProto(PixelType type) {
  static_assert(v1::PIXEL_TYPE_BIG_FLOAT16 == static_cast<int>(PixelType::kBigFloat16) + 1);
  return static_cast<v1::PixelType>(static_cast<int>(type) + 1);
}

absl::StatusOr<PixelType> FromProto(v1::PixelType type) {
  for (const PixelType known : kAllPixelTypes) {
    if (ToProto(known) == type) return known;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("pixel_type is ", static_cast<int>(type), ", which names no type of pixel"));
}

v1::Edge ToProto(Edge edge) { return edge == Edge::kZero ? v1::EDGE_ZERO : v1::EDGE_ERROR; }

absl::StatusOr<Edge> FromProto(v1::Edge edge) {
  if (edge == v1::EDGE_ZERO) return Edge::kZero;
  if (edge == v1::EDGE_ERROR || edge == v1::EDGE_UNSPECIFIED) return Edge::kError;
  return absl::InvalidArgumentError(
      absl::StrCat("edge is ", static_cast<int>(edge), "; it must be error or zero"));
}

v1::Missing ToProto(Missing missing) {
  return missing == Missing::kSkip ? v1::MISSING_SKIP : v1::MISSING_UNSPECIFIED;
}

absl::StatusOr<Missing> FromProto(v1::Missing missing) {
  if (missing == v1::MISSING_SKIP) return Missing::kSkip;
  if (missing == v1::MISSING_NAN || missing == v1::MISSING_UNSPECIFIED) return Missing::kNan;
  return absl::InvalidArgumentError(
      absl::StrCat("missing is ", static_cast<int>(missing), "; it must be nan or skip"));
}

// The protocol lists the interpolations in the same order, after its "unspecified".
static_assert(v1::INTERPOLATION_AREA == static_cast<int>(Interpolation::kArea) + 1);

void ToProto(const Recipe& recipe, v1::Recipe* out) {
  ToProto(recipe.shape, out->mutable_shape());
  out->set_count(recipe.count);
  out->set_interpolation(
      static_cast<v1::Interpolation>(static_cast<int>(recipe.interpolation) + 1));
}

absl::StatusOr<Recipe> FromProto(const v1::Recipe& recipe) {
  const int number = recipe.interpolation();
  if (!v1::Interpolation_IsValid(number)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "interpolation is ", number, "; it must be nearest, bilinear, bicubic or area"));
  }
  return Recipe{FromProto(recipe.shape()), recipe.count(),
                number == 0 ? Interpolation::kArea : static_cast<Interpolation>(number - 1)};
}

void ToProto(const absl::Status& status, v1::Error* out) {
  out->set_code(static_cast<int>(status.code()));
  out->set_message(std::string(status.message()));
}

absl::Status FromProto(const v1::Error& error) {
  return {static_cast<absl::StatusCode>(error.code()), error.message()};
}

void ToProto(const Timings& timings, v1::Timings* out) {
  out->set_queue_nanos(timings.queue.count());
  out->set_device_nanos(timings.device.count());
  out->set_batch_frames(timings.batch_frames);
}

Timings FromProto(const v1::Timings& timings) {
  return {std::chrono::nanoseconds(timings.queue_nanos()),
          std::chrono::nanoseconds(timings.device_nanos()), timings.batch_frames()};
}

void ToProto(const NodeInfo& node, v1::Node* out) {
  out->set_name(node.name);
  out->set_version(node.version);
  out->set_backend(node.backend);
  out->set_device(node.device);
  ToProto(node.limits, out->mutable_limits());
  for (const std::string& feature : node.features) out->add_features(feature);
  out->set_instance(node.instance);
  out->set_session_device_bytes(node.session_device_bytes);
}

NodeInfo FromProto(const v1::Node& node) {
  return {node.name(),
          node.version(),
          node.backend(),
          node.device(),
          FromProto(node.limits()),
          {node.features().begin(), node.features().end()},
          node.instance(),
          node.session_device_bytes()};
}

void ToProto(const NodeLoad& load, v1::Load* out) {
  out->set_busy_sessions(load.busy_sessions);
  out->set_speed(load.speed);
  out->set_free_places(load.free_places);
}

NodeLoad FromProto(const v1::Load& load) {
  // Clients sort and divide by these numbers, so each is made finite, and the speed positive.
  const auto within = [](double least, double number) {
    return std::fmin(std::fmax(least, number), 1e9);
  };
  return {within(0, load.busy_sessions()), within(1e-3, load.speed()), load.free_places()};
}

void ToProto(const ServerInfo& info, v1::GetServerInfoResponse* out) {
  ToProto(info.node, out->mutable_node());
  out->mutable_numerics_versions()->Add(info.numerics_versions.begin(),
                                        info.numerics_versions.end());
  out->set_session_count(info.session_count);
  ToProto(info.device_memory, out->mutable_device_memory());
  ToProto(info.host_memory, out->mutable_host_memory());
  out->set_tenant(info.tenant);
  ToProto(info.load, out->mutable_load());
  for (const SessionInfo& session : info.sessions) {
    v1::GetServerInfoResponse::Session* entry = out->add_sessions();
    entry->set_id(session.id);
    entry->set_label(session.label);
    entry->set_peer(session.peer);
    ToProto(session.scene, entry->mutable_scene_shape());
    entry->set_pixel_type(ToProto(session.type));
    entry->set_sets(session.sets);
    entry->set_frames(session.frames);
    entry->set_age_seconds(session.age.count());
  }
}

ServerInfo FromProto(const v1::GetServerInfoResponse& info) {
  ServerInfo out{
      .node = FromProto(info.node()),
      .numerics_versions = {info.numerics_versions().begin(), info.numerics_versions().end()},
      .session_count = info.session_count(),
      .device_memory = FromProto(info.device_memory()),
      .host_memory = FromProto(info.host_memory()),
      .tenant = info.tenant(),
      .load = FromProto(info.load())};
  for (const auto& session : info.sessions()) {
    out.sessions.push_back(
        {session.id(), session.label(), session.peer(), FromProto(session.scene_shape()),
         FromProto(session.pixel_type()).value_or(PixelType::kFloat32), session.sets(),
         session.frames(), std::chrono::duration<double>(session.age_seconds())});
  }
  return out;
}

}  // namespace reticle
