#include "client/remote/placement/mover.h"

#include <algorithm>
#include <utility>

namespace reticle::client {
namespace {

// A session looks at another node less often the longer it has been settled.
constexpr int kTimeSettledPerTimeBetweenLooks = 8;
constexpr std::chrono::seconds kLongestTimeBetweenLooks{8};
constexpr std::chrono::seconds kLongestLookup{30};
constexpr std::chrono::seconds kLongestSurvey{2};
// A move may cost this share of the time since the last.
constexpr double kShareOfTimeInMoves = 0.2;

// With a heavier frame or larger sets, a node is very likely the quicker side.
constexpr Seconds kHeavyFrame{1e-3};
constexpr int64_t kLargeSetBytes = 256 << 20;
constexpr Seconds kTimeToOpen{2e-3};
constexpr int kFramesInATrial = 6;

bool Anywhere(const Opened& /*opened*/) { return true; }

}  // namespace

void Mover::AfterOpening() {
  if (session_.is_local()) local_cores_ = LocalCores(session_.place()->opened);
  settled_ = last_look_ = router_.now();
  const std::vector<Candidate> rest = router_.rest_of_pass();
  for (auto next = rest.rbegin(); next != rest.rend() && session_.place() != nullptr; ++next) {
    MoveIfLessBusy(*next, session_.place()->opened.load, /*is_own_stale=*/false);
  }
}

void Mover::BeforeFrame(const Frame& frame) {
  needs_canvas_ = needs_canvas_ || frame.needs_canvas();
  if (session_.place() == nullptr) return;
  if (std::exchange(has_new_sets_, false) && StartsOnANode(frame)) {
    EndpointList endpoints = network_.Endpoints();
    if (!endpoints.ok()) return router_.Report(network_.options().target, endpoints.status());
    MoveToANode(router_.SurveyAndRank(*std::move(endpoints)));
    return;
  }
  if (!FollowAdvice() && session_.has_local()) TryOtherSide(frame);
}

void Mover::BeforeStack() {
  if (session_.place() != nullptr) FollowAdvice();
}

bool Mover::FollowAdvice() {
  const std::optional<Advice> advice = session_.TakeAdvice();
  if (advice && advice->has_expired) {
    ChooseAgain(advice->load);
    return true;
  }
  if (advice && look_ && look_->own) look_->own = advice->load;
  if (advice && !look_) {
    const Clock::time_point now = router_.now();
    const auto between = std::min<Clock::duration>(
        (now - settled_) / kTimeSettledPerTimeBetweenLooks, kLongestTimeBetweenLooks);
    if (now - last_look_ >= between &&
        UploadTime(SetBytes()) <= kShareOfTimeInMoves * (now - settled_)) {
      StartLook(advice->load);
    }
  }
  if (!look_) return false;
  ContinueLook();
  return true;
}

Seconds Mover::GuessLocalTime(const Frame& frame) const {
  const SampleList* samples = frame.samples();
  if (samples == nullptr) return {};
  const SessionSet& set = session_.sets().at(samples->set_id);
  const int64_t rows = frame.adjoint() != nullptr ? frame.adjoint()->weights.rows : 1;
  return rows * FrameCost::Of(*samples, set, session_.layout(), /*in_stack=*/rows > 1).on_one_core /
         local_cores_.speed();
}

bool Mover::StartsOnANode(const Frame& frame) {
  if (!session_.is_local()) return false;
  return SetBytes() > kLargeSetBytes ||
         (GuessLocalTime(frame) > kHeavyFrame && !std::exchange(has_guessed_, true));
}

void Mover::TryOtherSide(const Frame& frame) {
  if (!trials_.is_in_trial()) session_.DropParked();
  const auto guess_cost = [&] {
    return kTimeToOpen + UploadTime(SetBytes()) +
           (session_.is_local() ? Seconds() : kFramesInATrial * GuessLocalTime(frame));
  };
  if (!trials_.WantsOtherSide(guess_cost)) return;
  const Clock::time_point started = router_.now();
  const bool was_local = session_.is_local();
  if (was_local && !session_.ReturnToParked()) return StartLook(std::nullopt);
  const bool moved = was_local || MoveTo({kEmbeddedAddress}, Anywhere);
  moved ? trials_.Moved(router_.now() - started) : trials_.Stayed(router_.now() - started);
}

void Mover::StartLook(std::optional<NodeLoad> own) {
  last_look_ = router_.now();
  look_.emplace(Look{own, last_look_, network_.EndpointsLater()});
}

std::optional<std::vector<Candidate>> Mover::PollLook() {
  Look& look = *look_;
  if (!look.survey) {
    if (look.endpoints.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      // A forked child would wait for ever for its parent's lookup.
      if (router_.now() - look.started < kLongestLookup) return std::nullopt;
      return std::vector<Candidate>();
    }
    EndpointList endpoints = look.endpoints.get();
    if (!endpoints.ok())
      return std::vector<Candidate>{
          {.endpoint = {network_.options().target}, .failure = endpoints.status()}};
    std::erase_if(*endpoints, [](const Endpoint& one) { return one.is_local(); });
    // A lone address is asked although the session is there, since it may be a load balancer's.
    if (endpoints->size() > 1) {
      std::erase_if(*endpoints, [&](const Endpoint& one) {
        return one.address == session_.place()->endpoint.address;
      });
    }
    look.survey.emplace(router_.StartSurvey(*std::move(endpoints),
                                            look.own ? 1 : Router::kNodesAsked, kLongestSurvey));
  }
  if (!look.survey->Poll(router_.now())) return std::nullopt;
  return router_.Rank(*std::move(look.survey));
}

void Mover::ContinueLook() {
  // What was learnt for one side is of no use if a failure has taken the session to the other.
  if (look_->own.has_value() == session_.is_local()) return look_.reset();
  const std::optional<std::vector<Candidate>> ranked = PollLook();
  if (!ranked) return;
  const std::optional<NodeLoad> own = look_->own;
  look_.reset();
  if (own) {
    if (!ranked->empty()) MoveIfLessBusy(ranked->front(), *own, /*is_own_stale=*/true);
    return;
  }
  const Clock::time_point started = router_.now();
  const bool moved = MoveToANode(*ranked);
  moved ? trials_.Moved(router_.now() - started) : trials_.Stayed(router_.now() - started);
}

bool Mover::MoveIfLessBusy(const Candidate& candidate, NodeLoad own, bool is_own_stale) {
  const uint64_t instance = session_.place()->opened.node.instance;
  if (!candidate.has_room() || candidate.instance == instance ||
      !IsWorthMoving(PresentShare(own), NewcomersShare(*candidate.load))) {
    return false;
  }
  // Others may have gone there since, and a load balancer may give another node.
  return MoveTo(candidate.endpoint, [&](const Opened& opened) {
    // Those that have are taken to have left this node, or sessions with slow frames would all go.
    const double arrived = opened.load.busy_sessions - 1 - candidate.load->busy_sessions;
    if (is_own_stale) own.busy_sessions -= std::max(arrived, 0.0);
    return opened.node.instance != instance &&
           IsWorthMoving(PresentShare(own), PresentShare(opened.load));
  });
}

bool Mover::MoveToANode(const std::vector<Candidate>& ranked) {
  const auto adds_speed = [&](const Opened& opened) {
    return !local_cores_.AreThoseOf(opened.node);
  };
  for (const Candidate& candidate : ranked) {
    if (candidate.has_room() && MoveTo(candidate.endpoint, adds_speed)) return true;
  }
  // The caller would otherwise never learn why its nodes are not used.
  for (const Candidate& candidate : ranked) {
    if (!candidate.failure.ok()) router_.Report(candidate.endpoint.address, candidate.failure);
  }
  return false;
}

void Mover::ChooseAgain(const NodeLoad& own) {
  look_.reset();
  const Endpoint here = session_.place()->endpoint;
  EndpointList endpoints = network_.Endpoints();
  if (!endpoints.ok()) return;
  const bool is_listed = std::erase_if(*endpoints, [&](const Endpoint& one) {
                           return one.address == here.address;
                         }) > 0;
  for (const Candidate& candidate : router_.SurveyAndRank(*std::move(endpoints))) {
    if (!candidate.has_room() ||
        (is_listed && NewcomersShare(*candidate.load) <= PresentShare(own)))
      break;
    if (MoveTo(candidate.endpoint, Anywhere)) return;
  }
  // A load balancer may now give another node, and the credentials are read again.
  if (is_listed && own.free_places > 0) MoveTo(here, Anywhere);
}

bool Mover::MoveTo(const Endpoint& endpoint, absl::FunctionRef<bool(const Opened&)> is_better) {
  // A member that takes the sets may still have no room for the canvas, which comes later. The
  // scene and the canvas each have up to four bytes a pixel, or eight, and a GPU rounds all up to
  // pages.
  constexpr int64_t kPageBytes = 2 << 20;
  const SceneLayout scene = session_.layout();
  int64_t needed = SetBytes() + 2 * scene.shape.pixels() * PixelBytes(CanvasType(scene.type)) +
                   kPageBytes * (std::ssize(session_.sets()) + 2);
  needed = std::min(needed, session_.place()->opened.node.session_device_bytes);
  const bool moved = session_.TryMove(
      endpoint,
      [&](const Opened& opened) {
        return (!needs_canvas_ || opened.node.session_device_bytes >= needed) && is_better(opened);
      },
      /*parks_old_link=*/endpoint.is_local());
  if (moved) settled_ = router_.now();
  return moved;
}

int64_t Mover::SetBytes() const {
  int64_t bytes = 0;
  for (const auto& [id, set] : session_.sets()) {
    bytes += set.sent_bytes() + (set.request.recipe ? set.request.sampled_shape().bytes() : 0);
  }
  return bytes;
}

}  // namespace reticle::client
