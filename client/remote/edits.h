// Copying edits, and cutting them to fit messages.
#ifndef RETICLE_CLIENT_REMOTE_EDITS_H_
#define RETICLE_CLIENT_REMOTE_EDITS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/model/scene_layout.h"

namespace reticle::client {

// The rectangles' pixels, in a buffer of their own.
Edits Copy(SceneLayout layout, const std::byte* scene, std::vector<Rect> rects);

void Apply(SceneLayout layout, const Edits& edits, std::byte* scene);

// At most this many bytes describe a rectangle in a message.
inline constexpr int64_t kRectWireBytes = 12;

// Cuts edits, with no copy, into parts that each have at most `max_rects` rectangles and take at
// most `max_bytes`, which must hold a rectangle of one pixel. There is always a part.
std::vector<Edits> Split(const Edits& edits, PixelType type, int64_t max_rects, int64_t max_bytes);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_EDITS_H_
