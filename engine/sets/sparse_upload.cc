#include "engine/sets/sparse_upload.h"

#include <algorithm>
#include <array>

#include "util/status_macros.h"

namespace reticle::engine {
namespace {

absl::Status WriteAny(Backend& backend, std::byte* to, Bytes bytes) {
  return bytes.empty() ? absl::OkStatus() : backend.Write(to, bytes);
}

// Null if the set has none, or its spare memory has been taken back.
DeviceMemory HoldIndex(const StoredSet& stored) {
  return stored.sparse_spare != nullptr ? stored.sparse_spare->Hold() : stored.sparse.memory();
}

}  // namespace

int64_t SparseUpload::EntryBytes(int64_t entries) {
  return std::max<int64_t>(entries, 1) * int64_t{sizeof(SparseEntry)};
}

absl::StatusOr<SparseUpload> SparseUpload::For(Resources& resources, const std::string& tenant,
                                               const AttachRequest& request,
                                               int64_t session_bytes) {
  SparseUpload upload(resources, /*is_shortcut=*/!request.nonzero_pixels, session_bytes);
  if (const std::optional<int64_t> pixels = request.nonzero_pixels) {
    RETICLE_ASSIGN_OR_RETURN(
        upload.memory_, resources.host_memory().Reserve(
                            tenant, SparseBuilder::MostBytes(request.shape, *pixels), "the set"));
    upload.builder_.emplace(request.shape, *pixels);
  } else if (resources.options().shortcuts && !request.recipe) {
    upload.builder_.emplace(request.shape, request.values);
  }
  return upload;
}

absl::Status SparseUpload::Add(Bytes next) {
  if (!is_shortcut_) return builder_->Add(next);
  if (builder_ && !(builder_->Add(next).ok() &&
                    shortcut_memory_.ResizeIfLarge(resources_, builder_->bytes()))) {
    builder_.reset();
    shortcut_memory_ = {};
  }
  return absl::OkStatus();
}

int32_t SparseUpload::int8_bound() const {
  Int8Bound found;
  std::array<float, 1024> values;
  for (std::span rest = builder_->entries(); !rest.empty() && found.bound() != 0;) {
    const size_t count = std::min(rest.size(), values.size());
    std::ranges::transform(rest.first(count), values.begin(), &SparseEntry::value);
    found.Add(std::span(values).first(count));
    rest = rest.subspan(count);
  }
  return found.bound();
}

absl::Status SparseUpload::Store(const std::string& tenant, StoredSet& stored) {
  if (!builder_) return absl::OkStatus();
  const Bytes tiles = std::as_bytes(std::span(builder_->index().tiles));
  const Bytes reticles = std::as_bytes(std::span(builder_->index().reticles));
  const Bytes entries = std::as_bytes(builder_->entries());
  const int64_t index_bytes = std::ssize(tiles) + std::ssize(reticles);
  if (is_shortcut_) {
    stored.sparse_spare =
        resources_.store().AllocateSpare(tenant, index_bytes + std::ssize(entries));
  } else {
    RETICLE_RETURN_IF_ERROR(
        resources_.CheckRoomBeside(session_bytes_ + stored.footprint(), index_bytes, "the set"));
    RETICLE_ASSIGN_OR_RETURN(stored.sparse,
                             resources_.store().Allocate(tenant, index_bytes, "the set"));
  }
  const DeviceMemory memory = HoldIndex(stored);
  if (memory == nullptr) return absl::OkStatus();

  std::byte* const index = memory.get();
  std::byte* const first_entry = is_shortcut_ ? index + index_bytes : stored.pixels.memory().get();
  RETICLE_RETURN_IF_ERROR(WriteAny(resources_.backend(), index, tiles));
  RETICLE_RETURN_IF_ERROR(WriteAny(resources_.backend(), index + tiles.size(), reticles));
  RETICLE_RETURN_IF_ERROR(WriteAny(resources_.backend(), first_entry, entries));
  stored.set.sparse = {reinterpret_cast<const SparseEntry*>(first_entry),
                       reinterpret_cast<const SparseTile*>(index)};
  stored.sparse_tiles = std::ssize(builder_->index().tiles);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<HeldIndex>> ReadIndex(Resources& resources,
                                                     const std::string& tenant,
                                                     const StoredSet& stored) {
  const DeviceMemory memory = HoldIndex(stored);
  const std::byte* const index = memory.get();
  if (index == nullptr) return nullptr;
  const int64_t tile_bytes = stored.sparse_tiles * int64_t{sizeof(SparseTile)};
  const int64_t bytes = tile_bytes + stored.set.shape.count * int64_t{sizeof(SparseReticle)};
  auto held = std::make_unique<HeldIndex>();
  if (stored.set.encoding == Encoding::kSparse) {
    RETICLE_ASSIGN_OR_RETURN(held->memory,
                             resources.host_memory().Reserve(tenant, bytes, "the set"));
  } else if (!held->shortcut_memory.Resize(resources, bytes)) {
    return nullptr;
  }
  auto& [reticles, tiles] = held->index;
  tiles.resize(stored.sparse_tiles);
  reticles.resize(stored.set.shape.count);
  if (!tiles.empty())
    RETICLE_RETURN_IF_ERROR(
        resources.backend().Read(index, std::as_writable_bytes(std::span(tiles))));
  RETICLE_RETURN_IF_ERROR(
      resources.backend().Read(index + tile_bytes, std::as_writable_bytes(std::span(reticles))));
  return held;
}

}  // namespace reticle::engine
