#include "client/grpc/journal.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "client/grpc/edits.h"
#include "client/on_throw.h"

namespace reticle::client {
namespace {

// A scene smaller than this is quick to copy, so it is never sent from the caller's memory.
constexpr int64_t kMinLentBytes = 128 << 10;

}  // namespace

void Journal::Add(Entry entry) { bytes_ += entries_.emplace_back(std::move(entry)).bytes; }

void Journal::AddStack(const Frame& frame) {
  Add({frame, std::get<StackPixels>(frame.scene).pixels.size(), {}});
}

void Journal::AddScene(const Frame& frame, std::span<const Rect> windows, int64_t max_rects,
                       Lasts lasts) {
  const SceneView& view = std::get<SceneView>(frame.scene);
  std::vector<Rect> rects = scene_.FindChanges(view, windows, max_rects);
  const auto add = [&](Edits edits, Edits undo) {
    const int64_t size = edits.pixels.size();
    Add({{frame.id, std::move(edits), frame.samples, frame.layers, frame.compose},
         size,
         std::move(undo)});
  };
  if (!empty() || lasts == Lasts::kForTheCall) {
    add(Copy(layout(), view.pixels, rects),
        empty() ? Edits{} : Copy(layout(), scene_.pixels(), rects));
    const auto guard = OnThrow([&] { RemoveNewest(); });
    scene_.Update(view.pixels, rects);
  } else if (lasts == Lasts::kUntilReturned && scene_.AllIsChanging() &&
             layout().bytes() >= kMinLentBytes) {
    add(Lend(view.pixels, std::move(rects)), {});
  } else {
    // Borrowing is cheaper than a copy, since scene_ will not change before the frame has left.
    scene_.Update(view.pixels, rects);
    add(scene_.Borrow(std::move(rects)), {});
  }
}

void Journal::FinishAdding() {
  if (loan_) scene_.UpdateFirstRows(loan_->scene, loan_->rects);
}

Edits Journal::Lend(const std::byte* scene, std::vector<Rect> rects) {
  const auto returned = std::make_shared<std::promise<void>>();
  loan_ = {scene, rects, returned->get_future()};
  std::shared_ptr<const void> owner(scene,
                                    [returned](const void* /*scene*/) { returned->set_value(); });
  return layout().Borrow(scene, std::move(rects), std::move(owner));
}

void Journal::AwaitLoan() {
  if (loan_) loan_->returned.wait();
  loan_.reset();
}

void Journal::Sent(int64_t index) {
  if (Frame& frame = entries_[index].frame; !IsStack(frame)) frame.scene = Edits{};
}

void Journal::RemoveOldest() {
  bytes_ -= entries_.front().bytes;
  entries_.pop_front();
}

void Journal::RemoveNewest() {
  bytes_ -= entries_.back().bytes;
  entries_.pop_back();
}

void Journal::Withdraw(uint64_t first_id) {
  for (; !empty() && entries_.back().frame.id >= first_id; RemoveNewest()) {
    // If older frames remain, Replay will need the scene as the last of them left it.
    if (entries_.front().frame.id < first_id) scene_.Undo(entries_.back().undo);
  }
}

std::optional<Edits> Journal::Replay(int64_t max_rects) {
  // The caller's pixels were sent with no copy kept.
  if (loan_) scene_.Update(loan_->scene, loan_->rects);
  const auto scene = std::make_shared_for_overwrite<std::byte[]>(layout().bytes());
  std::copy_n(scene_.pixels(), layout().bytes(), scene.get());
  // Undoes the frames, newest first, until `scene` is as the oldest left it. Each frame's edits are
  // read from the scene just before they are undone.
  for (int64_t i = size() - 1; i > 0; --i) {
    Entry& entry = entries_[i];
    if (IsStack(entry.frame)) continue;
    entry.frame.scene = Copy(layout(), scene.get(), entry.undo.rects);
    Apply(layout(), entry.undo, scene.get());
  }
  // The new node's scene is all zeros, so the first edits are every part of this one that is not.
  const Rect whole{0, 0, layout().shape.height, layout().shape.width};
  std::vector<Rect> not_dark =
      SceneCopy(layout()).FindChanges({scene.get()}, {&whole, 1}, max_rects);
  Edits first = layout().Borrow(scene.get(), std::move(not_dark), scene);
  if (empty() || IsStack(entries_.front().frame)) return first;
  entries_.front().frame.scene = std::move(first);
  return std::nullopt;
}

}  // namespace reticle::client
