// The functions of reticle._native that make a sparse ReticleSet, and read one back.

#include <optional>
#include <utility>
#include <vector>

#include "client/python/native/bind.h"
#include "client/python/native/native_call.h"
#include "client/session/set_source.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

// `places` are flat indices into an array of (count, height, width).
std::vector<SparsePixel> PixelsAt(Shape shape, std::span<const int64_t> places,
                                  std::span<const double> values) {
  std::vector<SparsePixel> pixels;
  pixels.reserve(places.size());
  // Neighbours usually share a reticle, and often a row, which saves dividing.
  int64_t reticle = 0;
  int64_t row = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    int64_t pixel = places[i] - reticle * shape.pixels();
    if (pixel < 0 || pixel >= shape.pixels()) {
      reticle = places[i] / shape.pixels();
      pixel = places[i] % shape.pixels();
    }
    if (pixel < row * shape.width || pixel >= (row + 1) * shape.width) {
      row = static_cast<uint32_t>(pixel) / static_cast<uint32_t>(shape.width);
    }
    pixels.push_back({static_cast<int32_t>(reticle), static_cast<int32_t>(row),
                      static_cast<int32_t>(pixel - row * shape.width), values[i]});
  }
  return pixels;
}

PyObject* NewSparseSet(Shape shape, int32_t count, std::span<const int64_t> places,
                       std::span<const double> values, std::optional<int32_t> clipped) {
  return ToCapsule(WithoutGil([&]() -> absl::StatusOr<ReticleSet> {
    if (places.size() != values.size()) {
      return absl::InvalidArgumentError("a sparse set needs a value for each place");
    }
    RETICLE_ASSIGN_OR_RETURN(ReticleSet set,
                             ReticleSet::FromSparse(shape, count, PixelsAt(shape, places, values)));
    if (!clipped) return set;
    client::SetSource source = set.source();
    source.clipped = clipped;
    return ReticleSet(std::move(source), set.digest());
  }));
}

PyObject* NewPatchSet(Shape shape, std::span<const Rect> boxes, std::span<const int64_t> starts,
                      std::span<const double> pixels) {
  return ToCapsule(WithoutGil([&] {
    std::vector<Patch> patches;
    patches.reserve(boxes.size());
    for (size_t i = 0; i < boxes.size(); ++i) {
      patches.push_back({boxes[i], pixels.subspan(starts[i], boxes[i].pixels())});
    }
    return ReticleSet::FromPatches(shape, patches);
  }));
}

PyObject* FirstClipped(const std::shared_ptr<ReticleSet>& set) {
  const std::optional<int32_t> clipped = set->source().clipped;
  return clipped ? PyLong_FromLong(*clipped) : Py_NewRef(Py_None);
}

PyObject* ReadSparseSet(const std::shared_ptr<ReticleSet>& set) {
  const Shape shape = set->shape();
  std::vector<int64_t> places;
  std::vector<double> values;
  for (const SparsePixel& pixel : set->NonzeroPixels()) {
    places.push_back(pixel.reticle * shape.pixels() + int64_t{pixel.row} * shape.width +
                     pixel.column);
    values.push_back(pixel.value);
  }
  return Py_BuildValue(
      "NN",
      PyBytes_FromStringAndSize(reinterpret_cast<const char*>(places.data()),
                                static_cast<Py_ssize_t>(places.size() * sizeof(int64_t))),
      NewArray(values));
}

}  // namespace

PyMethodDef sparse_set_functions[] = {Bind<NewSparseSet>("new_sparse_set"),
                                      Bind<NewPatchSet>("new_patch_set"),
                                      Bind<FirstClipped>("first_clipped"),
                                      Bind<ReadSparseSet>("read_sparse_set"),
                                      {}};

}  // namespace reticle::python
