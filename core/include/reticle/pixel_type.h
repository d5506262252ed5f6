#ifndef RETICLE_PIXEL_TYPE_H_
#define RETICLE_PIXEL_TYPE_H_

#include <concepts>
#include <cstdint>

namespace reticle {

// The types of a scene's pixels. Equal values give equal radiances whatever the type.
enum class PixelType {
  kUint8,
  kUint16,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kUint32,
  kFloat16,
  // These have their most significant byte first. Each is 16 more than its little-endian type.
  kBigUint16 = 17,
  kBigFloat32 = 18,
  kBigFloat64 = 19,
  kBigInt16 = 21,
  kBigInt32 = 22,
  kBigUint32 = 23,
  kBigFloat16 = 24,
};

// The types in which an engine holds a scene: see HeldType.
inline constexpr PixelType kPixelTypes[] = {PixelType::kUint8, PixelType::kUint16,
                                            PixelType::kFloat32, PixelType::kFloat64};

// Every type in which pixels may be given.
inline constexpr PixelType kAllPixelTypes[] = {
    PixelType::kUint8,    PixelType::kUint16,    PixelType::kFloat32,    PixelType::kFloat64,
    PixelType::kInt8,     PixelType::kInt16,     PixelType::kInt32,      PixelType::kUint32,
    PixelType::kFloat16,  PixelType::kBigUint16, PixelType::kBigFloat32, PixelType::kBigFloat64,
    PixelType::kBigInt16, PixelType::kBigInt32,  PixelType::kBigUint32,  PixelType::kBigFloat16};

// What a scene's pixel that is NaN counts as.
enum class Missing {
  kNan,   // A radiance is NaN if its reticle is not exactly 0 over the pixel.
  kSkip,  // The pixel counts as +0.
};

// The C++ types of pixels. Those of float16, or big-endian, are given as bytes with a PixelType.
template <typename T>
concept Pixel = std::same_as<T, uint8_t> || std::same_as<T, uint16_t> || std::same_as<T, float> ||
                std::same_as<T, double> || std::same_as<T, int8_t> || std::same_as<T, int16_t> ||
                std::same_as<T, int32_t> || std::same_as<T, uint32_t>;

template <Pixel T>
inline constexpr PixelType kPixelTypeOf = std::same_as<T, uint8_t>    ? PixelType::kUint8
                                          : std::same_as<T, uint16_t> ? PixelType::kUint16
                                          : std::same_as<T, float>    ? PixelType::kFloat32
                                          : std::same_as<T, int8_t>   ? PixelType::kInt8
                                          : std::same_as<T, int16_t>  ? PixelType::kInt16
                                          : std::same_as<T, int32_t>  ? PixelType::kInt32
                                          : std::same_as<T, uint32_t> ? PixelType::kUint32
                                                                      : PixelType::kFloat64;

// The same type with its least significant byte first.
constexpr PixelType LittleEndian(PixelType type) {
  return static_cast<PixelType>(static_cast<int>(type) & 15);
}

constexpr bool IsBigEndian(PixelType type) { return LittleEndian(type) != type; }

constexpr bool IsFloat(PixelType type) {
  type = LittleEndian(type);
  return type == PixelType::kFloat16 || type == PixelType::kFloat32 || type == PixelType::kFloat64;
}

// Whether it has values below 0.
constexpr bool IsSigned(PixelType type) {
  type = LittleEndian(type);
  return type != PixelType::kUint8 && type != PixelType::kUint16 && type != PixelType::kUint32;
}

constexpr int PixelBytes(PixelType type) {
  type = LittleEndian(type);
  if (type == PixelType::kUint8 || type == PixelType::kInt8) return 1;
  if (type == PixelType::kUint16 || type == PixelType::kInt16 || type == PixelType::kFloat16)
    return 2;
  return type == PixelType::kFloat64 ? 8 : 4;
}

// The same type with its most significant byte first.
constexpr PixelType BigEndian(PixelType type) {
  return PixelBytes(type) == 1 ? type : static_cast<PixelType>(static_cast<int>(type) | 16);
}

// Whether every value of the type `narrow` is exactly one of the type `wide`. A session takes
// scenes and stacks of any type that its own holds.
constexpr bool Holds(PixelType wide, PixelType narrow) {
  if (LittleEndian(wide) == LittleEndian(narrow)) return true;
  return PixelBytes(wide) > PixelBytes(narrow) && (IsFloat(wide) || !IsFloat(narrow)) &&
         (IsSigned(wide) || !IsSigned(narrow));
}

// The first of kPixelTypes that holds this type.
constexpr PixelType HeldType(PixelType type) {
  type = LittleEndian(type);
  if (type <= PixelType::kFloat64) return type;
  return PixelBytes(type) == 4 ? PixelType::kFloat64 : PixelType::kFloat32;
}

// Calls `visit` with a zero of the C++ type that HeldType(type) names.
template <typename Visit>
constexpr decltype(auto) WithPixelType(PixelType type, const Visit& visit) {
  type = HeldType(type);
  if (type == PixelType::kUint8) return visit(uint8_t{});
  if (type == PixelType::kUint16) return visit(uint16_t{});
  if (type == PixelType::kFloat32) return visit(float{});
  return visit(double{});
}

// Such as "uint16", or "big-endian uint16".
constexpr const char* ToString(PixelType type) {
  constexpr const char* kNames[] = {
      "big-endian uint8",   "big-endian uint16", "big-endian float32",
      "big-endian float64", "big-endian int8",   "big-endian int16",
      "big-endian int32",   "big-endian uint32", "big-endian float16"};
  return kNames[static_cast<int>(LittleEndian(type))] +
         (IsBigEndian(type) ? 0 : sizeof("big-endian"));
}

}  // namespace reticle

#endif  // RETICLE_PIXEL_TYPE_H_
