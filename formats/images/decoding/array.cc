#include "formats/images/decoding/array.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Reading through a gap of this size is cheaper than another system call.
constexpr int64_t kLongestGap = 4096;
// A read that includes gaps is limited to this size, so that it stays in a cache.
constexpr int64_t kGappedBytes = 256 << 10;

// Reads a box of a flat array as runs: stretches of values that lie together.
class RunReader {
 public:
  RunReader(const Sides& sides, int value_bytes, const Box& box, const ReadBytes& read)
      : box_(box), read_(read), strides_(StridesOf(sides, value_bytes)), inner_(sides.size() - 1) {
    while (inner_ > 0 && box.count[inner_] == sides[inner_]) --inner_;
    run_bytes_ = box.count[inner_] * strides_[inner_];
  }

  absl::Status Read(std::byte* to) {
    to_ = to;
    const int64_t first = OffsetOf(box_.start, strides_);
    return inner_ == 0 ? ReadRuns(first, 1, run_bytes_) : ReadAlong(0, first);
  }

 private:
  absl::Status ReadAlong(size_t axis, int64_t offset) {
    if (axis + 1 == inner_) return ReadRuns(offset, box_.count[axis], strides_[axis]);
    for (int64_t i = 0; i < box_.count[axis]; ++i) {
      RETICLE_RETURN_IF_ERROR(ReadAlong(axis + 1, offset + i * strides_[axis]));
    }
    return absl::OkStatus();
  }

  absl::Status ReadRuns(int64_t offset, int64_t count, int64_t stride) {
    const int64_t at_once =
        stride - run_bytes_ <= kLongestGap ? std::max<int64_t>(kGappedBytes / stride, 1) : 1;
    for (int64_t first = 0; first < count; first += at_once) {
      const int64_t runs = std::min(at_once, count - first);
      if (runs == 1) {
        RETICLE_RETURN_IF_ERROR(read_(offset + first * stride, {to_, to_ + run_bytes_}));
      } else {
        gapped_.resize((runs - 1) * stride + run_bytes_);
        RETICLE_RETURN_IF_ERROR(read_(offset + first * stride, gapped_));
        for (int64_t i = 0; i < runs; ++i) {
          std::memcpy(to_ + i * run_bytes_, &gapped_[i * stride], run_bytes_);
        }
      }
      to_ += runs * run_bytes_;
    }
    return absl::OkStatus();
  }

  const Box& box_;
  const ReadBytes& read_;
  const Sides strides_;
  size_t inner_;  // A run spans this axis and all the axes after it.
  int64_t run_bytes_;
  std::byte* to_ = nullptr;
  std::vector<std::byte> gapped_;
};

}  // namespace

void Array::SetColumnMajor() {
  axis_order.resize(sides.size());
  std::iota(axis_order.rbegin(), axis_order.rend(), 0);
}

Array FlatArray(Sides sides, StoredType type, bool big_endian, ReadBytes read) {
  Array array = {.sides = sides, .values = {.type = type, .type_name = TypeName(type)}};
  array.read = [sides = std::move(sides), type, big_endian, read = std::move(read)](
                   const Box& box, std::span<std::byte> values) {
    RETICLE_RETURN_IF_ERROR(RunReader(sides, type.bytes, box, read).Read(values.data()));
    if (big_endian) SwapBytes(values, type.bytes);
    return absl::OkStatus();
  };
  return array;
}

Array ArrayInFile(InputFile file, int64_t offset, Sides sides, StoredType type, bool big_endian) {
  const auto shared = std::make_shared<InputFile>(std::move(file));
  Array array = FlatArray(std::move(sides), type, big_endian,
                          [shared, offset](int64_t at, std::span<std::byte> bytes) {
                            return shared->Read(offset + at, bytes);
                          });
  array.max_bytes = std::max<int64_t>(shared->size() - offset, 0);
  if (big_endian && type.bytes > 1) return array;
  array.locate = [shared, offset, sides = array.sides, type](const Sides& index) {
    const int64_t at = OffsetOf(index, StridesOf(sides, type.bytes));
    return FileRegion{shared, offset + at, CappedProduct(sides, type.bytes) - at};
  };
  return array;
}

Array ArrayOfFrames(std::shared_ptr<Decoder> decoder) {
  const Layout layout = decoder->layout();
  Sides sides = layout.leading_axes;
  if (sides.empty() && layout.frames > 1) sides = {layout.frames};
  sides.insert(sides.end(), {layout.shape.height, layout.shape.width});
  auto read = [decoder = std::move(decoder), kept = std::vector<std::byte>(),
               kept_frame = int64_t{-1}](int64_t offset, std::span<std::byte> bytes) mutable {
    const int64_t each = decoder->layout().frame_bytes();
    kept.resize(each);
    while (!bytes.empty()) {
      if (kept_frame != offset / each) {
        kept_frame = -1;
        RETICLE_RETURN_IF_ERROR(decoder->Read(offset / each, kept));
        kept_frame = offset / each;
      }
      const int64_t size = std::min(each - offset % each, std::ssize(bytes));
      std::memcpy(bytes.data(), &kept[offset % each], size);
      offset += size;
      bytes = bytes.subspan(size);
    }
    return absl::OkStatus();
  };
  Array array = FlatArray(std::move(sides), layout.type, /*big_endian=*/false, std::move(read));
  array.values = layout;
  return array;
}

Sides StridesOf(const Sides& sides, int value_bytes) {
  Sides strides(sides.size(), value_bytes);
  for (size_t i = sides.size() - 1; i > 0; --i) strides[i - 1] = strides[i] * sides[i];
  return strides;
}

int64_t OffsetOf(const Sides& index, const Sides& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

absl::Status InexactError() {
  return Invalid("float64 cannot hold every value exactly: if rounding will do, save the image as ",
                 "float64");
}

absl::Status ComplexError() {
  return Invalid("the values are complex: save their magnitude, its square or their real part");
}

}  // namespace reticle::formats
