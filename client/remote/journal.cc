#include "client/remote/journal.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "client/remote/edits.h"

namespace reticle::client {
namespace {

// A scene smaller than this is quick to copy, so it always is.
constexpr int64_t kLeastUncopiedBytes = 128 << 10;

}  // namespace

void Journal::Add(Entry entry) { bytes_ += entries_.emplace_back(std::move(entry)).bytes; }

void Journal::AddPart(const Frame& frame) {
  Add({frame,
       frame.stack() != nullptr ? frame.stack()->scenes.pixels.size()
                                : std::ssize(frame.adjoint()->weights.bytes()),
       {}});
}

void Journal::AddScene(const Frame& frame, const SceneView& view, std::span<const Rect> windows,
                       int64_t max_rects) {
  std::vector<Rect> rects = scene_.FindChanges(view, windows, max_rects);
  Edits edits = layout().Borrow(view.pixels, rects);
  const int64_t size = edits.pixels.size();
  Add({{frame.id, std::move(edits), frame.operation, frame.layers},
       size,
       empty() ? Edits{} : Copy(layout(), scene_.pixels(), rects)});
  uncopied_ = {view.pixels, std::move(rects)};
}

void Journal::KeepScene(Transport::Wait wait) {
  if (!uncopied_) return;
  if (wait == Transport::Wait::kLater) {
    // A frame that could not be sent yet still has its edits.
    Edits& edits = std::get<Edits>(entries_.back().frame.scene);
    if (!edits.rects.empty()) edits = Copy(layout(), uncopied_->scene, uncopied_->rects);
  } else if (size() == 1 && scene_.AllIsChanging() && layout().bytes() >= kLeastUncopiedBytes) {
    // The caller's scene lasts until the answer, and is only copied if the session moves.
    return scene_.UpdateFirstRows(uncopied_->scene, uncopied_->rects);
  }
  CopyUncopied();
}

void Journal::CopyUncopied() {
  if (uncopied_) scene_.Update(uncopied_->scene, uncopied_->rects);
  uncopied_.reset();
}

void Journal::Sent(int64_t index) { entries_[index].frame.scene = Edits{}; }

void Journal::RemoveOldest() {
  bytes_ -= entries_.front().bytes;
  entries_.pop_front();
  if (empty()) uncopied_.reset();
}

void Journal::Withdraw(uint64_t first_id) {
  for (; !empty() && entries_.back().frame.id >= first_id; entries_.pop_back()) {
    // If older frames remain, Replay will need the scene as the last of them left it.
    if (entries_.front().frame.id < first_id) scene_.Undo(entries_.back().undo);
    bytes_ -= entries_.back().bytes;
    uncopied_.reset();
  }
}

std::optional<Edits> Journal::Replay(bool is_dark, int64_t max_rects) {
  CopyUncopied();
  const auto scene = std::make_shared_for_overwrite<std::byte[]>(layout().bytes());
  std::copy_n(scene_.pixels(), layout().bytes(), scene.get());
  // Undoes the frames, newest first, until `scene` is as the oldest left it. Each frame's edits are
  // read from the scene just before they are undone.
  for (int64_t i = size() - 1; i > 0; --i) {
    Entry& entry = entries_[i];
    if (!entry.frame.has_scene()) continue;
    entry.frame.scene = Copy(layout(), scene.get(), entry.undo.rects);
    Apply(layout(), entry.undo, scene.get());
  }
  // A dark scene needs only the parts of this one that are not all zeros.
  std::vector<Rect> rects = {{0, 0, layout().shape.height, layout().shape.width}};
  if (is_dark) rects = SceneCopy(layout()).FindChanges({scene.get()}, rects, max_rects);
  Edits first = layout().Borrow(scene.get(), std::move(rects), scene);
  if (empty() || !entries_.front().frame.has_scene()) return first;
  entries_.front().frame.scene = std::move(first);
  return std::nullopt;
}

}  // namespace reticle::client
