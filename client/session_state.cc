#include "client/session_state.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/limit_checks.h"
#include "core/placement.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

constexpr int kMaxStrikes = 3;
// Less is copied in no time.
constexpr int64_t kMinLentBytes = 128 << 10;

// Whether another node might do better. gRPC reports a broken connection as any of the last four.
bool IsTransient(const absl::Status& status) {
  using enum absl::StatusCode;
  return std::ranges::count(std::array{kAborted, kResourceExhausted, kDeadlineExceeded,
                                       kUnavailable, kCancelled, kInternal, kUnknown},
                            status.code()) > 0;
}

absl::Status NotAttached(SetId set) {
  return absl::InvalidArgumentError(
      absl::StrCat("set ", static_cast<uint32_t>(set), " is not attached to this session"));
}

}  // namespace

SessionState::SessionState(std::shared_ptr<const Pool> pool, SessionOptions options)
    : pool_(std::move(pool)),
      options_(std::move(options)),
      status_{.numerics_version = options_.numerics_version},
      router_(*pool_) {}

absl::Status SessionState::Open() {
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(options_.scene, WidestLimits()));
  RETICLE_RETURN_IF_ERROR(Persist(absl::OkStatus));
  shadow_.emplace(Layout{options_.scene, PixelBytes(options_.type)});
  return absl::OkStatus();
}

absl::StatusOr<SetId> SessionState::Attach(const SetSource& set) {
  const SetShape pixels{set.pixels.shape(), set.pixels.count()};
  const Limits& limits = status_.node.limits;
  // Refused here, so that the session does not move in search of a node that would take it.
  RETICLE_RETURN_IF_ERROR(CheckLimit("sets in a session", std::ssize(sets_) + 1,
                                     limits.sets_per_session, "--max-sets-per-session"));
  RETICLE_RETURN_IF_ERROR(set.recipe ? CheckRecipe(pixels, *set.recipe, limits)
                                     : CheckSetShape(pixels.reticle, pixels.count, limits));
  AwaitAll();
  const SetId id{++sets_attached_};
  absl::Status refusal;
  RETICLE_RETURN_IF_ERROR(Persist([&] {
    RETICLE_RETURN_IF_ERROR(link_->Attach(id, set, refusal));
    return IsTransient(refusal) || absl::IsOutOfRange(refusal) ? refusal : absl::OkStatus();
  }));
  RETICLE_RETURN_IF_ERROR(refusal);
  sets_.emplace(id, set);
  return id;
}

