// Copies to memory that only the device will read. The stores bypass the caches, which spares the
// host a read of each line that it is about to overwrite.
#ifndef RETICLE_GPU_STREAMING_COPY_H_
#define RETICLE_GPU_STREAMING_COPY_H_

#include <cstddef>
#include <cstdint>

#include "util/byte_rope.h"

namespace reticle::gpu {

// Which vectors to copy with. A test chooses the narrow ones, which every x86-64 processor has.
enum class Vectors { kWidest, kNarrow };

// Copies the reader's next bytes. They are visible to the device once it returns.
void StreamingCopy(RopeReader& reader, std::byte* to, int64_t bytes,
                   Vectors vectors = Vectors::kWidest);

}  // namespace reticle::gpu

#endif  // RETICLE_GPU_STREAMING_COPY_H_
