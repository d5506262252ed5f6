#include "client/session/sample_list.h"

#include <algorithm>

#include "core/model/limit_checks.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

template <typename T>
std::vector<T> ColumnOf(std::span<const Layer> layers, T Layer::* member) {
  std::vector<T> values;
  if (std::ranges::count(layers, Layer().*member, member) == std::ssize(layers)) return values;
  values.reserve(layers.size());
  for (const Layer& layer : layers) values.push_back(layer.*member);
  return values;
}

}  // namespace

LayerList ToLayerList(std::span<const Layer> layers) {
  LayerList list{{},
                 ColumnOf(layers, &Layer::index),
                 ColumnOf(layers, &Layer::dx),
                 ColumnOf(layers, &Layer::dy),
                 ColumnOf(layers, &Layer::angle),
                 ColumnOf(layers, &Layer::scale),
                 ColumnOf(layers, &Layer::gain),
                 ColumnOf(layers, &Layer::mode)};
  list.set_ids.reserve(layers.size());
  for (const Layer& layer : layers) list.set_ids.push_back(static_cast<uint32_t>(layer.set));
  return list;
}

SampleList ToSampleList(const Samples& samples) {
  SampleList list{.set_id = static_cast<uint32_t>(samples.set)};
  if (!samples.degrees.empty()) {
    list.masks = Angles{samples.degrees};
  } else if (!samples.indices.empty()) {
    list.masks = Indices{samples.indices};
  } else {
    list.masks = Range{samples.first, samples.count};
  }
  const auto add = [&](const auto& offsets) {
    list.dx.reserve(offsets.size());
    list.dy.reserve(offsets.size());
    for (const auto offset : offsets) {
      list.dx.push_back(offset.dx);
      list.dy.push_back(offset.dy);
    }
  };
  samples.subpixel_offsets.empty() ? add(samples.offsets) : add(samples.subpixel_offsets);
  if (samples.subpixel_offsets.size() == 1) {
    const SubpixelOffset for_all = samples.subpixel_offsets[0];
    list.dx.resize(std::max<int64_t>(list.count(), 0), for_all.dx);
    list.dy.resize(list.dx.size(), for_all.dy);
  }
  return list;
}

absl::StatusOr<SampleList> ToSampleList(const Samples& samples, const Limits& limits) {
  const int64_t count = !samples.degrees.empty()   ? std::ssize(samples.degrees)
                        : !samples.indices.empty() ? std::ssize(samples.indices)
                                                   : samples.count;
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(count, limits));
  if (!samples.offsets.empty() && !samples.subpixel_offsets.empty()) {
    return absl::InvalidArgumentError("the samples have both offsets and subpixel_offsets");
  }
  return ToSampleList(samples);
}

}  // namespace reticle
