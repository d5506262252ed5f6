// The back end that computes on the host's own cores.
#ifndef RETICLE_CPU_CPU_BACKEND_H_
#define RETICLE_CPU_CPU_BACKEND_H_

#include <memory>

#include "core/backend.h"

namespace reticle::cpu {

// Each of its lanes computes on up to `threads` threads, the caller's included.
std::unique_ptr<Backend> NewBackend(int threads);

}  // namespace reticle::cpu

#endif  // RETICLE_CPU_CPU_BACKEND_H_
