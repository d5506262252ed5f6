#include "client/sample_list.h"

namespace reticle {

SampleList ToSampleList(const Samples& samples) {
  SampleList list{.set_id = static_cast<uint32_t>(samples.set)};
  if (!samples.degrees.empty()) {
    list.masks = Angles{samples.degrees};
  } else if (!samples.indices.empty()) {
    list.masks = Indices{samples.indices};
  } else {
    list.masks = Range{samples.first, samples.count};
  }
  list.dx.reserve(samples.offsets.size());
  list.dy.reserve(samples.offsets.size());
  for (const Offset offset : samples.offsets) {
    list.dx.push_back(offset.dx);
    list.dy.push_back(offset.dy);
  }
  return list;
}

}  // namespace reticle
