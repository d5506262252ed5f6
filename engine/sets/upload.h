#ifndef RETICLE_ENGINE_SETS_UPLOAD_H_
#define RETICLE_ENGINE_SETS_UPLOAD_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/model/messages.h"
#include "core/model/set_hasher.h"
#include "core/numerics/integers.h"
#include "engine/resources.h"
#include "engine/sets/sparse_upload.h"
#include "engine/sets/value_table.h"
#include "engine/sets/zero_tiles.h"
#include "engine/shortcut_memory.h"

namespace reticle::engine {

// One set on its way to the device. No session can see it until it is whole and checked. On the way
// it looks for the set's shortcuts: few values, small integers, and pixels or tiles that are 0.
class Upload {
 public:
  // What the set takes on the device, in the encoding that a table of this size has.
  static int64_t BytesFor(SetShape shape, size_t values);

  // A private set has no claim. The request must outlive the upload.
  Upload(Resources& resources, std::string tenant, const AttachRequest& request,
         std::unique_ptr<ReticleStore::Claim> claim, Allocation destination, SparseUpload sparse);

  int64_t missing_bytes() const { return request_.sent_bytes() - received_; }
  // A chunk's size must be a multiple of this.
  int64_t unit_bytes() const {
    return request_.nonzero_pixels   ? sizeof(SparseRecord)
           : request_.values.empty() ? sizeof(float)
                                     : 1;
  }

  // Takes the next pixels, at most missing_bytes(). After a bad pixel the rest are only counted,
  // and Finish reports it. An error from this call means that the device has failed.
  absl::Status Add(const ByteRope& pixels);

  // Call it when nothing is missing, and again for as long as it returns null. Each call does a
  // bounded amount of work.
  absl::StatusOr<ReticleStore::Lease> Finish();

 private:
  absl::Status AddPiece(Bytes piece, int64_t offset);
  absl::Status Check();
  // Finds memory for the set in a smaller encoding, if it has one.
  absl::Status BeginCompacting();
  // Moves some more rows to that memory. After the last, compact_ is empty again.
  absl::Status Compact();
  absl::Status StoreTable();
  absl::Status StoreZeroTiles();
  // Returns an empty Allocation if there is no room, since a set can do without its shortcuts.
  absl::StatusOr<Allocation> AllocateIfRoom(int64_t bytes);

  Resources& resources_;
  const std::string tenant_;
  const AttachRequest& request_;
  std::unique_ptr<ReticleStore::Claim> claim_;
  StoredSet stored_;  // Freed before the claim ends, so that whoever takes over has room.

  int64_t received_ = 0;
  absl::Status bad_pixel_;
  std::optional<SetHasher> hasher_;
  ShortcutMemory zero_tiles_memory_;
  std::optional<ZeroTiles> zero_tiles_;
  std::optional<ValueTable> value_table_;
  Int8Bound int8_bound_;
  SparseUpload sparse_;

  bool checked_ = false;
  std::vector<float> values_;  // The table that the set will have on the device.
  Allocation compact_;
  int64_t rows_compacted_ = 0;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_SETS_UPLOAD_H_
