#include "client/session/adjoint_run.h"

#include <algorithm>
#include <utility>

#include "core/planning/terms.h"
#include "util/status_macros.h"

namespace reticle::client {

AdjointRun::AdjointRun(Transport& transport, uint64_t& frames_made, AdjointPart whole,
                       Destination images)
    : transport_(transport),
      frames_made_(frames_made),
      first_id_(frames_made + 1),
      weights_(whole.weights),
      scene_(whole.region),
      images_(images),
      frame_{.operation = std::move(whole)},
      unsent_{{0, weights_.rows, scene_}} {}

AdjointRun::~AdjointRun() { transport_.Withdraw(first_id_); }

absl::Status AdjointRun::Run() {
  while (!unsent_.empty() || !in_flight_.empty()) {
    const Transport::AdjointLimits limits = transport_.PlanAdjoint(*frame_.samples());
    const bool sends = !unsent_.empty() && std::ssize(in_flight_) < limits.in_flight;
    RETICLE_RETURN_IF_ERROR(sends ? SendPart(Cut(limits.numbers)) : ReceivePart());
  }
  return absl::OkStatus();
}

AdjointRun::Part AdjointRun::Cut(int64_t most_numbers) {
  Part part = unsent_.front();
  unsent_.pop_front();
  const int64_t each = std::max(part.region.pixels(), frame_.samples()->count());
  // Equal parts, so that none is very short.
  const int64_t rows = CeilDiv(
      part.rows, CeilDiv(part.rows, std::clamp<int64_t>(most_numbers / each, 1, part.rows)));
  if (rows < part.rows)
    unsent_.push_front({part.first_row + rows, part.rows - rows, part.region, part.id});
  part.rows = rows;
  while (part.region.pixels() > most_numbers) {
    const auto [first, second] = Halves(part.region);
    unsent_.push_front({part.first_row, 1, second, part.id});
    part.region = first;
  }
  return part;
}

absl::Status AdjointRun::SendPart(Part part) {
  if (frames_made_ >= first_id_) transport_.BetweenParts();
  if (part.id == 0) part.id = ++frames_made_;
  frame_.id = part.id;
  auto& adjoint = std::get<AdjointPart>(frame_.operation);
  adjoint.weights = weights_.Rows(part.first_row, part.rows);
  adjoint.region = part.region;
  RETICLE_RETURN_IF_ERROR(
      transport_.Send(frame_, Transport::Wait::kLater, {PlaceOf(part), images_.is_on_gpu}));
  in_flight_.push_back(part);
  return absl::OkStatus();
}

absl::Status AdjointRun::ReceivePart() {
  const Answer answer = transport_.Receive();
  if (!answer.status.ok() && answer.status == SendAgainError()) {
    transport_.Withdraw(first_id_);
    unsent_.insert(unsent_.begin(), in_flight_.begin(), in_flight_.end());
    in_flight_.clear();
    return absl::OkStatus();
  }
  timings_ = answer.timings;
  std::ranges::copy(answer.radiances, PlaceOf(in_flight_.front()));
  in_flight_.pop_front();
  return answer.status;
}

double* AdjointRun::PlaceOf(const Part& part) const {
  return images_.numbers + part.first_row * scene_.pixels() + PixelsBefore(part.region, scene_);
}

}  // namespace reticle::client
