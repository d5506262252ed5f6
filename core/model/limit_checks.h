// The refusals that client and server both make. Nonsense is INVALID_ARGUMENT; what is well formed
// but past a limit is OUT_OF_RANGE, and names the server's flag, if one can raise it.
#ifndef RETICLE_CORE_MODEL_LIMIT_CHECKS_H_
#define RETICLE_CORE_MODEL_LIMIT_CHECKS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/model/messages.h"
#include "reticle/geometry.h"
#include "reticle/interpolation.h"
#include "reticle/limits.h"

namespace reticle {

absl::Status CheckLimit(absl::string_view what, int64_t value, int64_t limit,
                        absl::string_view flag);

absl::Status CheckSceneShape(Shape shape, const Limits& limits);
absl::Status CheckSetShape(Shape shape, int32_t count, const Limits& limits);
absl::Status CheckSparseSet(SetShape set, int64_t nonzero_pixels, const Limits& limits);
absl::Status CheckRecipe(SetShape pattern, const Recipe& recipe, const Limits& limits);
// For a session that already has `sets_attached` sets.
absl::Status CheckAttach(const AttachRequest& request, int64_t sets_attached, const Limits& limits);
// The table of a compact set, or none.
absl::Status CheckValues(std::span<const float> values);
absl::Status AnglesNeedARecipe();
absl::Status CheckSampleCount(int64_t samples, const Limits& limits);
absl::Status CheckLayerCount(int64_t layers, const Limits& limits);
// For the rectangles outside which a caller says that its scene has not changed.
absl::Status CheckChanges(std::span<const Rect> rects, Shape scene);
// Whether the edits lie in such a scene, and have the pixels for their rectangles.
absl::Status CheckEdits(const Edits& edits, Shape scene, PixelType session, const Limits& limits);
// Whether a frame's composed rows or its adjoint's region lie in such a scene, whether its stack is
// of such scenes, and whether it has the right count of finite weights.
absl::Status CheckOperation(const Frame& frame, Shape scene, PixelType session);
// For rows of a weight for each of `samples`, of which the first has that number.
absl::Status CheckWeightsAreFinite(std::span<const double> weights, int64_t samples,
                                   int64_t first_row);
// OUT_OF_RANGE if an adjoint's images would not fit in this host's memory.
absl::Status CheckAdjointSize(int64_t rows, Shape scene);
// For a list that is empty, or has a value for each of `count` items, such as "samples".
absl::Status CheckOneEach(absl::string_view name, size_t values, int64_t count,
                          absl::string_view items);

// The most that the flags of any server allow. Below it no count of bytes overflows.
Limits WidestLimits();

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_LIMIT_CHECKS_H_
