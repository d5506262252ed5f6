#ifndef RETICLE_LIMITS_H_
#define RETICLE_LIMITS_H_

#include <cstdint>

namespace reticle {

// No server accepts a longer side than this.
inline constexpr int32_t kMaxSide = 65536;

// What one server accepts. The values here are its defaults.
struct Limits {
  int64_t scene_pixels = int64_t{256} << 20;
  int64_t reticle_pixels = int64_t{16} << 20;  // A sparse set's limit is that of a scene.
  int32_t side = kMaxSide;
  int32_t reticles_per_set = 65536;
  int32_t sets_per_session = 64;
  int32_t samples_per_frame = 65536;
  int32_t rects_per_frame = 4096;
  int32_t message_bytes = 10 << 20;
  int32_t sessions = 1024;
  // At either limit below, the server stops reading a session's stream until it has answered more.
  int32_t frames_in_flight = 64;
  int64_t bytes_in_flight = int64_t{32} << 20;
  int32_t layers_per_frame = 4096;
  int32_t layer_scale = 64;  // A layer's scale may be from 1 over this to this.

  friend bool operator==(const Limits&, const Limits&) = default;
};

}  // namespace reticle

#endif  // RETICLE_LIMITS_H_
