#ifndef RETICLE_ENGINE_JOBS_CHANGE_LOG_H_
#define RETICLE_ENGINE_JOBS_CHANGE_LOG_H_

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
    rects_.insert(rects_.end(), changed->begin(), changed->end());
    if (std::ssize(rects_) <= 2 * kRemembered) return;
    first_ = now() - kRemembered;
    rects_.erase(rects_.begin(), rects_.end() - kRemembered);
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
