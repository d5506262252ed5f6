#ifndef RETICLE_PIXEL_TYPE_H_
#define RETICLE_PIXEL_TYPE_H_

#include <concepts>
#include <cstdint>

namespace reticle {

// The types of a scene's pixels. Equal values give equal radiances whatever the type.
enum class PixelType { kUint8, kUint16, kFloat32, kFloat64 };

inline constexpr PixelType kPixelTypes[] = {PixelType::kUint8, PixelType::kUint16,
                                            PixelType::kFloat32, PixelType::kFloat64};

// What a scene's pixel that is NaN counts as.
enum class Missing {
  kNan,   // A radiance is NaN if its reticle is not exactly 0 over the pixel.
  kSkip,  // The pixel counts as +0.
};

template <typename T>
concept Pixel = std::same_as<T, uint8_t> || std::same_as<T, uint16_t> || std::same_as<T, float> ||
                std::same_as<T, double>;

template <Pixel T>
inline constexpr PixelType kPixelTypeOf = std::same_as<T, uint8_t>    ? PixelType::kUint8
                                          : std::same_as<T, uint16_t> ? PixelType::kUint16
                                          : std::same_as<T, float>    ? PixelType::kFloat32
                                                                      : PixelType::kFloat64;

// Calls `visit` with a zero of the C++ type that `type` names.
template <typename Visit>
constexpr decltype(auto) WithPixelType(PixelType type, const Visit& visit) {
  if (type == PixelType::kUint8) return visit(uint8_t{});
  if (type == PixelType::kUint16) return visit(uint16_t{});
  if (type == PixelType::kFloat32) return visit(float{});
  return visit(double{});
}

constexpr int PixelBytes(PixelType type) {
  return WithPixelType(type, [](auto pixel) { return static_cast<int>(sizeof(pixel)); });
}

constexpr const char* ToString(PixelType type) {
  constexpr const char* kNames[] = {"uint8", "uint16", "float32", "float64"};
  return kNames[static_cast<int>(type)];
}

}  // namespace reticle

#endif  // RETICLE_PIXEL_TYPE_H_
