#ifndef RETICLE_CLIENT_SAMPLE_LIST_H_
#define RETICLE_CLIENT_SAMPLE_LIST_H_

#include "core/frame.h"
#include "reticle/frame.h"

namespace reticle {

// From the struct that callers fill in to the form that the library and the engine use.
SampleList ToSampleList(const Samples& samples);

}  // namespace reticle

#endif  // RETICLE_CLIENT_SAMPLE_LIST_H_
