#ifndef RETICLE_ENGINE_SERVING_LOAD_METER_H_
#define RETICLE_ENGINE_SERVING_LOAD_METER_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "engine/resources.h"

namespace reticle::engine {

// Measures the load that a node reports, which reticle.proto defines. It counts sessions and not
// the device's time, since small frames can fill a host's cores while its GPU is nearly idle.
// Thread-safe.
class LoadMeter {
 public:
  // What one session adds to NodeLoad::busy_sessions. For one thread at a time.
  class Activity {
   public:
    // A session starts as wholly busy, so that those which open together are spread out.
    explicit Activity(LoadMeter& meter) : meter_(meter) { Set(1); }
    ~Activity() { Stop(); }
    Activity(const Activity&) = delete;
    Activity& operator=(const Activity&) = delete;

    // Call this at each of the engine's ticks.
    void Tick(bool had_work);
    // The session counts for nothing from now on.
    void Stop() { Set(0); }
    bool is_busy() const;

   private:
    void Set(double share);

    LoadMeter& meter_;
    double share_ = 0;
  };

  // The time that the lanes have spent in batches since the node started, and the processor time
  // that their threads have had.
  struct LaneTimes {
    Duration in_batches{};
    Duration on_processor{};
  };

  // The resources must outlive it, and it must outlive its activities.
  explicit LoadMeter(const Resources& resources) : resources_(resources) {}

  NodeLoad Load(const std::string& tenant) const;

  // Call this at each of the engine's ticks, from one thread.
  void Tick(LaneTimes times);

 private:
  const Resources& resources_;
  std::atomic<int64_t> busy_millionths_ = 0;  // An integer, so that no rounding error builds up.
  std::atomic<double> share_of_speed_ = 1;

  // Only Tick uses these. The two sums fade as new time is added.
  LaneTimes last_;
  double seconds_in_batches_ = 0.2;
  double seconds_on_processor_ = 0.2;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SERVING_LOAD_METER_H_
