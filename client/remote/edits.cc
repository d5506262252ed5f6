#include "client/remote/edits.h"

#include <algorithm>
#include <cstring>

namespace reticle::client {
namespace {

class Splitter {
 public:
  Splitter(const ByteRope& pixels, PixelType type, int64_t max_rects, int64_t max_bytes)
      : owner_(pixels.owner()),
        reader_(pixels),
        type_(type),
        pixel_bytes_(PixelBytes(type)),
        max_rects_(max_rects),
        max_bytes_(max_bytes) {}

  void Add(Rect rest) {
    while (rest.height > 0) {
      const int64_t rows = std::min<int64_t>(rest.height, Room() / rest.width);
      if (rows == 0 && !rects_.empty()) {
        EndPart();
        continue;
      }
      const Rect top{rest.top, rest.left, std::max(static_cast<int32_t>(rows), 1), rest.width};
      rows > 0 ? Take(top) : AddLongRow(top);
      rest.top += top.height;
      rest.height -= top.height;
    }
  }

  std::vector<Edits> Finish() && {
    EndPart();
    return std::move(parts_);
  }

 private:
  // How many pixels one more rectangle could hold.
  int64_t Room() const {
    if (std::ssize(rects_) == max_rects_) return 0;
    return std::max<int64_t>(0, max_bytes_ - used_ - kRectWireBytes) / pixel_bytes_;
  }

  void AddLongRow(Rect rest) {
    while (rest.width > 0) {
      if (Room() == 0) EndPart();
      const auto width = static_cast<int32_t>(std::min<int64_t>(rest.width, Room()));
      Take({rest.top, rest.left, 1, width});
      rest.left += width;
      rest.width -= width;
    }
  }

  void Take(Rect rect) {
    rects_.push_back(rect);
    reader_.Read(rect.pixels() * pixel_bytes_, [&](Bytes piece) { pieces_.push_back(piece); });
    used_ += kRectWireBytes + rect.pixels() * pixel_bytes_;
  }

  void EndPart() {
    parts_.push_back(
        {std::exchange(rects_, {}), ByteRope(std::exchange(pieces_, {}), owner_), type_});
    used_ = 0;
  }

  const std::shared_ptr<const void>& owner_;
  RopeReader reader_;
  const PixelType type_;
  const int pixel_bytes_;
  const int64_t max_rects_;
  const int64_t max_bytes_;

  std::vector<Edits> parts_;
  std::vector<Rect> rects_;
  std::vector<Bytes> pieces_;
  int64_t used_ = 0;
};

}  // namespace

Edits Copy(SceneLayout layout, const std::byte* scene, std::vector<Rect> rects) {
  int64_t bytes = 0;
  for (const Rect& rect : rects) bytes += rect.pixels() * layout.pixel_bytes();
  const auto buffer = std::make_shared_for_overwrite<std::byte[]>(bytes);
  std::byte* next = buffer.get();
  layout.ForEachRun(rects, [&](int64_t offset, int64_t size) {
    std::memcpy(next, scene + offset, size);
    next += size;
  });
  return {std::move(rects), ByteRope({Bytes(buffer.get(), bytes)}, buffer), layout.type};
}

void Apply(SceneLayout layout, const Edits& edits, std::byte* scene) {
  RopeReader reader(edits.pixels);
  layout.ForEachRun(edits.rects,
                    [&](int64_t offset, int64_t size) { reader.CopyTo(scene + offset, size); });
}

std::vector<Edits> Split(const Edits& edits, PixelType type, int64_t max_rects, int64_t max_bytes) {
  Splitter splitter(edits.pixels, type, max_rects, max_bytes);
  for (const Rect& rect : edits.rects) splitter.Add(rect);
  return std::move(splitter).Finish();
}

}  // namespace reticle::client
