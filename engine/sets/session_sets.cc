#include "engine/sets/session_sets.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "util/status_macros.h"

namespace reticle::engine {

SessionSets::SessionSets(Resources& resources, std::string tenant, std::function<void()> wake)
    : resources_(resources), tenant_(std::move(tenant)), wake_(std::move(wake)) {}

absl::StatusOr<Outcome> SessionSets::Attach(const AttachRequest& request, int64_t other_bytes) {
  if (attacher_) {
    return absl::FailedPreconditionError(
        absl::StrCat("an Attach came while set ", attacher_->set_id(), " lacked ",
                     attacher_->upload()->missing_bytes(), " bytes"));
  }
  const absl::Status bad =
      sets_.contains(request.set_id)
          ? absl::InvalidArgumentError(absl::StrCat("set ", request.set_id, " is already attached"))
          : CheckAttach(request, count(), resources_.options().limits);
  if (!bad.ok()) {
    resources_.observer().SetAttached(bad, false);
    return Outcome{Attachment{request.set_id, bad}};
  }
  attacher_.emplace(resources_, tenant_, request, other_bytes + DeviceBytes(), wake_);
  return Continue();
}

absl::StatusOr<Outcome> SessionSets::AddPixels(const ByteRope& pixels) {
  if (!attacher_) return absl::FailedPreconditionError("a Chunk came that no Attachment asked for");
  Upload& upload = *attacher_->upload();
  const int64_t size = pixels.size();
  if (size % upload.unit_bytes() != 0 || size > upload.missing_bytes()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a Chunk of ", size, " bytes came for set ", attacher_->set_id(),
                     ", which lacks ", upload.missing_bytes(), "; send whole pixels, and no more"));
  }
  RETICLE_RETURN_IF_ERROR(resources_.FailDeviceIfBroken(upload.Add(pixels)));
  return upload.missing_bytes() > 0 ? Outcome{} : Continue();
}

Outcome SessionSets::Continue() {
  const uint32_t id = attacher_->set_id();
  const absl::StatusOr<Attacher::Step> step = attacher_->Continue();
  if (step.ok() && *step == Attacher::Step::kAgain) return {.again = true};
  if (step.ok() && *step == Attacher::Step::kSendPixels) {
    return {Attachment{.set_id = id, .send_pixels = true}};
  }
  const absl::Status status = resources_.FailDeviceIfBroken(step.status());
  resources_.observer().SetAttached(status, attacher_->was_cached());
  if (status.ok()) sets_[id] = std::move(*attacher_).Take();
  attacher_.reset();
  return {Attachment{id, status}};
}

void SessionSets::Release(uint32_t set_id) {
  sets_.erase(set_id);
  if (attacher_ && attacher_->set_id() == set_id) attacher_.reset();
}

const AttachedSet* SessionSets::Find(uint32_t set_id) const {
  const auto found = sets_.find(set_id);
  return found != sets_.end() ? &found->second : nullptr;
}

int64_t SessionSets::DeviceBytes() const {
  // A set that is attached twice is stored once.
  std::set<const StoredSet*> stored;
  for (const auto& [id, set] : sets_) stored.insert({set.uploaded.get(), set.made.get()});
  stored.erase(nullptr);
  int64_t bytes = 0;
  for (const StoredSet* set : stored) bytes += set->footprint();
  return bytes;
}

}  // namespace reticle::engine
