#ifndef RETICLE_CLIENT_SESSION_SAMPLE_LIST_H_
#define RETICLE_CLIENT_SESSION_SAMPLE_LIST_H_

#include "absl/status/statusor.h"
#include "core/model/frame.h"
#include "reticle/frame.h"
#include "reticle/limits.h"

namespace reticle {

// From the structs that callers fill in to the forms that the library and the engine use.
SampleList ToSampleList(const Samples& samples);

// The same, but too many samples are refused before any is copied.
absl::StatusOr<SampleList> ToSampleList(const Samples& samples, const Limits& limits);

// A list in which every layer has the default is left empty, which keeps the message small.
LayerList ToLayerList(std::span<const Layer> layers);

}  // namespace reticle

#endif  // RETICLE_CLIENT_SESSION_SAMPLE_LIST_H_
