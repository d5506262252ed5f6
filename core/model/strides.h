// Finds pixels by their strides. Nothing here reads them, so they may be on any device.
#ifndef RETICLE_CORE_MODEL_STRIDES_H_
#define RETICLE_CORE_MODEL_STRIDES_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "reticle/gpu_images.h"
#include "util/byte_rope.h"

namespace reticle {

// It is an error if a length is below 0, if there are too many frames to count, or if there are
// some and the pixels are null.
absl::StatusOr<int64_t> CountFrames(const ImageStrides& strides);

// The top left pixel of each frame from `first` on.
void FindCorners(const ImageStrides& strides, int64_t first, std::span<const std::byte*> corners);

// Whether the axes, of which the last is the fastest, leave no gap between items of `bytes`.
bool ArePacked(std::span<const ImageStrides::Axis> axes, int64_t bytes);

// Whether each image is row after row with no gaps, wherever the next one is.
bool HasPackedRows(const GpuImages& images);

// The memory from the first byte of any pixel to the last, of one or more images. It is an error if
// a pixel is not aligned for its type, or lies outside the range of addresses.
absl::StatusOr<Bytes> ExtentOf(const GpuImages& images);

}  // namespace reticle

#endif  // RETICLE_CORE_MODEL_STRIDES_H_
