// The names by which the C library sets and reports an engine's limits.
#ifndef RETICLE_CLIENT_C_LIMIT_NAMES_H_
#define RETICLE_CLIENT_C_LIMIT_NAMES_H_

#include "reticle/limits.h"

namespace reticle::c {

// Calls `visit` with the name of each limit, and a pointer to its member.
template <typename Visit>
void ForEachLimit(const Visit& visit) {
  visit("scene_pixels", &Limits::scene_pixels);
  visit("reticle_pixels", &Limits::reticle_pixels);
  visit("side", &Limits::side);
  visit("reticles_per_set", &Limits::reticles_per_set);
  visit("sets_per_session", &Limits::sets_per_session);
  visit("samples_per_frame", &Limits::samples_per_frame);
  visit("rects_per_frame", &Limits::rects_per_frame);
  visit("message_bytes", &Limits::message_bytes);
  visit("sessions", &Limits::sessions);
  visit("frames_in_flight", &Limits::frames_in_flight);
  visit("bytes_in_flight", &Limits::bytes_in_flight);
  visit("layers_per_frame", &Limits::layers_per_frame);
  visit("layer_scale", &Limits::layer_scale);
}

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_LIMIT_NAMES_H_
