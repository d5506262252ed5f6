#include <algorithm>
#include <optional>
#include <string_view>

#include "client/python/native/native_call.h"
#include "client/python/native/functions.h"
#include "client/python/native/capsule.h"
#include "client/session/set_source.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

using client::SetSource;

// The arguments of new_set.
struct SetOrder {
  SetShape shape;
  std::string_view type;
  std::vector<float> values;
  bool may_be_bits = false;
  std::string_view keeping;
  std::optional<Digest> digest;
  SetCheck check;
  // The pixels are in one of these.
  PyObject* function = nullptr;
  std::span<std::byte> array;
};

// The function is not owned, since the library may drop the result without the GIL.
client::ReadReticles ReadFromFunction(PyObject* function, int64_t reticle_bytes) {
  return [function, reticle_bytes](int32_t first, int32_t most,
                                   std::vector<std::byte>& /*scratch*/) -> absl::StatusOr<Bytes> {
    std::span<std::byte> block;
    Call::WithGil([&] {
      PyObject* array = PyObject_CallFunction(function, "ii", first, most);
      Call::Keep(array);
      return array != nullptr && ArrayBytes(array, block);
    });
    if (block.empty() || std::ssize(block) % reticle_bytes != 0) {
      return absl::InvalidArgumentError("a block of reticles has the wrong size");
    }
    return block.first(std::min(std::ssize(block), most * reticle_bytes));
  };
}

absl::StatusOr<SetSource> SourceOf(const SetOrder& order) {
  SetSource source{order.shape, nullptr, order.values};
  const bool are_bytes = order.type != "float32" && order.type != "encoded";
  const int64_t each = are_bytes ? order.shape.reticle.pixels() : source.reticle_bytes();
  if (order.function == nullptr && std::ssize(order.array) != each * order.shape.count) {
    return absl::InvalidArgumentError("the set's pixels have the wrong size");
  }
  source.read = order.function != nullptr ? ReadFromFunction(order.function, each)
                                          : client::ReadFromMemory(order.array, each);
  if (!are_bytes) return source;
  std::optional<client::TwoBytes> two;
  if (order.type == "bool") {
    two = {0, 1};
  } else if (order.may_be_bits) {
    RETICLE_ASSIGN_OR_RETURN(two, client::FindTwoBytes(order.shape, source.read, order.check));
  }
  const int least = order.type == "int8" ? INT8_MIN : 0;
  return client::SourceOfBytes(order.shape, source.read, two,
                               [least](uint8_t byte) { return static_cast<float>(least + byte); });
}

absl::StatusOr<ReticleSet> MakeSet(const SetOrder& order) {
  RETICLE_ASSIGN_OR_RETURN(SetSource source, SourceOf(order));
  if (order.keeping == "copy") {
    RETICLE_ASSIGN_OR_RETURN(source, client::CopyOf(source, order.check));
  }
  source.is_private = order.keeping == "private";
  if (!source.is_private && !order.digest) return client::HashSet(std::move(source), order.check);
  if (source.is_private && source.values.empty()) source.lent = order.array.data();
  RETICLE_RETURN_IF_ERROR(order.check(
      {order.shape.reticle, order.shape.count, source.reticle_bytes() * order.shape.count}));
  return ReticleSet(std::move(source), order.digest.value_or(Digest()));
}

// It heeds Ctrl-C, and then asks `room` if there is one.
SetCheck Interruptible(std::shared_ptr<SetCheck> room = nullptr) {
  return [room = std::move(room)](const SetSize& size) {
    Call::CheckSignals();
    return room != nullptr ? (*room)(size) : absl::OkStatus();
  };
}

PyObject* DigestBytes(const Digest& digest) {
  return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(digest.bytes.data()),
                                   std::ssize(digest.bytes));
}

}  // namespace

