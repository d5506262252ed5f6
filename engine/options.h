#ifndef RETICLE_ENGINE_OPTIONS_H_
#define RETICLE_ENGINE_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/numerics/summation.h"
#include "reticle/limits.h"

namespace reticle::engine {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using Clock = std::function<Time()>;

struct Options {
  Limits limits;
  // For each of these two budgets, 0 is a share of what the machine has.
  int64_t device_bytes = 0;  // For sets and scenes.
  int64_t host_bytes = 0;    // For frames in flight.

  // For each of these, 0 is no bound.
  int64_t tenant_sessions = 0;
  int64_t tenant_device_bytes = 0;
  int64_t unused_set_bytes = 0;  // Of the sets that are kept though no session is using them.
  Duration max_session_age{};    // Each session gets 75% to 100% of it.

  // An upload that falls this far behind 50 MiB/s no longer makes others wait for it.
  Duration upload_patience = std::chrono::seconds(5);
  // An upload that falls this far behind 64 KiB/s loses its memory and its session.
  Duration upload_timeout = std::chrono::seconds(60);
  // A call to the device that runs for longer is a failure of the device.
  Duration hang_timeout = std::chrono::seconds(30);

  int lanes = 0;  // 0 is the back end's own choice.

  // What the node offers. Only tests change these.
  std::vector<uint32_t> numerics_versions = {kNumericsVersion};  // Oldest first.
  bool shortcuts = true;  // Kept sums, compacting sets, and skipping zero tiles.
  Clock now = std::chrono::steady_clock::now;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_OPTIONS_H_
