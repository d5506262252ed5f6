#ifndef RETICLE_ENGINE_JOBS_CHANGE_LOG_H_
#define RETICLE_ENGINE_JOBS_CHANGE_LOG_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "reticle/geometry.h"

namespace reticle::engine {

// The rectangles in which a scene has lately changed.
class ChangeLog {
 public:
  // A point in the log. Later ones are greater.
  using Mark = int64_t;
  static constexpr Mark kNever = -1;

  Mark now() const { return first_ + std::ssize(rects_); }

  // With nullopt, any pixel may have changed.
  void Add(std::optional<std::span<const Rect>> changed) {
    if (!changed) {
      first_ = now() + 1;
      rects_.clear();
      return;
    }
    // The oldest go first, so that one frame with many rectangles does not enlarge the log for
    // good.
    if (const int64_t all = std::ssize(rects_) + std::ssize(*changed); all > 2 * kRemembered) {
      const int64_t new_ones = std::min(std::ssize(*changed), kRemembered);
      first_ += all - kRemembered;
      rects_.erase(rects_.begin(), rects_.end() - (kRemembered - new_ones));
      changed = changed->last(new_ones);
    }
    rects_.insert(rects_.end(), changed->begin(), changed->end());
  }

  // Returns nullopt if the log does not reach back so far.
  std::optional<std::span<const Rect>> Since(Mark mark) const {
    if (mark < first_) return std::nullopt;
    return std::span(rects_).subspan(mark - first_);
  }

 private:
  static constexpr int64_t kRemembered = 1024;

  Mark first_ = 0;
  std::vector<Rect> rects_;
};

}  // namespace reticle::engine

#endif  // RETICLE_ENGINE_JOBS_CHANGE_LOG_H_
