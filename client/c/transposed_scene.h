#ifndef RETICLE_CLIENT_C_TRANSPOSED_SCENE_H_
#define RETICLE_CLIENT_C_TRANSPOSED_SCENE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "client/c/image_format.h"
#include "core/planning/stale_cells.h"

namespace reticle::c {

// A row-major copy of a column-major scene. Transposing takes several times as long as comparing,
// so it finds what has changed, and transposes only that. The session is then spared its own
// search.
class TransposedScene {
 public:
  explicit TransposedScene(ImageFormat format) : format_(format) {}

  // Brings the copy up to `pixels`, and returns where it has changed: the rectangles `promised`, if
  // there are such, or those that it finds, which last until the next call. Null means anywhere.
  const std::vector<Rect>* Update(const std::byte* pixels, const std::vector<Rect>* promised);

  // The next scene does not follow on from the last.
  void Forget() { has_rows_ = has_columns_ = false; }

  std::span<const std::byte> rows() const {
    return std::as_bytes(std::span(rows_)).first(format_.bytes());
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  // Fills changes_ and updates columns_. False if so much has changed that the search was given up.
  bool FindChanges(const std::byte* pixels);
  // The same for the columns from `left` to `right`. Returns how many pixels its rectangles cover.
  int64_t FindInStrip(const std::byte* pixels, int32_t left, int32_t right);

  ImageFormat format_;
  std::vector<Line> rows_;
  bool has_rows_ = false;
  std::vector<std::byte> columns_;  // The last scene, as it came.
  bool has_columns_ = false;
  // After each search that is given up, twice as many frames pass before the next.
  int frames_to_wait_ = 0;
  int next_wait_ = 1;

  std::vector<Rect> changes_;
  std::vector<uint8_t> cell_differs_;  // For each cell of one strip.
  std::vector<StaleCells::Run> runs_;  // Of those that differ.
};

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_TRANSPOSED_SCENE_H_
