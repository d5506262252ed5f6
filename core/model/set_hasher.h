#ifndef RETICLE_CORE_MODEL_SET_HASHER_H_
#define RETICLE_CORE_MODEL_SET_HASHER_H_

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "core/model/set_shape.h"
#include "reticle/digest.h"
#include "util/byte_rope.h"

struct evp_md_ctx_st;

namespace reticle {

// An error that names the first pixel that is not finite. `first` is where the pixels begin in the
// set, in reading order.
absl::Status CheckFinite(std::span<const float> pixels, int64_t first, Shape reticle);

// Computes a set's Digest as its pixels go by.
class SetHasher {
 public:
  // `values` is the table of a compact set.
  explicit SetHasher(SetShape shape, std::span<const float> values = {}, bool is_sparse = false);

  // Takes the next pixels, in the set's encoding.
  void Add(Bytes pixels);

  // Call once, after the last pixel.
  Digest Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_SET_HASHER_H_
