#ifndef RETICLE_ENGINE_SERVICES_H_
#define RETICLE_ENGINE_SERVICES_H_

#include "core/backend.h"
#include "engine/budget.h"
#include "engine/observer.h"
#include "engine/options.h"
#include "engine/reticle_store.h"
#include "engine/scheduler.h"
#include "engine/worker_pool.h"

namespace reticle::engine {

// The parts of the engine that sessions share. Each is thread-safe, and outlives them.
struct Services {
  const Options& options;
  Observer& observer;
  Backend& backend;
  Budget& host_memory;
  ReticleStore& store;
  Scheduler& scheduler;
  WorkerPool& workers;
  WorkerPool& builder;  // Makes sets, apart, so that no Open or upload waits behind that.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVICES_H_
