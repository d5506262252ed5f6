#include "engine/jobs/kept_sums.h"

#include <algorithm>
#include <array>

#include "core/numerics/summation.h"

namespace reticle::engine {
namespace {

// A table starts with a slot for each reticle, which suits a spin scan, and grows up to these
// bounds while a conical scan finds no room in it.
constexpr int64_t kFewestSlots = 16;
constexpr int64_t kGrowth = 4;
constexpr int64_t kMostSlotsForOffsets = 4096;
constexpr int64_t kMostSlots = 65536;
constexpr int64_t kMostTableBytes = 32 << 20;
// A full table that has turned away this many times its size, and has had fewer hits, is emptied:
// the scan has moved on.
constexpr int64_t kOverflowsPerSlot = 8;
constexpr int kWaitAfterRefusal = 64;
// An entry, and its share of a hash map that is just under half full.
constexpr int64_t kIndexBytesPerSlot = 64;

uint64_t KeyOf(Placement at) {
  static_assert(2 * kMaxSide < 1 << 18);
  return static_cast<uint64_t>(at.reticle) << 36 | static_cast<uint64_t>(at.top + kMaxSide) << 18 |
         static_cast<uint64_t>(at.left + kMaxSide);
}

}  // namespace

KeptSums::KeptSums(Resources& resources, std::string tenant)
    : resources_(resources), tenant_(std::move(tenant)) {}

void KeptSums::NoteChanges(std::optional<std::span<const Rect>> by_edits,
                           std::span<const Rect> by_layers) {
  constexpr int64_t kAnyScene = int64_t{kMaxSide} * kMaxSide;
  changed_pixels_ = by_edits ? 0 : kAnyScene;
  log_.Add(by_edits);
  log_.Add(by_layers);
  for (const std::span<const Rect> rects : {by_edits.value_or(by_layers.first(0)), by_layers}) {
    for (const Rect& rect : rects) changed_pixels_ += rect.pixels();
  }
}

int64_t KeptSums::Plan(uint32_t set_id, Scan& scan) {
  const Shape reticle = scan.set.shape.reticle;
  const int64_t tiles = TileCount(reticle);
  if (!resources_.options().shortcuts || scan.resampling != nullptr ||
      tiles < resources_.backend().info().min_kept_tiles ||
      changed_pixels_ >= reticle.pixels() / 2) {
    return 0;
  }
  Table& table = tables_[set_id];
  if (table.held == nullptr && !Hold(table, scan.set.shape)) return 0;

  std::vector<KeptTiles>& plan = plans_.emplace_back(scan.placements.size());
  int64_t saved = 0;
  // Consecutive samples were often last taken together, at one offset, and then share one list. If
  // that offset is between pixels, there is a list for each of its neighbours.
  struct Listed {
    std::optional<std::tuple<ChangeLog::Mark, int32_t, int32_t>> key;
    StaleTiles stale;
  };
  std::array<Listed, kMostNeighbours> lists;
  bool any_kept = false;
  for (size_t i = 0; i < plan.size(); ++i) {
    const Placement at = scan.placements[i];
    auto found = table.slot_of.find(KeyOf(at));
    if (found == table.slot_of.end()) {
      const auto next_slot = static_cast<int32_t>(table.slot_of.size());
      if (next_slot == table.slots()) {
        ++table.overflows;
        continue;
      }
      found = table.slot_of.emplace(KeyOf(at), next_slot).first;
      table.entries[next_slot] = {};
    }
    const int64_t slot = found->second;
    Entry& entry = table.entries[slot];
    if (entry.use == Entry::Use::kWrites) continue;
    auto& [key, stale] = lists[(at.top & 1) * 2 + (at.left & 1)];
    if (const std::tuple wanted(entry.as_of, at.top, at.left); wanted != key) {
      stale = FindStale(entry.as_of, at, reticle);
      key = wanted;
    }
    any_kept = true;
    if (entry.use == Entry::Use::kNone) used_.push_back(&entry);
    entry.use = stale && stale->empty() ? Entry::Use::kReads : Entry::Use::kWrites;
    plan[i] = {reinterpret_cast<double*>(table.held.get()) + slot * tiles, stale};
    if (stale) {
      ++table.hits;
      saved += tiles - std::ssize(*stale);
    }
  }
  if (any_kept) scan.kept = plan;
  return saved;
}

void KeptSums::EndBatch(bool ran) {
  for (Entry* entry : used_) *entry = {ran ? log_.now() : ChangeLog::kNever};
  for (auto& [id, table] : tables_) table.held.reset();
  used_.clear();
  plans_.clear();
  stale_lists_.clear();
}

bool KeptSums::Hold(Table& table, SetShape set) {
  const int64_t slot_bytes = TileCount(set.reticle) * int64_t{sizeof(double)};
  const int64_t most = std::min(std::clamp<int64_t>(set.count, kMostSlotsForOffsets, kMostSlots),
                                kMostTableBytes / slot_bytes);
  const bool grow = table.overflows > 0 && table.slots() < most;
  if (table.memory != nullptr && !grow) table.held = table.memory->Hold();
  if (table.held != nullptr) {
    if (table.overflows < kOverflowsPerSlot * table.slots()) return true;
    if (table.hits < table.overflows) table.slot_of.clear();
    table.hits = table.overflows = 0;
    return true;
  }
  if (table.wait > 0) {
    --table.wait;
    return false;
  }
  const int64_t slots =
      std::min(most, grow ? table.slots() * kGrowth : std::max<int64_t>(set.count, kFewestSlots));
  table = {};  // Gives the old memory back first.
  if (table.index.Resize(resources_, slots * kIndexBytesPerSlot)) {
    table.entries.resize(slots);
    table.memory = resources_.store().AllocateSpare(tenant_, slots * slot_bytes);
  }
  if (table.memory != nullptr) table.held = table.memory->Hold();
  if (table.held == nullptr) table = {.wait = kWaitAfterRefusal};
  return table.held != nullptr;
}

KeptSums::StaleTiles KeptSums::FindStale(ChangeLog::Mark as_of, Placement at, Shape reticle) {
  const std::optional<std::span<const Rect>> changes = log_.Since(as_of);
  const int32_t tiles = TileCount(reticle);
  // Past half the tiles, the kernels that sum them all are the quicker. Overlapping rectangles are
  // allowed for, but not so many that the search takes as long as the sums.
  int64_t visits_left = 8 * int64_t{tiles};
  if (!changes || std::ssize(*changes) > visits_left) return std::nullopt;
  if (changes->empty()) return std::span<const int32_t>();

  is_stale_.resize(std::max<size_t>(is_stale_.size(), tiles));
  std::vector<int32_t> stale;
  const int32_t across = TilesAcross(reticle);
  for (const Rect& rect : *changes) {
    const int32_t top = std::max(rect.top - at.top, 0);
    const int32_t left = std::max(rect.left - at.left, 0);
    const int32_t bottom = std::min(rect.top + rect.height - at.top, reticle.height);
    const int32_t right = std::min(rect.left + rect.width - at.left, reticle.width);
    if (top >= bottom || left >= right) continue;
    for (int32_t row = top / kTileRows; row * kTileRows < bottom && visits_left >= 0; ++row) {
      for (int32_t column = left / kTileColumns; column * kTileColumns < right;
           ++column, --visits_left) {
        const int32_t tile = row * across + column;
        if (is_stale_[tile] != 0) continue;
        stale.push_back(tile);
        is_stale_[tile] = 1;
      }
    }
  }
  for (const int32_t tile : stale) is_stale_[tile] = 0;
  if (visits_left < 0 || std::ssize(stale) > tiles / 2) return std::nullopt;
  std::ranges::sort(stale);
  return stale_lists_.emplace_back(std::move(stale));
}

}  // namespace reticle::engine
