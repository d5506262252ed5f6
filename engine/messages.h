// The protocol as the engine sees it. proto/reticle/v1/reticle.proto says what each part means.
#ifndef RETICLE_ENGINE_MESSAGES_H_
#define RETICLE_ENGINE_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/byte_rope.h"
#include "core/placement.h"
#include "reticle/digest.h"
#include "reticle/interpolation.h"
#include "reticle/node.h"

namespace reticle::engine {

struct Caller {
  std::string tenant;
  std::string peer;
};

struct OpenRequest {
  Shape scene;
  PixelType type = PixelType::kFloat32;
  Edge edge = Edge::kError;
  std::string label;
  uint32_t numerics_version = 0;
};

struct AttachRequest {
  uint32_t set_id = 0;
  SetShape shape;
  std::optional<Digest> digest;  // Nothing, if what was sent cannot be one.
  std::optional<Recipe> recipe;  // If there is one, the rest describes its template.
};

struct ChunkRequest {
  ByteRope pixels;
};

struct ReleaseRequest {
  uint32_t set_id = 0;
};

struct SamplesRequest {
  uint32_t set_id = 0;
  std::optional<SampleList> list;  // Nothing, if the request names no reticles.
};

// Its spans need to last only for the call that is given it.
struct FrameRequest {
  uint64_t id = 0;
  std::span<const int32_t> rects;
  ByteRope pixels;
  std::optional<SamplesRequest> samples;
  int64_t message_bytes = 0;  // What `pixels` keeps alive.
};

// The requests that may block, and so run on a worker.
using ControlRequest = std::variant<OpenRequest, AttachRequest, ChunkRequest, ReleaseRequest>;

struct Opened {
  uint32_t numerics_version = 0;
};

struct Attachment {
  uint32_t set_id = 0;
  absl::Status status;
  bool send_pixels = false;
};

struct Released {
  uint32_t set_id = 0;
};

struct Answer {
  uint64_t id = 0;
  absl::Status status;
  std::vector<double> radiances;
  Timings timings;
};

using Reply = std::variant<Opened, Attachment, Released, Answer>;

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_MESSAGES_H_
