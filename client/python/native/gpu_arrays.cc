// The functions of reticle._native that read DLPack's description of an array on a GPU, and copy
// such an array to the host.

#include <cstdint>
#include <string>

#include "client/python/native/bind.h"
#include "client/python/native/native_call.h"
#include "client/session/gpu_input.h"
#include "reticle/embedded.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

// These have the layouts that version 1 of DLPack fixes for DLTensor and DLPackExchangeAPI. The
// distributions' headers are older than the second.
struct Tensor {
  void* data;
  int32_t device_type;
  int32_t device;
  int32_t axes;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  const int64_t* lengths;
  const int64_t* strides;  // In elements. Null stands for those of a packed array.
  uint64_t byte_offset;
};

struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  void* older_api;
  void* unused_functions[3];
  int (*describe)(void* object, Tensor* tensor);  // May be null.
  int (*current_stream)(int32_t device_type, int32_t device, void** stream);
};

constexpr int32_t kCuda = 2;
constexpr int32_t kCudaManaged = 13;

bool IsOnGpu(const Tensor& tensor) {
  return tensor.device_type == kCuda || tensor.device_type == kCudaManaged;
}

PyObject* Describe(const Tensor& tensor, void* stream) {
  const Reference lengths(PyTuple_New(tensor.axes));
  const Reference strides(PyTuple_New(tensor.axes));
  if (lengths == nullptr || strides == nullptr) return nullptr;
  const int64_t bytes = tensor.type_bits / 8;
  int64_t packed = 1;
  for (int32_t axis = tensor.axes - 1; axis >= 0; packed *= tensor.lengths[axis--]) {
    PyObject* length = PyLong_FromLongLong(tensor.lengths[axis]);
    if (length == nullptr || PyTuple_SetItem(lengths.get(), axis, length) != 0) return nullptr;
    PyObject* stride =
        PyLong_FromLongLong((tensor.strides != nullptr ? tensor.strides[axis] : packed) * bytes);
    if (stride == nullptr || PyTuple_SetItem(strides.get(), axis, stride) != 0) return nullptr;
  }
  using Address = unsigned long long;  // NOLINT(google-runtime-int): the format fixes it.
  return Py_BuildValue("iKOOKi", tensor.type_code << 16 | tensor.type_bits * tensor.type_lanes,
                       reinterpret_cast<Address>(tensor.data) + tensor.byte_offset, lengths.get(),
                       strides.get(), reinterpret_cast<Address>(stream), tensor.device);
}

PyObject* DescribeCapsule(PyObject* capsule) {
  // A DLManagedTensor begins with its DLTensor. The capsule stays unused, and so frees it.
  const auto* tensor = static_cast<const Tensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  return tensor != nullptr ? Describe(*tensor, nullptr) : nullptr;
}

PyObject* DescribeByExchange(PyObject* capsule, PyObject* array) {
  constexpr char kName[] = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule, kName) == 0) return Py_NewRef(Py_None);
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule, kName));
  if (api->major_version != 1 || api->describe == nullptr) return Py_NewRef(Py_None);
  Tensor tensor{};
  void* stream = nullptr;
  if (api->describe(array, &tensor) == 0 && IsOnGpu(tensor) &&
      api->current_stream(tensor.device_type, tensor.device, &stream) == 0) {
    return Describe(tensor, stream);
  }
  PyErr_Clear();  // The array's __dlpack__ gives a better reason.
  return Py_NewRef(Py_None);
}

PyObject* ReadFromGpu(const GpuImages& images, std::span<std::byte> into) {
  return NoneOrRaise(NativeCall().Run([&] {
    RETICLE_ASSIGN_OR_RETURN(const auto input, client::GpuInput::Of(images));
    return input.Read(0, into);
  }));
}

}  // namespace

bool FromPython(PyObject* from, GpuImages& to) {
  PixelType type{};
  uintptr_t address = 0;
  uintptr_t stream = 0;
  PyObject *lengths = nullptr, *steps = nullptr;
  if (!Unpack(from, type, address, lengths, steps, stream)) return false;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  ImageStrides strides{reinterpret_cast<const void*>(address)};
  const Py_ssize_t leading = PyTuple_Size(lengths) - 2;
  for (Py_ssize_t axis = 0; axis < leading; ++axis) {
    ImageStrides::Axis& next = strides.frames.emplace_back();
    if (!FromPython(PyTuple_GetItem(lengths, axis), next.length) ||
        !FromPython(PyTuple_GetItem(steps, axis), next.stride)) {
      return false;
    }
  }
  Shape shape;
  if (!FromPython(PyTuple_GetItem(lengths, leading), shape.height) ||
      !FromPython(PyTuple_GetItem(lengths, leading + 1), shape.width) ||
      !FromPython(PyTuple_GetItem(steps, leading), strides.row) ||
      !FromPython(PyTuple_GetItem(steps, leading + 1), strides.column)) {
    return false;
  }
  to = OnGpu(type, shape, std::move(strides), reinterpret_cast<void*>(stream));
  // NOLINTEND(performance-no-int-to-ptr)
  return true;
}

PyMethodDef gpu_functions[] = {Bind<DescribeCapsule>("describe_capsule"),
                               Bind<DescribeByExchange>("describe_by_exchange"),
                               Bind<ReadFromGpu>("read_from_gpu"),
                               {}};

}  // namespace reticle::python
