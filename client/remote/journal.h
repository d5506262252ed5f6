#ifndef RETICLE_CLIENT_REMOTE_JOURNAL_H_
#define RETICLE_CLIENT_REMOTE_JOURNAL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "client/remote/scene_copy.h"
#include "client/session/transport.h"

namespace reticle::client {

// The frames that have no answer yet, oldest first, and the scene that they build on. A stack's
// pixels are kept until it is answered. A frame's edits are dropped once it is sent, and Replay
// rebuilds them.
class Journal {
 public:
  explicit Journal(SceneLayout layout) : scene_(layout) {}

  SceneLayout layout() const { return scene_.layout(); }
  bool empty() const { return entries_.empty(); }
  int64_t size() const { return std::ssize(entries_); }
  int64_t bytes() const { return bytes_; }
  const Frame& operator[](int64_t index) const { return entries_[index].frame; }

  // Call it while the journal is empty, if the node's scene may not be dark.
  void ForgetScene() { scene_.Forget(); }

  // For a part of a stack, or of an adjoint.
  void AddPart(const Frame& frame);
  // Adds the edits that give a node the frame's scene, `view`, under these windows. They point into
  // the caller's scene, so that they can be sent with no copy, until KeepScene is called.
  void AddScene(const Frame& frame, const SceneView& view, std::span<const Rect> windows,
                int64_t max_rects);
  // Follows AddScene, once the frame has been sent if it can be. It copies what a new node would
  // need from the caller's scene, while the node at hand computes.
  void KeepScene(Transport::Wait wait);

  // Lets go of the edits of a frame that a link has taken.
  void Sent(int64_t index);
  // The frame's edits count even if it failed, because later frames build on them.
  void RemoveOldest();
  // Removes the frames from this id on. It allocates nothing.
  void Withdraw(uint64_t first_id);

  // Gives every frame the edits that a node needs, whose scene is dark or else unknown. If there is
  // no first frame to carry the scene as it stands, returns that, to be sent before them.
  std::optional<Edits> Replay(bool is_dark, int64_t max_rects);

 private:
  struct Entry {
    Frame frame;
    int64_t bytes = 0;
    // What its edits overwrote in scene_. The oldest frame needs none, since a new node is given
    // the scene as that frame left it.
    Edits undo;
  };

  // Parts of the caller's scene that the newest frame has, and scene_ does not.
  struct Uncopied {
    const std::byte* scene;
    std::vector<Rect> rects;
  };

  void Add(Entry entry);
  void CopyUncopied();

  SceneCopy scene_;  // As the newest frame leaves it.
  std::optional<Uncopied> uncopied_;
  std::deque<Entry> entries_;
  int64_t bytes_ = 0;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_JOURNAL_H_
