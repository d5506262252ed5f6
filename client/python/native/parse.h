// Converters for PyArg_ParseTuple, from the package's tuples to core's types. Each returns 1, or 0
// with an exception raised.
#ifndef RETICLE_CLIENT_PYTHON_NATIVE_PARSE_H_
#define RETICLE_CLIENT_PYTHON_NATIVE_PARSE_H_

#include "client/python/native/python.h"

namespace reticle::python {

// From the SampleList of reticle/_samples.py, or None, to a std::optional<SampleList>.
int ParseSamples(PyObject* tuple, void* result);

// From the LayerColumns of reticle/_layers.py, or None, to a LayerList.
int ParseLayers(PyObject* tuple, void* result);

// From a first row and a count, or None, to a std::optional<RowRange>.
int ParseRows(PyObject* tuple, void* result);

// From a tuple of str to a std::vector<std::string>.
int ParseNames(PyObject* tuple, void* result);

}  // namespace reticle::python

#endif  // RETICLE_CLIENT_PYTHON_NATIVE_PARSE_H_
