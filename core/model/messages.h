// A session's requests and replies, as the client and the engine both see them.
// proto/reticle/v1/reticle.proto says what each part means.
#ifndef RETICLE_CORE_MODEL_MESSAGES_H_
#define RETICLE_CORE_MODEL_MESSAGES_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/model/frame.h"
#include "core/model/set_shape.h"
#include "core/model/sparse_index.h"
#include "reticle/digest.h"
#include "reticle/interpolation.h"
#include "reticle/node.h"

namespace reticle {

struct OpenRequest {
  Shape scene;
  PixelType type = PixelType::kFloat32;
  Edge edge = Edge::kError;
  std::string label;
  uint32_t numerics_version = 0;
  std::vector<std::string> required_features = {};
  std::chrono::milliseconds heartbeat{0};
  Missing missing = Missing::kNan;
  bool takes_advice = false;
};

// A private set's pixels, which the caller keeps unchanged until it releases the set.
struct LentPixels {
  const std::byte* pixels = nullptr;
  // On the host they are float32. The caller must still upload them, but the CPU back end then uses
  // them where they are. On a GPU they are float32 or bytes, and have been checked. If that is the
  // engine's own, they are not uploaded.
  std::optional<int> gpu = {};
  int32_t int8_bound = 0;  // Of those on a GPU: see DeviceSet.
};

struct AttachRequest {
  uint32_t set_id = 0;
  SetShape shape;
  std::optional<Digest> digest;  // Nothing, if what was sent cannot be one.
  std::optional<Recipe> recipe;  // If there is one, the rest describes its template.
  // The table of a compact set, which says how its pixels are encoded. Empty for floats.
  std::vector<float> values = {};
  // Only in place: the set needs no digest, no other session finds it, and it is freed when it is
  // released.
  bool is_private = false;
  LentPixels lent = {};
  std::optional<int64_t> nonzero_pixels = {};  // Only of a sparse set.

  Encoding encoding() const {
    return nonzero_pixels ? Encoding::kSparse : EncodingWith(values.size());
  }
  // The size of all its chunks together.
  int64_t sent_bytes() const {
    return nonzero_pixels ? (*nonzero_pixels + shape.count) * int64_t{sizeof(SparseRecord)}
                          : shape.bytes(encoding());
  }

  // The set that frames will sample.
  SetShape sampled_shape() const { return recipe ? SetShape{recipe->shape, recipe->count} : shape; }
};

struct ChunkRequest {
  ByteRope pixels;
};

struct ReleaseRequest {
  uint32_t set_id = 0;
};

using Request = std::variant<OpenRequest, AttachRequest, ChunkRequest, ReleaseRequest, Frame>;

struct Opened {
  uint32_t numerics_version = 0;
  NodeInfo node;
  int64_t part_bytes = 0;
  NodeLoad load = {};
};

struct Heartbeat {};

struct Attachment {
  uint32_t set_id = 0;
  absl::Status status;
  bool send_pixels = false;
};

struct Released {
  uint32_t set_id = 0;
};

struct Advice {
  NodeLoad load;
  bool has_expired = false;
};

struct Answer {
  uint64_t id = 0;
  absl::Status status;
  std::vector<double> radiances;  // Empty unless the status is OK.
  Timings timings;
  // Whether they are rows: a stack's radiances, or the pixels of a composed scene.
  bool in_rows = false;
  std::optional<Advice> advice = {};
};

using Reply = std::variant<Opened, Attachment, Released, Answer, Heartbeat>;

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_MESSAGES_H_
