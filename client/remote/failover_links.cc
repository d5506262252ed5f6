// The part of Failover that finds, resumes and replaces its links. failover.cc carries the frames.

#include <new>
#include <utility>

#include "client/remote/failover.h"
#include "client/remote/failures.h"
#include "client/session/on_throw.h"
#include "util/status_macros.h"

namespace reticle::client {

absl::Status Failover::RunOnSomeNode(absl::FunctionRef<absl::Status()> step) {
  router_.Renew();
  ResumeSpare();
  std::string address = status_.address;
  while (true) {
    absl::Status status;
    if (!here_) {
      RETICLE_ASSIGN_OR_RETURN(const Endpoint endpoint, router_.Next());
      address = endpoint.address;
      status = Reopen(endpoint);
    }
    const bool failed_to_move = !status.ok() && journal_ != nullptr;
    if (status.ok()) status = step();
    if (status.ok()) {
      spare_.reset();
      return status;
    }
    DropFailedLink(status);
    if (absl::IsOutOfRange(status) && failed_to_move) {
      // Another node has held this session, so it is not too large for the pool. That node's
      // address is never struck off: it may be a load balancer's.
      status = absl::UnavailableError(status.message());
      address == home_ ? router_.Failed(status) : router_.Refused(status);
    } else if (absl::IsOutOfRange(status) && !router_.IsLastLeft()) {
      router_.Refused(status);
    } else if (IsTransient(status) ||
               (absl::IsUnauthenticated(status) && (has_local_ || CredentialsWereRenewed()))) {
      router_.Failed(status);
    } else {
      return status;
    }
  }
}

absl::Status Failover::Reopen(const Endpoint& endpoint) {
  credentials_ = network_.Credentials().value_or("");
  if (parked_ && !spare_) {
    spare_ = std::exchange(parked_, std::nullopt);
    spare_->scene = OpenLink::SceneState::kUnknown;
  }
  absl::StatusOr<OpenLink> link = OpenLink::Open(network_, endpoint, opening_, status_);
  // The address may be a load balancer's, which is why it is dialled again.
  if (spare_ && spare_->endpoint.address == endpoint.address &&
      (!link.ok() || link->opened.node.instance == spare_->opened.node.instance)) {
    link = *std::exchange(spare_, std::nullopt);
  }
  RETICLE_RETURN_IF_ERROR(link.status());
  return Resume(*std::move(link));
}

absl::Status Failover::Resume(OpenLink link) {
  OpenLink& here = here_.emplace(std::move(link));
  if (here.arrival == 0) lost_nodes_.FoundAlive(here.opened.node.instance);
  // No frame is failed as poison until now, when it is known that the client can still reach a
  // node. Before that, one failed proxy could account for all the deaths.
  const bool poison = FailOldestIfPoison();
  Arrive(here);
  if (here.endpoint.is_local()) {
    for (int64_t i = 0; journal_ && i < journal_->size(); ++i) {
      RETICLE_RETURN_IF_ERROR(AttachSetsOf((*journal_)[i]));
    }
  } else {
    for (auto& [id, set] : sets_) RETICLE_RETURN_IF_ERROR(here.Attach(set));
  }
  home_ = here.endpoint.address;
  using enum OpenLink::SceneState;
  const OpenLink::SceneState had = std::exchange(here.scene, kCurrent);
  if (!journal_) return absl::OkStatus();
  if (had != kCurrent) {
    if (auto scene = journal_->Replay(had == kDark, status_.node.limits.rects_per_frame)) {
      // If this fails, the next call on the link fails too, and reports why.
      here.link->Send({.scene = *std::move(scene)}).IgnoreError();
    }
  }
  // The frames after a poison one are sent only when their answers are waited for. So the rest of a
  // stack, which is withdrawn at its first error, kills no more nodes.
  if (!poison) Transmit();
  return absl::OkStatus();
}

void Failover::Arrive(OpenLink& link) {
  router_.Reached(link.endpoint.address);
  if (link.arrival != 0 && link.arrival == arrivals_) return;
  status_.address = link.endpoint.address;
  status_.node = link.opened.node;
  link.arrival = ++arrivals_;
  opening_.numerics_version = link.opened.numerics_version;
  part_bytes_ = link.opened.part_bytes;
  status_.moves += arrivals_ > 1 ? 1 : 0;
  status_.numerics_version = link.opened.numerics_version;
}

void Failover::ResumeSpare() {
  if (here_ || !spare_) return;
  const auto guard = OnThrow([&] { Disconnect(); });
  const absl::Status status = Resume(*std::exchange(spare_, std::nullopt));
  if (!status.ok()) DropAndReport(status);
}

void Failover::DropAndReport(const absl::Status& cause) {
  Disconnect();
  router_.Failed(cause);
}

void Failover::SetAside() {
  if (here_ && !spare_) {
    here_->link->WithdrawAll();
    if (!journal_->empty()) here_->scene = OpenLink::SceneState::kUnknown;
    spare_ = std::move(here_);
  }
  Disconnect();
}

bool Failover::TryMove(const Endpoint& endpoint, absl::FunctionRef<bool(const Opened&)> suits,
                       bool parks_old_link) {
  const std::string credentials = network_.Credentials().value_or("");
  absl::StatusOr<OpenLink> link = OpenLink::Open(network_, endpoint, opening_, status_);
  if (link.ok() && !suits(link->opened)) return false;
  absl::Status status = link.status();
  for (auto& [id, set] : sets_) {
    if (status.ok()) status = link->Attach(set);
  }
  if (!status.ok()) {
    // A set that cannot be loaded is no fault of the member's.
    if (!link.ok() || IsTransient(status) || absl::IsOutOfRange(status))
      router_.CouldNotMove(endpoint.address, status);
    return false;
  }
  const bool parks = parks_old_link && !is_local();
  std::optional<OpenLink> old = SwitchTo(*std::move(link));
  credentials_ = credentials;
  if (parks) parked_ = std::move(old);
  return true;
}

bool Failover::ReturnToParked() {
  if (!parked_) return false;
  parked_->scene = OpenLink::SceneState::kUnknown;
  SwitchTo(*std::exchange(parked_, std::nullopt));
  return true;
}

std::optional<OpenLink> Failover::SwitchTo(OpenLink link) {
  const auto guard = OnThrow([&] { Disconnect(); });
  AwaitAll();
  SetAside();
  std::optional<OpenLink> old = std::exchange(spare_, std::move(link));
  ResumeSpare();
  return old;
}

std::optional<Advice> Failover::TakeAdvice() {
  std::optional<OpenLink>& open = here_ ? here_ : spare_;
  return open ? std::exchange(open->advice, std::nullopt) : std::nullopt;
}

OpenLink Failover::Lend() {
  SetAside();
  return *std::exchange(spare_, std::nullopt);
}

void Failover::TakeBack(OpenLink link) {
  OpenLink& spare = spare_.emplace(std::move(link));
  try {
    Arrive(spare);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): Resume tries again.
  }
}

bool Failover::CredentialsWereRenewed() const {
  return network_.Credentials().value_or(credentials_) != credentials_;
}

void Failover::DropFailedLink(const absl::Status& cause) {
  if (sent_ > 0 && (IsBreak(cause) || IsSilence(cause))) {
    std::vector<uint64_t> held(sent_);
    for (int64_t i = 0; i < sent_; ++i) held[i] = (*journal_)[i].id;
    lost_nodes_.Add(here_->endpoint, status_.node.instance, held, held.front(), cause);
  }
  Disconnect();
}

void Failover::Disconnect() {
  here_.reset();
  sent_ = 0;
}

}  // namespace reticle::client
