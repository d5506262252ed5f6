// The warning that an operator gets about a card with slow float64.
#ifndef RETICLE_GPU_NOTICE_H_
#define RETICLE_GPU_NOTICE_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "gpu/kernels/tables.h"

namespace reticle::gpu {

// Returns the device's BackendInfo::notice, which is empty for any other card.
inline std::string NoticeFor(const DeviceTraits& traits) {
  if (!traits.has_slow_float64()) return "";
  return absl::StrCat("this card computes float64 at 1/", traits.float64_slowness,
                      " of its float32 rate, and every sum is in float64: the bits are the same, "
                      "but it serves far fewer frames than an A100 or H100 (see Sizing in "
                      "docs/operations.md)");
}

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_NOTICE_H_
