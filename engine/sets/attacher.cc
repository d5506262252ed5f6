#include "engine/sets/attacher.h"

#include <algorithm>

#include "core/numerics/resampling.h"
#include "util/status_macros.h"

namespace reticle::engine {

Attacher::Attacher(Resources& resources, const std::string& tenant, AttachRequest request,
                   int64_t session_bytes, std::function<void()> wake)
    : resources_(resources),
      tenant_(tenant),
      request_(std::move(request)),
      session_bytes_(session_bytes),
      wake_(std::move(wake)) {}

absl::StatusOr<Attacher::Step> Attacher::Continue() {
  if (result_.uploaded == nullptr) {
    RETICLE_ASSIGN_OR_RETURN(const Step step, GetPixels());
    if (step != Step::kDone) return step;
  }
  const StoredSet& pixels = *result_.uploaded;
  if (!request_.recipe) {
    result_.set = pixels.set;
    RETICLE_ASSIGN_OR_RETURN(result_.index, ReadIndex(resources_, tenant_, pixels));
    if (result_.index != nullptr) result_.set.sparse.index = &result_.index->index;
    return Step::kDone;
  }
  const Recipe& recipe = *request_.recipe;
  result_.resampling = {static_cast<const float*>(pixels.set.pixels),
                        pixels.set.shape.reticle,
                        pixels.least,
                        pixels.greatest,
                        recipe.shape,
                        recipe.interpolation};
  result_.set = {nullptr, {recipe.shape, recipe.count}};
  if (recipe.count == 0) return Step::kDone;
  RETICLE_ASSIGN_OR_RETURN(const Step step, GetReticles(result_.set.shape));
  if (step == Step::kDone) result_.set = result_.made->set;
  return step;
}

absl::StatusOr<Allocation> Attacher::Allocate(int64_t bytes) {
  // A template that was cached may be among the session's sets, and so be counted already.
  const bool new_template = result_.uploaded != nullptr && !was_cached_;
  const int64_t held = session_bytes_ + (new_template ? result_.uploaded->footprint() : 0);
  RETICLE_RETURN_IF_ERROR(resources_.CheckRoomBeside(held, bytes, "the set"));
  return resources_.store().Allocate(tenant_, bytes, "the set");
}

absl::Status Attacher::Find(const SetKey& key, int64_t bytes, ReticleStore::Lease& lease) {
  auto found = resources_.store().Find(key, wake_);
  if (auto* held = std::get_if<ReticleStore::Lease>(&found)) lease = std::move(*held);
  if (auto* claim = std::get_if<std::unique_ptr<ReticleStore::Claim>>(&found)) {
    RETICLE_ASSIGN_OR_RETURN(memory_, Allocate(bytes));
    claim_ = std::move(*claim);
    was_cached_ = false;
  }
  return absl::OkStatus();
}

absl::StatusOr<Attacher::Step> Attacher::GetPixels() {
  if (upload_) {
    RETICLE_ASSIGN_OR_RETURN(result_.uploaded, upload_->Finish());
    if (result_.uploaded == nullptr) {
      wake_();
      return Step::kAgain;
    }
    upload_.reset();
    return Step::kDone;
  }
  const LentPixels& lent = request_.lent;
  if (const std::optional<int> own = resources_.backend().info().gpu; own && lent.gpu) {
    if (own == lent.gpu) return BorrowFromGpu();
    return absl::InvalidArgumentError(absl::StrCat("the masks are on CUDA device ", *lent.gpu,
                                                   ", but the engine computes on device ", *own));
  }
  const int64_t bytes = request_.nonzero_pixels
                            ? SparseUpload::EntryBytes(*request_.nonzero_pixels)
                            : Upload::BytesFor(request_.shape, request_.values.size());
  if (request_.is_private && lent.pixels != nullptr && !lent.gpu &&
      resources_.backend().info().shares_host_memory) {
    memory_ = {DeviceMemory(const_cast<std::byte*>(lent.pixels), [](std::byte* /*lent*/) {}),
               nullptr};
  } else if (request_.is_private) {
    RETICLE_ASSIGN_OR_RETURN(memory_, Allocate(bytes));
  } else {
    const SetKey key{tenant_, *request_.digest, request_.shape, std::nullopt, request_.encoding()};
    RETICLE_RETURN_IF_ERROR(Find(key, bytes, result_.uploaded));
    if (claim_ == nullptr) return result_.uploaded != nullptr ? Step::kDone : Step::kAgain;
  }
  RETICLE_ASSIGN_OR_RETURN(SparseUpload sparse,
                           SparseUpload::For(resources_, tenant_, request_, session_bytes_));
  upload_.emplace(resources_, tenant_, request_, std::move(claim_), std::move(memory_),
                  std::move(sparse));
  return Step::kSendPixels;
}

absl::StatusOr<Attacher::Step> Attacher::BorrowFromGpu() {
  StoredSet stored{.set = {.pixels = request_.lent.pixels,
                           .shape = request_.shape,
                           .encoding = request_.encoding(),
                           .int8_bound = request_.lent.int8_bound}};
  if (const Bytes table = std::as_bytes(std::span(request_.values)); !table.empty()) {
    RETICLE_ASSIGN_OR_RETURN(stored.pixels, Allocate(std::ssize(table)));
    RETICLE_RETURN_IF_ERROR(resources_.backend().Write(stored.pixels.memory().get(), table));
    stored.set.values = reinterpret_cast<const float*>(stored.pixels.memory().get());
  }
  result_.uploaded = std::make_shared<const StoredSet>(std::move(stored));
  return Step::kDone;
}

absl::StatusOr<Attacher::Step> Attacher::GetReticles(SetShape shape) {
  const Resampling& resampling = *result_.resampling;
  if (claim_ == nullptr) {
    RETICLE_RETURN_IF_ERROR(Find({tenant_, *request_.digest, shape, resampling.interpolation},
                                 shape.bytes(), result_.made));
    if (claim_ != nullptr) wake_();
    return result_.made != nullptr ? Step::kDone : Step::kAgain;
  }
  const int64_t rows_left = int64_t{shape.count} * shape.reticle.height - rows_made_;
  const int64_t rows = std::clamp<int64_t>(
      resources_.backend().info().batch_work / (CostPerPixel(resampling) * shape.reticle.width), 1,
      rows_left);
  RETICLE_RETURN_IF_ERROR(resources_.backend().Render(
      resampling, shape.count, rows_made_, rows, reinterpret_cast<float*>(memory_.memory().get())));
  rows_made_ += rows;
  if (rows == rows_left) {
    result_.made =
        claim_->Publish({.set = {memory_.memory().get(), shape}, .pixels = std::move(memory_)});
    return Step::kDone;
  }
  // Returning between steps lets other sets be made meanwhile, and lets this one be cancelled.
  claim_->Renew(resources_.options().upload_patience);
  wake_();
  return Step::kAgain;
}

}  // namespace reticle::engine
