#include "client/c/transposed_scene.h"

#include <utility>

#include "core/numerics/summation.h"

namespace reticle::c {
namespace {

// The finder's cells are this many of the scene's columns by a tile's rows.
constexpr int32_t kComparedColumns = 32;
// A search is given up past this many rectangles, or once they cover this part of the scene.
constexpr int64_t kMostChanges = 1024;
constexpr int64_t kMostChangedPart = 4;

}  // namespace

TransposedScene::TransposedScene(ImageFormat format)
    : format_(format),
      finder_({{format.shape.width, format.shape.height}, format.type},
              {kComparedColumns, kTileRows}) {}

const std::vector<Rect>* TransposedScene::Update(const std::byte* pixels,
                                                 const std::vector<Rect>* promised) {
  const bool had_rows = std::exchange(has_rows_, false);
  if (promised != nullptr || !had_rows) finder_.Skip();
  rows_.resize(CeilDiv(format_.bytes(), sizeof(Line)));
  const std::vector<Rect>* changes = promised != nullptr ? promised : FindChanges(pixels);

  // Promised rectangles may overlap, and so be more work than the whole.
  int64_t changed = format_.shape.pixels();
  if (changes != nullptr && had_rows) {
    changed = 0;
    for (const Rect rect : *changes) changed += rect.pixels();
  }
  if (changed >= format_.shape.pixels()) {
    format_.ToRows(pixels, rows_.data());
  } else {
    for (const Rect rect : *changes) format_.ToRows(pixels, rows_.data(), rect);
  }
  has_rows_ = true;
  return changes;
}

const std::vector<Rect>* TransposedScene::FindChanges(const std::byte* pixels) {
  int64_t pixels_left = format_.shape.pixels() / kMostChangedPart;
  changes_.clear();
  const auto add = [&](Rect found) {
    changes_.push_back({found.left, found.top, found.width, found.height});
    pixels_left -= found.pixels();
    return pixels_left >= 0 && std::ssize(changes_) <= kMostChanges;
  };
  const auto always = [] { return true; };
  return finder_.Find(pixels, always, add) ? &changes_ : nullptr;
}

}  // namespace reticle::c
