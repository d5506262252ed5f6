// Describes the types in which files store pixels, and converts each to a scene or a mask.
#ifndef RETICLE_FORMATS_STORED_TYPE_H_
#define RETICLE_FORMATS_STORED_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "reticle/geometry.h"
#include "reticle/pixel_type.h"

namespace reticle::formats {

// An integer of 1, 2, 4 or 8 bytes, or a float of 2, 4, 8 or sizeof(long double).
struct StoredType {
  enum Kind { kBool, kUnsigned, kSigned, kFloat };

  Kind kind = kUnsigned;
  int bytes = 1;

  friend bool operator==(StoredType, StoredType) = default;
};

bool IsSupported(StoredType type);

// Returns NumPy's name for a type of so many bits, such as "uint12".
std::string TypeName(StoredType::Kind kind, int bits);
inline std::string TypeName(StoredType type) { return TypeName(type.kind, 8 * type.bytes); }

// Returns the same type, if pixels may have it, and otherwise the nearest.
PixelType OwnTypeFor(StoredType type);
// Returns the narrowest of kPixelTypes that holds every value of `type`, or else float64.
inline PixelType SceneTypeFor(StoredType type) { return HeldType(OwnTypeFor(type)); }
StoredType StoredTypeOf(PixelType type);

// Reverses the bytes of each value.
void SwapBytes(std::span<std::byte> values, int value_bytes);

// Subtracts each unsigned value from `white`. Returns false if a value is greater than `white`.
bool Invert(std::span<std::byte> values, int value_bytes, double white);

// The stored values that mark a pixel as absent, such as a fill value or GDAL's "no data".
struct AbsentValues {
  std::vector<long double> each;
  // Values outside this range are absent too.
  long double least = -std::numeric_limits<long double>::infinity();
  long double greatest = std::numeric_limits<long double>::infinity();

  // Whether no value of the type is marked absent. NaN needs no marking, and does not count.
  bool AreNone(StoredType type) const;
  // Sets the flag of each value that is absent, and leaves the others as they are.
  void Mark(const std::byte* values, StoredType type, std::span<uint8_t> flags) const;
};

// Reads a number in a header, at any alignment.
template <typename T>
T NumberAt(absl::string_view header, size_t offset, bool big_endian = false) {
  T number = 0;
  const std::span bytes = std::as_writable_bytes(std::span(&number, 1));
  header.copy(reinterpret_cast<char*>(bytes.data()), sizeof(T), offset);
  if (big_endian) SwapBytes(bytes, sizeof(T));
  return number;
}

// A frame in this machine's byte order, at any alignment.
struct StoredFrame {
  const std::byte* values = nullptr;
  StoredType type;
  Shape shape;
};

// Converts a frame to one of kPixelTypes. A value that it cannot hold is an error naming the pixel.
absl::Status ConvertToScene(StoredFrame frame, PixelType type, std::span<std::byte> pixels);

// Divides each value by `full_scale`, and rounds it to float32.
void ConvertToMask(StoredFrame frame, double full_scale, std::span<float> pixels);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_STORED_TYPE_H_
