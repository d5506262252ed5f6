#include "client/python/native/parse.h"

#include <optional>
#include <string>
#include <vector>

#include "core/frame.h"

namespace reticle::python {
namespace {

// At most one of the two arrays is not None.
bool CopyOffsets(PyObject* whole, PyObject* subpixel, std::vector<double>& offsets) {
  return whole != Py_None ? CopyArray<double, int32_t>(whole, offsets)
                          : CopyArray(subpixel, offsets);
}

}  // namespace

int ParseSamples(PyObject* tuple, void* result) {
  if (tuple == Py_None) return 1;
  SampleList& samples = static_cast<std::optional<SampleList>*>(result)->emplace();
  Range range;
  PyObject *indices = nullptr, *degrees = nullptr, *dx = nullptr, *dy = nullptr;
  PyObject *subpixel_dx = nullptr, *subpixel_dy = nullptr;
  if (!PyArg_ParseTuple(tuple, "IiiOOOOOO", &samples.set_id, &range.count, &range.first, &indices,
                        &degrees, &dx, &dy, &subpixel_dx, &subpixel_dy) ||
      !CopyOffsets(dx, subpixel_dx, samples.dx) || !CopyOffsets(dy, subpixel_dy, samples.dy)) {
    return 0;
  }
  if (degrees != Py_None) return CopyArray(degrees, samples.masks.emplace<Angles>().degrees);
  if (indices != Py_None) return CopyArray(indices, samples.masks.emplace<Indices>().values);
  samples.masks = range;
  return 1;
}

int ParseLayers(PyObject* tuple, void* result) {
  if (tuple == Py_None) return 1;
  LayerList& layers = *static_cast<LayerList*>(result);
  PyObject *set_ids = nullptr, *indices = nullptr, *dx = nullptr, *dy = nullptr;
  PyObject *angles = nullptr, *scales = nullptr, *gains = nullptr, *modes = nullptr;
  return PyArg_ParseTuple(tuple, "OOOOOOOO", &set_ids, &indices, &dx, &dy, &angles, &scales, &gains,
                          &modes) &&
         CopyArray(set_ids, layers.set_ids) && CopyArray(indices, layers.indices) &&
         CopyArray(dx, layers.dx) && CopyArray(dy, layers.dy) && CopyArray(angles, layers.angles) &&
         CopyArray(scales, layers.scales) && CopyArray(gains, layers.gains) &&
         CopyArray(modes, layers.modes);
}

int ParseRows(PyObject* tuple, void* result) {
  if (tuple == Py_None) return 1;
  RowRange& rows = static_cast<std::optional<RowRange>*>(result)->emplace();
  return PyArg_ParseTuple(tuple, "ii", &rows.first, &rows.count);
}

int ParseNames(PyObject* tuple, void* result) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); ++i) {
    Py_ssize_t size = 0;
    const char* name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(tuple, i), &size);
    if (name == nullptr) return 0;
    static_cast<std::vector<std::string>*>(result)->emplace_back(name, size);
  }
  return PyErr_Occurred() == nullptr;
}

}  // namespace reticle::python
