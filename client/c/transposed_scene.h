#ifndef RETICLE_CLIENT_C_TRANSPOSED_SCENE_H_
#define RETICLE_CLIENT_C_TRANSPOSED_SCENE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "client/c/image_format.h"
#include "core/planning/change_finder.h"

namespace reticle::c {

// A row-major copy of a column-major scene. Transposing takes several times as long as comparing,
// so it finds what has changed, and transposes only that. The session is then spared its own
// search.
class TransposedScene {
 public:
  explicit TransposedScene(ImageFormat format);

  // Brings the copy up to `pixels`, and returns where it has changed: the rectangles `promised`, if
  // there are such, or those that it finds, which last until the next call. Null means anywhere.
  const std::vector<Rect>* Update(const std::byte* pixels, const std::vector<Rect>* promised);

  // The next scene does not follow on from the last.
  void Forget() { has_rows_ = false; }

  std::span<const std::byte> rows() const {
    return std::as_bytes(std::span(rows_)).first(format_.bytes());
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  // Fills changes_, and returns it, or null if any pixel may have changed.
  const std::vector<Rect>* FindChanges(const std::byte* pixels);

  ImageFormat format_;
  std::vector<Line> rows_;
  bool has_rows_ = false;
  ChangeFinder finder_;  // It takes each of the scene's columns for a row.
  std::vector<Rect> changes_;
};

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_TRANSPOSED_SCENE_H_
