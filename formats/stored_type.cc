#include "formats/stored_type.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>

#include "core/numerics/pixels.h"
#include "formats/errors.h"

namespace reticle::formats {
namespace {

struct StoredBool {
  uint8_t byte;
};

struct Half {
  uint16_t bits;
};

template <typename T>
T ValueOf(T stored) {
  return stored;
}

uint8_t ValueOf(StoredBool stored) { return stored.byte != 0; }

float ValueOf(Half stored) { return reticle::ValueOf(Float16{stored.bits}); }

template <typename T>
auto Load(const std::byte* values, int64_t index) {
  T stored;
  std::memcpy(&stored, values + index * sizeof(T), sizeof(T));
  return ValueOf(stored);
}

// Calls `visit` with a zero of the C++ type that `type` names.
template <typename Visit>
auto WithStoredType(StoredType type, const Visit& visit) {
  if (type.kind == StoredType::kBool) return visit(StoredBool{});
  if (type.kind == StoredType::kFloat) {
    if (type.bytes == 2) return visit(Half{});
    if (type.bytes == 4) return visit(0.0F);
    return type.bytes == 8 ? visit(0.0) : visit(0.0L);
  }
  const bool is_signed = type.kind == StoredType::kSigned;
  if (type.bytes == 1) return is_signed ? visit(int8_t{}) : visit(uint8_t{});
  if (type.bytes == 2) return is_signed ? visit(int16_t{}) : visit(uint16_t{});
  if (type.bytes == 4) return is_signed ? visit(int32_t{}) : visit(uint32_t{});
  return is_signed ? visit(int64_t{}) : visit(uint64_t{});
}

template <typename From, typename To>
absl::Status Widen(StoredFrame frame, To* pixels) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "It must hold any 64-bit integer.");
  for (int64_t i = 0; i < frame.shape.pixels(); ++i) {
    const auto value = Load<From>(frame.values, i);
    pixels[i] = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
    if constexpr (std::numeric_limits<decltype(value)>::digits >
                  std::numeric_limits<double>::digits) {
      if (static_cast<long double>(pixels[i]) != value && !std::isnan(value)) {
        return Invalid("float64 cannot hold the value at row ", i / frame.shape.width, ", column ",
                       i % frame.shape.width,
                       " exactly: if rounding will do, save the image as float64");
      }
    }
  }
  return absl::OkStatus();
}

// Converts `number` to a T if one equals it. Floats are rounded, as headers give decimals.
template <typename T>
std::optional<T> AsStored(long double number) {
  constexpr long double kLowest = std::numeric_limits<T>::lowest();
  constexpr long double kMost = std::numeric_limits<T>::max();
  if constexpr (std::is_floating_point_v<T>) {
    // The ends of the range are often written with just six digits.
    if (std::abs(std::abs(number) / kMost - 1) < 1e-5L) number = std::copysign(kMost, number);
    if (std::isinf(number)) return static_cast<T>(number);
  } else if (number != std::trunc(number)) {
    return std::nullopt;
  }
  return number >= kLowest && number <= kMost ? std::optional(static_cast<T>(number))
                                              : std::nullopt;
}

template <typename T, typename Swap>
void SwapEach(std::span<std::byte> values, const Swap& swap) {
  for (size_t i = 0; i < values.size() / sizeof(T); ++i) {
    const T swapped = swap(Load<T>(values.data(), i));
    std::memcpy(&values[i * sizeof(T)], &swapped, sizeof(T));
  }
}

}  // namespace

bool IsSupported(StoredType type) {
  return WithStoredType(type, [](auto zero) { return static_cast<int>(sizeof(zero)); }) ==
         type.bytes;
}

std::string TypeName(StoredType::Kind kind, int bits) {
  if (kind == StoredType::kBool || (kind == StoredType::kUnsigned && bits == 1)) return "bool";
  if (kind == StoredType::kFloat) return absl::StrCat("float", bits);
  return absl::StrCat(kind == StoredType::kSigned ? "int" : "uint", bits);
}

PixelType OwnTypeFor(StoredType type) {
  for (const PixelType own : kAllPixelTypes) {
    if (StoredTypeOf(own) == type) return own;
  }
  return type.kind == StoredType::kBool ? PixelType::kUint8 : PixelType::kFloat64;
}

StoredType StoredTypeOf(PixelType type) {
  const StoredType::Kind whole = IsSigned(type) ? StoredType::kSigned : StoredType::kUnsigned;
  return {IsFloat(type) ? StoredType::kFloat : whole, PixelBytes(type)};
}

void SwapBytes(std::span<std::byte> values, int value_bytes) {
  if (value_bytes == 2) {
    SwapEach<uint16_t>(values, [](uint16_t value) { return __builtin_bswap16(value); });
  } else if (value_bytes == 4) {
    SwapEach<uint32_t>(values, [](uint32_t value) { return __builtin_bswap32(value); });
  } else if (value_bytes == 8) {
    SwapEach<uint64_t>(values, [](uint64_t value) { return __builtin_bswap64(value); });
  } else if (value_bytes > 1) {
    for (size_t i = 0; i < values.size(); i += value_bytes) {
      std::ranges::reverse(values.subspan(i, value_bytes));
    }
  }
}

bool Invert(std::span<std::byte> values, int value_bytes, double white) {
  const uint64_t top = white < 0x1p64 ? static_cast<uint64_t>(white) : UINT64_MAX;
  for (size_t at = 0; at < values.size(); at += value_bytes) {
    uint64_t value = 0;
    std::memcpy(&value, &values[at], value_bytes);
    if (value > top) return false;
    value = top - value;
    std::memcpy(&values[at], &value, value_bytes);
  }
  return true;
}

bool AbsentValues::AreNone(StoredType type) const {
  return WithStoredType(type, [&]<typename From>(From stored) {
    using Value = decltype(ValueOf(stored));
    return least <= std::numeric_limits<Value>::lowest() &&
           greatest >= std::numeric_limits<Value>::max() &&
           std::ranges::none_of(each,
                                [](long double one) { return AsStored<Value>(one).has_value(); });
  });
}

void AbsentValues::Mark(const std::byte* values, StoredType type, std::span<uint8_t> flags) const {
  WithStoredType(type, [&]<typename From>(From stored) {
    using Value = decltype(ValueOf(stored));
    const auto mark = [&](long double number, auto compare) {
      const std::optional<Value> other = AsStored<Value>(number);
      for (size_t i = 0; other && i < flags.size(); ++i) {
        flags[i] |= compare(Load<From>(values, i), *other) ? 1 : 0;
      }
    };
    for (const long double one : each) mark(one, std::equal_to());
    if (std::isfinite(least)) mark(least, std::less());
    if (std::isfinite(greatest)) mark(greatest, std::greater());
  });
}

absl::Status ConvertToScene(StoredFrame frame, PixelType type, std::span<std::byte> pixels) {
  return WithStoredType(frame.type, [&]<typename From>(From) {
    return WithPixelType(type, [&]<typename To>(To) {
      return Widen<From>(frame, reinterpret_cast<To*>(pixels.data()));
    });
  });
}

void ConvertToMask(StoredFrame frame, double full_scale, std::span<float> pixels) {
  WithStoredType(frame.type, [&]<typename From>(From) {
    for (int64_t i = 0; i < frame.shape.pixels(); ++i) {
      pixels[i] = static_cast<float>(Load<From>(frame.values, i) / full_scale);
    }
  });
}

}  // namespace reticle::formats
