#ifndef RETICLE_ENGINE_JOBS_KEPT_SUMS_H_
#define RETICLE_ENGINE_JOBS_KEPT_SUMS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/backend.h"
#include "engine/jobs/change_log.h"
#include "engine/resources.h"
#include "engine/shortcut_memory.h"

namespace reticle::engine {

// One session's tile sums, for each reticle and offset that it has sampled. When such a sample
// comes again, only the tiles over which the scene has changed are summed. Their memory is spare:
// the store takes it back whenever it needs it. For one thread at a time; calls may block.
class KeptSums {
 public:
  KeptSums(Resources& resources, std::string tenant);

  // Call this for each frame, in order, before planning its scans, and not in the middle of a batch
  // unless nothing changed. If `by_edits` is nullopt, any pixel may have changed.
  void NoteChanges(std::optional<std::span<const Rect>> by_edits, std::span<const Rect> by_layers);

  // Gives `scan` kept sums, where they pay, for the batch that is about to run. Returns how many
  // tiles they save.
  int64_t Plan(uint32_t set_id, Scan& scan);

  // Call it after each batch with a planned scan. Unless `ran`, those scans' sums are forgotten.
  void EndBatch(bool ran);

  void Forget(uint32_t set_id) { tables_.erase(set_id); }

 private:
  struct Entry {
    ChangeLog::Mark as_of = ChangeLog::kNever;
    // What a sample of the present batch does with the sums.
    enum class Use : uint8_t { kNone, kReads, kWrites } use = Use::kNone;
  };

  // The sums of one set.
  struct Table {
    ShortcutMemory index;  // For `slot_of` and `entries`.
    std::unique_ptr<SpareMemory> memory;
    DeviceMemory held;                               // While a batch uses it.
    absl::flat_hash_map<uint64_t, int32_t> slot_of;  // By reticle and offset.
    std::vector<Entry> entries;                      // For each slot of `memory`.
    // Samples that found their sums, and those that found no room, since it was last emptied.
    int64_t hits = 0;
    int64_t overflows = 0;
    int wait = 0;  // Scans to let pass before asking for memory again.

    int64_t slots() const { return std::ssize(entries); }
  };

  using StaleTiles = std::optional<std::span<const int32_t>>;

  // Holds the table's memory, which it first gets, enlarges or empties if need be.
  bool Hold(Table& table, SetShape set);
  // The tiles that have changed under a reticle placed `at`.
  StaleTiles FindStale(ChangeLog::Mark as_of, Placement at, Shape reticle);

  Resources& resources_;
  const std::string tenant_;

  ChangeLog log_;
  int64_t changed_pixels_ = 0;  // In the latest frame.
  std::map<uint32_t, Table> tables_;

  // These last until EndBatch.
  std::vector<Entry*> used_;
  std::deque<std::vector<KeptTiles>> plans_;
  std::deque<std::vector<int32_t>> stale_lists_;

  std::vector<uint8_t> is_stale_;  // For each tile. All 0 between calls.
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_KEPT_SUMS_H_
