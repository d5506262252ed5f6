// The functions of reticle._native that make a ReticleSet, and read one back.

#include <algorithm>
#include <optional>

#include "client/python/native/bind.h"
#include "client/python/native/native_call.h"
#include "client/session/set_source.h"
#include "util/status_macros.h"

namespace reticle::python {
namespace {

using client::SetSource;

// A set's pixels: a function that gives them in blocks, or else an array of them all.
struct SetPixels {
  friend bool FromPython(PyObject* from, SetPixels& to) {
    return PyCallable_Check(from) != 0 ? FromPython(from, to.function) : FromPython(from, to.array);
  }

  PyObject* function = nullptr;
  std::span<std::byte> array;
};

// The result does not own `function`, since the library may destroy the result without the GIL.
client::ReadReticles ReadFromFunction(PyObject* function, int64_t reticle_bytes) {
  return [function, reticle_bytes](int32_t first, int32_t most,
                                   std::vector<std::byte>& /*scratch*/) -> absl::StatusOr<Bytes> {
    std::span<std::byte> block;
    NativeCall::WithGil([&] {
      PyObject* array = PyObject_CallFunction(function, "ii", first, most);
      NativeCall::Keep(array);
      return array != nullptr && FromPython(array, block);
    });
    if (block.empty() || std::ssize(block) % reticle_bytes != 0) {
      return absl::InvalidArgumentError("a block of reticles has the wrong size");
    }
    return block.first(std::min(std::ssize(block), most * reticle_bytes));
  };
}

absl::StatusOr<SetSource> SourceOf(SetShape shape, const SetPixels& pixels, const std::string& type,
                                   const std::vector<float>& values, bool may_be_bits,
                                   const SetCheck& check) {
  SetSource source{shape, nullptr, values};
  const bool are_bytes = type != "float32" && type != "encoded";
  const int64_t each = are_bytes ? shape.reticle.pixels() : source.reticle_bytes();
  if (pixels.function == nullptr && std::ssize(pixels.array) != each * shape.count) {
    return absl::InvalidArgumentError("the set's pixels have the wrong size");
  }
  source.read = pixels.function != nullptr ? ReadFromFunction(pixels.function, each)
                                           : client::ReadFromMemory(pixels.array, each);
  if (!are_bytes) return source;
  std::optional<client::TwoBytes> two;
  if (type == "bool") {
    two = {0, 1};
  } else if (may_be_bits) {
    RETICLE_ASSIGN_OR_RETURN(two, client::FindTwoBytes(shape, source.read, check));
  }
  const int least = type == "int8" ? INT8_MIN : 0;
  return client::SourceOfBytes(shape, source.read, two,
                               [least](uint8_t byte) { return static_cast<float>(least + byte); });
}

// Returns a check that looks for Ctrl-C, and then runs `fits` if there is one.
SetCheck Interruptible(std::shared_ptr<SetCheck> fits = nullptr) {
  return [fits = std::move(fits)](const SetSize& size) {
    NativeCall::CheckSignals();
    return fits != nullptr ? (*fits)(size) : absl::OkStatus();
  };
}

PyObject* DigestBytes(const Digest& digest) {
  return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(digest.bytes.data()),
                                   std::ssize(digest.bytes));
}

PyObject* NewSet(Shape reticle, int32_t count, const SetPixels& pixels, const std::string& type,
                 const std::vector<float>& values, bool may_be_bits, const std::string& keeping,
                 const std::optional<std::string>& known_digest,
                 const std::optional<std::shared_ptr<SetCheck>>& fits) {
  const SetCheck check = Interruptible(fits.value_or(nullptr));
  Digest digest;
  const bool is_hashed = known_digest && known_digest->size() == digest.bytes.size();
  if (is_hashed) std::ranges::copy(*known_digest, digest.bytes.begin());
  return ToCapsule(WithoutGil([&]() -> absl::StatusOr<ReticleSet> {
    RETICLE_ASSIGN_OR_RETURN(SetSource source,
                             SourceOf({reticle, count}, pixels, type, values, may_be_bits, check));
    if (keeping == "copy") {
      RETICLE_ASSIGN_OR_RETURN(source, client::CopyOf(source, check));
    }
    source.is_private = keeping == "private";
    if (!source.is_private && !is_hashed) return client::HashSet(std::move(source), check);
    if (source.is_private && source.values.empty()) source.lent.pixels = pixels.array.data();
    RETICLE_RETURN_IF_ERROR(check({reticle, count, source.reticle_bytes() * count}));
    return ReticleSet(std::move(source), digest);
  }));
}

PyObject* LendSet(const GpuImages& masks, bool are_bool) {
  std::optional<SetSource> source;
  const absl::Status status = NativeCall().Run([&] {
    RETICLE_ASSIGN_OR_RETURN(source, client::LendFromGpu(masks, are_bool));
    return absl::OkStatus();
  });
  if (!status.ok() || !source) return NoneOrRaise(status);
  return ToCapsule(std::make_shared<ReticleSet>(*std::move(source), Digest()));
}

PyObject* DescribeSet(const std::shared_ptr<ReticleSet>& set) {
  const std::vector<double> values(set->values().begin(), set->values().end());
  return Py_BuildValue("NNN", DigestBytes(set->digest()), NewArray(values),
                       PyLong_FromLongLong(set->encoded_bytes()));
}

PyObject* DigestAsFloats(const std::shared_ptr<ReticleSet>& set) {
  const auto floats = WithoutGil([&] { return client::AsFloats(*set, Interruptible()); });
  return floats.ok() ? DigestBytes(floats->digest()) : Raise(floats.status());
}

PyObject* ReadSet(const std::shared_ptr<ReticleSet>& set, int32_t first, bool as_floats,
                  std::span<std::byte> rest) {
  const size_t pixels = set->shape().pixels();
  const size_t each = as_floats ? pixels * sizeof(float) : set->encoded_bytes();
  return NoneOrRaise(NativeCall().Run([&] {
    for (int32_t index = first; rest.size() >= each; ++index, rest = rest.subspan(each)) {
      RETICLE_RETURN_IF_ERROR(
          as_floats ? set->Load(index, {reinterpret_cast<float*>(rest.data()), pixels})
                    : set->Encode(index, rest.first(each)));
    }
    return absl::OkStatus();
  }));
}

PyObject* CheckSet(const std::shared_ptr<SetCheck>& fits, Shape reticle, int32_t count,
                   bool may_be_bits) {
  const SetShape set{reticle, count};
  const int64_t least =
      may_be_bits ? std::min(set.bytes(Encoding::kBits), set.bytes(Encoding::kBytes)) : set.bytes();
  return NoneOrRaise(NativeCall().Run([&] { return (*fits)({reticle, count, least}); }));
}

}  // namespace

PyMethodDef set_functions[] = {Bind<NewSet>("new_set"),
                               Bind<LendSet>("lend_set"),
                               Bind<DescribeSet>("describe_set"),
                               Bind<DigestAsFloats>("digest_as_floats"),
                               Bind<ReadSet>("read_set"),
                               Bind<CheckSet>("check_set"),
                               {}};

}  // namespace reticle::python
