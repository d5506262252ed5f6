#ifndef RETICLE_ENGINE_SETS_SPARSE_UPLOAD_H_
#define RETICLE_ENGINE_SETS_SPARSE_UPLOAD_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/model/messages.h"
#include "core/model/sparse_builder.h"
#include "engine/resources.h"
#include "engine/shortcut_memory.h"

namespace reticle::engine {

// Arranges an upload's pixels that are not 0 for the sparse kernels. For a dense set that is a
// shortcut, which is given up if the set is not mostly 0, or if there is no room.
class SparseUpload {
 public:
  // What a sparse set's entries take on the device. They are its StoredSet::pixels.
  static int64_t EntryBytes(int64_t entries);

  // It fails only for a sparse set, if the host has no room to arrange it. `session_bytes` is as
  // for Attacher.
  static absl::StatusOr<SparseUpload> For(Resources& resources, const std::string& tenant,
                                          const AttachRequest& request, int64_t session_bytes);

  // Takes the set's next bytes. An error names what is wrong with a sparse set.
  absl::Status Add(Bytes next);

  // Call it once, after the last bytes. It writes what it has made to the device, for `stored`.
  absl::Status Store(const std::string& tenant, StoredSet& stored);

  // As in DeviceSet, for a sparse set that is whole.
  int32_t int8_bound() const;

 private:
  SparseUpload(Resources& resources, bool is_shortcut, int64_t session_bytes)
      : resources_(resources), is_shortcut_(is_shortcut), session_bytes_(session_bytes) {}

  Resources& resources_;
  const bool is_shortcut_;
  const int64_t session_bytes_;
  Budget::Reservation memory_;
  ShortcutMemory shortcut_memory_;
  std::optional<SparseBuilder> builder_;
};

// A session's own copy of a set's index. The store keeps none in the host's memory, where no
// session would pay for it once the set was unused.
struct HeldIndex {
  Budget::Reservation memory;
  ShortcutMemory shortcut_memory;
  SparseIndex index;
};

// Reads the index back from the device. It is null if the set has none, or can do without and the
// host has no room.
absl::StatusOr<std::unique_ptr<HeldIndex>> ReadIndex(Resources& resources,
                                                     const std::string& tenant,
                                                     const StoredSet& stored);

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_SPARSE_UPLOAD_H_
