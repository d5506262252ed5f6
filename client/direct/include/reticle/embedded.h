// The engine inside this process, for a program with no pool to call. Link reticle::embedded.
#ifndef RETICLE_EMBEDDED_H_
#define RETICLE_EMBEDDED_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "reticle/limits.h"
#include "reticle/reticle.h"  // IWYU pragma: export

namespace reticle {

struct EmbeddedOptions {
  std::string backend = "auto";  // Or "cuda", or "cpu".
  int device = 0;
  int threads = 0;  // For the CPU; 0 is every core, or OMP_NUM_THREADS if that is less.
  Limits limits = {};
  // Called on the calling thread between the steps of a long call, which are milliseconds apart. It
  // may throw to end the call, which is how to heed Ctrl-C.
  std::function<void()> between_steps = {};
};

// Starts an engine that lasts until the client, its copies and its sessions are gone. Its address
// is kEmbeddedAddress, and it gives the same bits as a server.
//
// A call does its work on the calling thread, reads the scene where it lies, and has no deadline.
// Threads with a session each run side by side. The thread's current CUDA device, and the device's
// flags, stay as they were.
absl::StatusOr<Client> StartEmbedded(const EmbeddedOptions& options = {});

// A client of the target in `options` or RETICLE_TARGET; with neither, of an engine in this
// process. If the target names `local:`, such an engine is one more member of the pool, and starts
// with the first session.
absl::StatusOr<Client> ConnectOrEmbed(const ClientOptions& options = {},
                                      const EmbeddedOptions& embedded = {});

// Describes images in a GPU's memory, for any client's sessions and for ReticleSet::FromGpu.
// `stream` is the cudaStream_t on which they are made. Nothing is checked until they are used.
GpuImages OnGpu(PixelType type, Shape shape, ImageStrides strides, void* stream = nullptr);

// The same for `count` images that lie one after another, each row after row.
template <Pixel T>
GpuImages OnGpu(const T* pixels, Shape shape, int64_t count = 1, void* stream = nullptr) {
  constexpr int64_t kBytes = sizeof(T);
  return OnGpu(kPixelTypeOf<T>, shape,
               {pixels, {{count, shape.pixels() * kBytes}}, shape.width * kBytes, kBytes}, stream);
}

}  // namespace reticle

#endif  // RETICLE_EMBEDDED_H_