PyObject* NewSet(PyObject* arguments) {
  SetOrder order;
  PyObject *pixels = nullptr, *values = nullptr, *digest = nullptr, *room_capsule = nullptr;
  const char *type = nullptr, *keeping = nullptr;
  int may_be_bits = 0;
  std::shared_ptr<SetCheck> room;
  if (!PyArg_ParseTuple(arguments, "(ii)iOsOpsOO", &order.shape.reticle.height,
                        &order.shape.reticle.width, &order.shape.count, &pixels, &type, &values,
                        &may_be_bits, &keeping, &digest, &room_capsule) ||
      !CopyArray(values, order.values) ||
      (room_capsule != Py_None && Handle<SetCheck>::Convert(room_capsule, &room) == 0)) {
    return nullptr;
  }
  if (PyCallable_Check(pixels) != 0) {
    order.function = pixels;
  } else if (!ArrayBytes(pixels, order.array)) {
    return nullptr;
  }
  order.type = type;
  order.may_be_bits = may_be_bits != 0;
  order.keeping = keeping;
  order.check = Interruptible(room);
  if (PyBytes_Check(digest) && PyBytes_Size(digest) == sizeof(Digest::bytes)) {
    std::copy_n(PyBytes_AsString(digest), sizeof(Digest::bytes),
                order.digest.emplace().bytes.begin());
  }
  std::shared_ptr<ReticleSet> set;
  const absl::Status status = Call().Run([&] {
    RETICLE_ASSIGN_OR_RETURN(ReticleSet made, MakeSet(order));
    set = std::make_shared<ReticleSet>(std::move(made));
    return absl::OkStatus();
  });
  return status.ok() ? Handle<ReticleSet>::Wrap(set) : Raise(status);
}

PyObject* DescribeSet(PyObject* arguments) {
  std::shared_ptr<ReticleSet> set;
  if (!PyArg_ParseTuple(arguments, "O&", Handle<ReticleSet>::Convert, &set)) return nullptr;
  const std::vector<double> values(set->values().begin(), set->values().end());
  return Py_BuildValue("NNN", DigestBytes(set->digest()), NewArray(values),
                       PyLong_FromLongLong(set->encoded_bytes()));
}

PyObject* DigestAsFloats(PyObject* arguments) {
  std::shared_ptr<ReticleSet> set;
  if (!PyArg_ParseTuple(arguments, "O&", Handle<ReticleSet>::Convert, &set)) return nullptr;
  Digest digest;
  const absl::Status status = Call().Run([&] {
    RETICLE_ASSIGN_OR_RETURN(const ReticleSet floats, client::AsFloats(*set, Interruptible()));
    digest = floats.digest();
    return absl::OkStatus();
  });
  return status.ok() ? DigestBytes(digest) : Raise(status);
}

PyObject* ReadSet(PyObject* arguments) {
  std::shared_ptr<ReticleSet> set;
  int first = 0, as_floats = 0;
  PyObject* array = nullptr;
  std::span<std::byte> rest;
  if (!PyArg_ParseTuple(arguments, "O&ipO", Handle<ReticleSet>::Convert, &set, &first, &as_floats,
                        &array) ||
      !ArrayBytes(array, rest)) {
    return nullptr;
  }
  const size_t pixels = set->shape().pixels();
  const size_t each = as_floats != 0 ? pixels * sizeof(float) : set->encoded_bytes();
  return NoneOrRaise(Call().Run([&] {
    for (int32_t index = first; rest.size() >= each; ++index, rest = rest.subspan(each)) {
      RETICLE_RETURN_IF_ERROR(
          as_floats != 0 ? set->Load(index, {reinterpret_cast<float*>(rest.data()), pixels})
                         : set->Encode(index, rest.first(each)));
    }
    return absl::OkStatus();
  }));
}

PyObject* CheckRoom(PyObject* arguments) {
  std::shared_ptr<SetCheck> room;
  SetShape set;
  int may_be_bits = 0;
  if (!PyArg_ParseTuple(arguments, "O&(ii)ip", Handle<SetCheck>::Convert, &room,
                        &set.reticle.height, &set.reticle.width, &set.count, &may_be_bits)) {
    return nullptr;
  }
  const int64_t least = may_be_bits != 0
                            ? std::min(set.bytes(Encoding::kBits), set.bytes(Encoding::kBytes))
                            : set.bytes();
  return NoneOrRaise(Call().Run([&] { return (*room)({set.reticle, set.count, least}); }));
}

}  // namespace reticle::python