absl::Status SessionState::Release(SetId set) {
  AwaitAll();
  if (sets_.erase(set) == 0) return NotAttached(set);
  // A node that has lost the session has lost the set too.
  if (link_ != nullptr && !link_->Release(set).ok()) link_.reset();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> SessionState::Process(const Scene& scene,
                                                          const Samples& samples) {
  RETICLE_RETURN_IF_ERROR(Send(scene, samples, /*awaited=*/true));
  AwaitAll();
  RecallLoan();
  Answer answer = std::move(answers_.back());
  answers_.pop_back();
  return Deliver(std::move(answer));
}

absl::Status SessionState::Submit(const Scene& scene, const Samples& samples) {
  return Send(scene, samples, /*awaited=*/false);
}

absl::StatusOr<std::vector<double>> SessionState::Collect() {
  if (uncollected() == 0)
    return absl::FailedPreconditionError("no frame is waiting to be collected");
  if (answers_.empty()) AwaitOldest();
  Answer answer = std::move(answers_.front());
  answers_.pop_front();
  return Deliver(std::move(answer));
}

absl::StatusOr<std::vector<double>> SessionState::Deliver(Answer answer) {
  status_.timings = answer.timings;
  return std::move(answer.radiances);
}

absl::Status SessionState::NoteChanges(const Scene& scene) {
  const auto refuse = [&](const auto&... cause) {
    shadow_->DoubtAll();  // The next scene's rectangles will be relative to this one.
    return absl::InvalidArgumentError(absl::StrCat(cause...));
  };
  if (scene.type() != options_.type || std::ssize(scene.bytes()) != shadow_->layout().bytes()) {
    return refuse("the scene is ", scene.bytes().size() / PixelBytes(scene.type()), " pixels of ",
                  ToString(scene.type()), ", but the session was opened for ",
                  ToString(options_.scene), " of ", ToString(options_.type));
  }
  if (!scene.changes()) shadow_->DoubtAll();
  for (const Rect& rect : scene.changes().value_or(std::span<const Rect>())) {
    if (!Contains(options_.scene, rect)) {
      return refuse("the rectangle of ", ToString(rect), " is empty or leaves the ",
                    ToString(options_.scene), " scene");
    }
    shadow_->Doubt(rect);
  }
  return absl::OkStatus();
}

absl::StatusOr<SessionState::Unanswered> SessionState::Describe(const Samples& samples,
                                                                std::vector<Rect>& windows) const {
  const auto set = sets_.find(samples.set);
  if (set == sets_.end()) return NotAttached(samples.set);
  const Shape reticle = set->second.shape().reticle;
  const Limits& limits = status_.node.limits;

  Unanswered frame;
  v1::Samples& wire = frame.samples;
  wire.set_set_id(static_cast<uint32_t>(samples.set));
  if (!samples.degrees.empty()) {
    if (!set->second.recipe) return AnglesNeedARecipe();
    wire.mutable_angles()->mutable_degrees()->Add(samples.degrees.begin(), samples.degrees.end());
  } else if (samples.indices.empty()) {
    wire.mutable_range()->set_first(samples.first);
    wire.mutable_range()->set_count(samples.count);
  } else {
    wire.mutable_indices()->mutable_values()->Add(samples.indices.begin(), samples.indices.end());
  }
  for (const Offset offset : samples.offsets) {
    wire.add_dx(offset.dx);
    wire.add_dy(offset.dy);
  }
  const SampleList list{samples.first,
                        samples.count,
                        samples.indices,
                        std::span(wire.dx().data(), samples.offsets.size()),
                        std::span(wire.dy().data(), samples.offsets.size()),
                        samples.degrees};
  RETICLE_ASSIGN_OR_RETURN(
      const std::vector<Placement> placements,
      PlaceSamples(list, set->second.shape(), options_.scene, options_.edge, limits));
  RETICLE_RETURN_IF_ERROR(CheckLimit("bytes of samples in a message",
                                     static_cast<int64_t>(wire.ByteSizeLong()) + kEnvelopeBytes,
                                     limits.message_bytes, "--max-message-bytes"));
  for (const Placement& at : placements) {
    const Rect window{at.top, at.left, reticle.height, reticle.width};
    if (windows.empty() || windows.back() != window) windows.push_back(window);
  }
  frame.count = std::ssize(placements);
  frame.products = std::min(
      kMostProducts,
      frame.count * (samples.degrees.empty() ? reticle.pixels() : set->second.ResamplingCost()));
  return frame;
}

absl::Status SessionState::Send(const Scene& scene, const Samples& samples, bool awaited) {
  RETICLE_RETURN_IF_ERROR(NoteChanges(scene));
  std::vector<Rect> windows;
  RETICLE_ASSIGN_OR_RETURN(Unanswered frame, Describe(samples, windows));
  const Limits& limits = status_.node.limits;
  while (std::ssize(unanswered_) >= limits.frames_in_flight ||
         unanswered_bytes_ >= limits.bytes_in_flight) {
    AwaitOldest();
  }

  const std::byte* pixels = scene.bytes().data();
  std::vector<Rect> rects = shadow_->FindChanges(pixels, windows, limits.rects_per_frame);
  if (!unanswered_.empty()) frame.undo = Copy(shadow_->layout(), shadow_->pixels(), rects);
  Edits edits;
  if (awaited && unanswered_.empty() && link_ != nullptr && link_->ReturnsLoans() &&
      shadow_->AllIsChanging() && shadow_->layout().bytes() >= kMinLentBytes) {
    edits = Lend(pixels, std::move(rects));
  } else {
    shadow_->Update(pixels, rects);
    edits = awaited ? shadow_->Borrow(std::move(rects))
                    : Copy(shadow_->layout(), pixels, std::move(rects));
  }
  frame.id = ++frames_made_;
  frame.bytes = edits.pixels.size();
  unanswered_bytes_ += frame.bytes;
  unanswered_products_ += frame.products;
  Unanswered& added = unanswered_.emplace_back(std::move(frame));
  // If it cannot go now, it goes when the session is opened again, as its answer is waited for.
  added.sent = link_ != nullptr && !link_->Ended() &&
               link_->SendFrame(added.id, edits, &added.samples, unanswered_products_);
  if (loan_) shadow_->Skim(pixels, loan_->rects);  // While the frame travels.
  return absl::OkStatus();
}

Edits SessionState::Lend(const std::byte* scene, std::vector<Rect> rects) {
  const auto returned = std::make_shared<std::promise<void>>();
  loan_ = {scene, rects, returned->get_future()};
  const std::shared_ptr<const std::byte[]> lent(
      scene, [returned](const std::byte* /*scene*/) { returned->set_value(); });
  return Borrow(shadow_->layout(), lent, std::move(rects));
}

void SessionState::RecallLoan() {
  if (!loan_) return;
  if (link_ != nullptr && !link_->Flush()) link_.reset();
  loan_->returned.wait();
  loan_.reset();
}

void SessionState::AwaitOldest() {
  const uint64_t id = unanswered_.front().id;
  const absl::Status status = Persist([&]() -> absl::Status {
    const Unanswered& due = unanswered_.front();
    RETICLE_ASSIGN_OR_RETURN(Answer answer, link_->NextAnswer(due.products));
    if (answer.id != id || (answer.radiances.ok() && std::ssize(*answer.radiances) != due.count)) {
      return absl::InternalError("the node's answer is not to the frame that was due");
    }
    Settle(std::move(answer));
    return absl::OkStatus();
  });
  while (!status.ok() && !unanswered_.empty()) Settle({.radiances = status});
}

void SessionState::AwaitAll() {
  while (!unanswered_.empty()) AwaitOldest();
}

void SessionState::Settle(Answer answer) {
  answers_.push_back(std::move(answer));
  unanswered_bytes_ -= unanswered_.front().bytes;
  unanswered_products_ -= unanswered_.front().products;
  unanswered_.pop_front();
}

absl::Status SessionState::Persist(absl::FunctionRef<absl::Status()> step) {
  absl::Status too_large;
  while (true) {
    absl::Status status;
    if (link_ == nullptr) {
      RETICLE_ASSIGN_OR_RETURN(const Endpoint endpoint, router_.Next());
      status = Reopen(endpoint);
      // What one node has held, a smaller one's refusal does not make impossible.
      if (shadow_ && absl::IsOutOfRange(status)) status = absl::UnavailableError(status.message());
    }
    if (status.ok()) status = step();
    // A frame that has had its last strike has its answer, which is all that a step waits for.
    if (!status.ok() && DropLink(status)) status = absl::OkStatus();
    // Something new and too large is offered to every node once, since their budgets may differ.
    if (absl::IsOutOfRange(status)) too_large = status;
    const bool again = absl::IsOutOfRange(status) || IsTransient(status);
    if (!again || (!too_large.ok() && router_.TriedAll())) {
      router_.Progressed();
      return again ? too_large : status;
    }
    router_.Failed(status);
  }
}

absl::Status SessionState::Reopen(const Endpoint& endpoint) {
  RETICLE_ASSIGN_OR_RETURN(link_, Link::Open(*pool_, endpoint, options_, status_));
  for (const auto& [id, set] : sets_) {
    absl::Status refusal;
    RETICLE_RETURN_IF_ERROR(link_->Attach(id, set, refusal));
    RETICLE_RETURN_IF_ERROR(refusal);
  }
  if (shadow_) Replay();
  return absl::OkStatus();
}

void SessionState::Replay() {
  const Layout layout = shadow_->layout();
  const auto scene = std::make_shared_for_overwrite<std::byte[]>(layout.bytes());
  std::copy_n(shadow_->pixels(), layout.bytes(), scene.get());
  // Winds the scene back to the oldest frame, and so learns each later frame's edits.
  std::vector<Edits> edits(std::max<size_t>(unanswered_.size(), 1));
  for (size_t i = edits.size() - 1; i > 0; --i) {
    edits[i] = Copy(layout, scene.get(), unanswered_[i].undo.rects);
    Apply(layout, unanswered_[i].undo, scene.get());
  }
  const Rect whole{0, 0, layout.shape.height, layout.shape.width};
  edits[0] = Borrow(
      layout, scene,
      Shadow(layout).FindChanges(scene.get(), {&whole, 1}, status_.node.limits.rects_per_frame));
  if (unanswered_.empty()) link_->SendFrame(0, edits[0], nullptr, 0);
  for (size_t i = 0; Unanswered& frame : unanswered_) {
    frame.sent = link_->SendFrame(frame.id, edits[i++], &frame.samples, unanswered_products_);
  }
}

bool SessionState::DropLink(const absl::Status& cause) {
  link_.reset();
  if (loan_) shadow_->Update(loan_->scene, loan_->rects);  // The next node will need them.
  const size_t before = unanswered_.size();
  for (Unanswered& frame : unanswered_) {
    // A node that sends a session on has answered all the frames that it took.
    if (std::exchange(frame.sent, false) && !absl::IsAborted(cause)) ++frame.strikes;
  }
  while (!unanswered_.empty() && unanswered_.front().strikes >= kMaxStrikes) {
    Settle({.radiances = absl::DataLossError(absl::StrCat(
                kMaxStrikes, " nodes took this frame and none answered; the last failure: ",
                status_.address, ": ", cause.message()))});
  }
  return unanswered_.size() < before;
}

}  // namespace reticle::client
