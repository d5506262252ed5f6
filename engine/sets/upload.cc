#include "engine/sets/upload.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "engine/sets/set_copy.h"
#include "util/float_environment.h"
#include "util/status_macros.h"

namespace reticle::engine {
namespace {

constexpr int64_t kPieceBytes = 1 << 20;
// An upload keeps its claim on the set while it goes this fast. Clients' timeouts assume a slower
// pace, so a session that waits behind a slow upload takes it over before its own client gives up.
constexpr Duration kTimePerMebibyte = std::chrono::milliseconds(20);
// One call of Finish compacts this many pieces: some milliseconds of work.
constexpr int64_t kPiecesPerStep = 16;

// The share of its tiles that must be all 0 for a set to be quicker not read whole. Looking for
// them has a cost, and a set that is in a cache saves little by each.
double LeastZeroShare(SetShape shape) { return shape.bytes() <= kCachedSetBytes ? 2.0 / 3 : 0.25; }

// A compact set's table follows its codes.
int64_t TableOffset(SetShape shape, size_t values) {
  return RoundUp(shape.bytes(EncodingWith(values)), sizeof(float));
}

}  // namespace

int64_t Upload::BytesFor(SetShape shape, size_t values) {
  return TableOffset(shape, values) + static_cast<int64_t>(values * sizeof(float));
}

Upload::Upload(Resources& resources, std::string tenant, const AttachRequest& request,
               std::unique_ptr<ReticleStore::Claim> claim, Allocation destination,
               SparseUpload sparse)
    : resources_(resources),
      tenant_(std::move(tenant)),
      request_(request),
      claim_(std::move(claim)),
      stored_{.least = std::numeric_limits<float>::max(),
              .greatest = std::numeric_limits<float>::lowest(),
              .pixels = std::move(destination)},
      sparse_(std::move(sparse)),
      values_(request.values) {
  if (!request.is_private)
    hasher_.emplace(request.shape, request.values, request.nonzero_pixels.has_value());
  if (!resources.options().shortcuts || request.nonzero_pixels) return;
  const int64_t tiles = int64_t{TileCount(request.shape.reticle)} * request.shape.count;
  if (zero_tiles_memory_.ResizeIfLarge(resources, tiles)) {  // The search takes a byte for each.
    zero_tiles_.emplace(request.shape, request.values);
  }
  // A set of one may serve as a template, which is float32. A private set is seldom sampled often
  // enough to repay the search.
  if (values_.empty() && request.shape.count > 1 && !request.is_private) value_table_.emplace();
}

absl::Status Upload::Add(const ByteRope& pixels) {
  const int64_t start = std::exchange(received_, received_ + pixels.size());
  const std::span<const Bytes> pieces = pixels.pieces();
  const bool in_place =
      pieces.size() == 1 && reinterpret_cast<uintptr_t>(pieces[0].data()) % unit_bytes() == 0;
  const auto copy = std::make_unique_for_overwrite<std::byte[]>(
      in_place ? 0 : std::min(kPieceBytes, pixels.size()));
  RopeReader reader(pixels);
  for (int64_t done = 0; done < pixels.size() && bad_pixel_.ok(); done += kPieceBytes) {
    const int64_t size = std::min(kPieceBytes, pixels.size() - done);
    if (!in_place) reader.CopyTo(copy.get(), size);
    RETICLE_RETURN_IF_ERROR(
        AddPiece(in_place ? pieces[0].subspan(done, size) : Bytes(copy.get(), size), start + done));
  }
  if (!bad_pixel_.ok()) {
    stored_ = {};
    claim_.reset();
  } else if (claim_ != nullptr) {
    claim_->Renew(kTimePerMebibyte * pixels.size() / (1 << 20));
  }
  return absl::OkStatus();
}

absl::Status Upload::AddPiece(Bytes piece, int64_t offset) {
  if (request_.encoding() == Encoding::kFloats) {
    const std::span floats(reinterpret_cast<const float*>(piece.data()),
                           piece.size() / sizeof(float));
    bad_pixel_ = CheckFinite(floats, offset / unit_bytes(), request_.shape.reticle);
    if (!bad_pixel_.ok()) return absl::OkStatus();
    if (value_table_) value_table_->Add(floats);
    int8_bound_.Add(floats);
    if (request_.shape.count == 1) {  // It may serve as a template.
      const StandardFloatEnvironment environment;
      const auto [least, greatest] = std::ranges::minmax(floats);
      stored_.least = std::min(stored_.least, least);
      stored_.greatest = std::max(stored_.greatest, greatest);
    }
  } else if (request_.encoding() == Encoding::kBytes) {
    int8_bound_.Add({reinterpret_cast<const uint8_t*>(piece.data()), piece.size()},
                    request_.values);
  } else {
    int8_bound_.Add(request_.values);
  }
  if (hasher_) hasher_->Add(piece);
  bad_pixel_ = sparse_.Add(piece);
  if (request_.nonzero_pixels) return absl::OkStatus();
  if (zero_tiles_) zero_tiles_->Add(piece);
  if (stored_.pixels.memory().get() == request_.lent.pixels) return absl::OkStatus();
  return resources_.backend().Write(stored_.pixels.memory().get() + offset, piece);
}

absl::StatusOr<ReticleStore::Lease> Upload::Finish() {
  if (!std::exchange(checked_, true)) {
    RETICLE_RETURN_IF_ERROR(Check());
    RETICLE_RETURN_IF_ERROR(BeginCompacting());
  }
  if (compact_.memory() != nullptr) RETICLE_RETURN_IF_ERROR(Compact());
  if (compact_.memory() != nullptr) return nullptr;

  stored_.set = {stored_.pixels.memory().get(), request_.shape,
                 request_.nonzero_pixels ? Encoding::kSparse : EncodingWith(values_.size())};
  RETICLE_RETURN_IF_ERROR(sparse_.Store(tenant_, stored_));
  RETICLE_RETURN_IF_ERROR(StoreTable());
  RETICLE_RETURN_IF_ERROR(StoreZeroTiles());
  if (resources_.options().shortcuts) {
    stored_.set.int8_bound = request_.nonzero_pixels ? sparse_.int8_bound() : int8_bound_.bound();
    if (SetCopy::Suits(stored_.set, resources_.backend().info())) {
      stored_.copy = std::make_shared<SetCopy>(resources_.backend(), resources_.store(), tenant_);
    }
  }
  if (claim_ == nullptr) return std::make_shared<const StoredSet>(std::move(stored_));
  return claim_->Publish(std::move(stored_));
}

absl::Status Upload::Check() {
  RETICLE_RETURN_IF_ERROR(bad_pixel_);
  if (!hasher_) return absl::OkStatus();
  const Digest digest = hasher_->Finish();
  if (digest == *request_.digest) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the pixels sent have the digest ", ToString(digest), ", not ", ToString(*request_.digest)));
}

absl::StatusOr<Allocation> Upload::AllocateIfRoom(int64_t bytes) {
  absl::StatusOr<Allocation> memory = resources_.store().Allocate(tenant_, bytes, "the set");
  return memory.ok() || absl::IsInternal(memory.status()) ? std::move(memory) : Allocation{};
}

absl::Status Upload::BeginCompacting() {
  if (!value_table_) return absl::OkStatus();
  std::vector<float> values = value_table_->Finish();
  const int64_t bytes = BytesFor(request_.shape, values.size());
  if (2 * resources_.backend().Footprint(bytes) > stored_.footprint()) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(compact_, AllocateIfRoom(bytes));
  if (compact_.memory() != nullptr) values_ = std::move(values);
  return absl::OkStatus();
}

absl::Status Upload::Compact() {
  Backend& backend = resources_.backend();
  const int32_t width = request_.shape.reticle.width;
  const int64_t all_rows = int64_t{request_.shape.reticle.height} * request_.shape.count;
  const int64_t from_bytes = RowBytes(Encoding::kFloats, width);
  const int64_t to_bytes = RowBytes(EncodingWith(values_.size()), width);
  std::vector<float> floats;
  std::vector<std::byte> codes;
  for (int piece = 0; piece < kPiecesPerStep && rows_compacted_ < all_rows; ++piece) {
    const int64_t rows = std::min(kPieceBytes / from_bytes, all_rows - rows_compacted_);
    floats.resize(rows * width);
    codes.resize(rows * to_bytes);
    RETICLE_RETURN_IF_ERROR(
        backend.Read(stored_.pixels.memory().get() + rows_compacted_ * from_bytes,
                     std::as_writable_bytes(std::span(floats))));
    value_table_->Encode(floats, width, codes.data());
    RETICLE_RETURN_IF_ERROR(
        backend.Write(compact_.memory().get() + rows_compacted_ * to_bytes, codes));
    rows_compacted_ += rows;
  }
  claim_->Renew(resources_.options().upload_patience);
  if (rows_compacted_ == all_rows) stored_.pixels = std::exchange(compact_, {});
  return absl::OkStatus();
}

absl::Status Upload::StoreTable() {
  if (values_.empty()) return absl::OkStatus();
  std::byte* table = stored_.pixels.memory().get() + TableOffset(request_.shape, values_.size());
  stored_.set.values = reinterpret_cast<const float*>(table);
  if (values_.size() == kByteValues) stored_.set.steps = StepsOfTable(values_);
  return resources_.backend().Write(table, std::as_bytes(std::span(values_)));
}

absl::Status Upload::StoreZeroTiles() {
  if (!zero_tiles_) return absl::OkStatus();
  const std::span<const uint8_t> map = zero_tiles_->map();
  const double share = zero_tiles_->Share();
  if (share < LeastZeroShare(request_.shape)) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(stored_.zero_tiles, AllocateIfRoom(std::ssize(map)));
  if (stored_.zero_tiles.memory() == nullptr) return absl::OkStatus();
  stored_.set.zero_tiles = reinterpret_cast<const uint8_t*>(stored_.zero_tiles.memory().get());
  stored_.zero_share = share;
  return resources_.backend().Write(stored_.zero_tiles.memory().get(), std::as_bytes(map));
}

}  // namespace reticle::engine
