// Converts the constants of <reticle/c.h> to the C++ enumerations, and refuses any other number.
#ifndef RETICLE_CLIENT_C_CONSTANTS_H_
#define RETICLE_CLIENT_C_CONSTANTS_H_

#include <initializer_list>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/model/frame.h"
#include "reticle/c.h"
#include "reticle/reticle.h"

namespace reticle::c {

// The constants of a kind are numbered from `first`, in the order of their enumeration.
template <typename Enum>
absl::StatusOr<Enum> FromConstant(int value, int first, std::initializer_list<const char*> names) {
  if (value >= first && value - first < std::ssize(names)) return static_cast<Enum>(value - first);
  return absl::InvalidArgumentError(
      absl::StrCat(value, " was given in place of ", absl::StrJoin(names, " or ")));
}

inline absl::StatusOr<PixelType> ToPixelType(int type) {
  const bool is_big_endian =
      type >= RETICLE_BIG_ENDIAN + RETICLE_UINT8 && type <= RETICLE_BIG_ENDIAN + RETICLE_FLOAT16;
  if (is_big_endian) return BigEndian(*ToPixelType(type - RETICLE_BIG_ENDIAN));
  return FromConstant<PixelType>(
      type, RETICLE_UINT8,
      {"RETICLE_UINT8", "RETICLE_UINT16", "RETICLE_FLOAT32", "RETICLE_FLOAT64", "RETICLE_INT8",
       "RETICLE_INT16", "RETICLE_INT32", "RETICLE_UINT32", "RETICLE_FLOAT16"});
}

inline absl::StatusOr<PixelOrder> ToOrder(int order) {
  return FromConstant<PixelOrder>(order, RETICLE_ROW_MAJOR,
                                  {"RETICLE_ROW_MAJOR", "RETICLE_COLUMN_MAJOR"});
}

inline absl::StatusOr<Edge> ToEdge(int edge) {
  return FromConstant<Edge>(edge, RETICLE_EDGE_ERROR, {"RETICLE_EDGE_ERROR", "RETICLE_EDGE_ZERO"});
}

inline absl::StatusOr<Missing> ToMissing(int missing) {
  return FromConstant<Missing>(missing, RETICLE_MISSING_NAN,
                               {"RETICLE_MISSING_NAN", "RETICLE_MISSING_SKIP"});
}

inline absl::StatusOr<Interpolation> ToInterpolation(int interpolation) {
  return FromConstant<Interpolation>(
      interpolation, RETICLE_NEAREST,
      {"RETICLE_NEAREST", "RETICLE_BILINEAR", "RETICLE_BICUBIC", "RETICLE_AREA"});
}

inline absl::StatusOr<LayerMode> ToLayerMode(int mode) {
  return FromConstant<LayerMode>(mode, RETICLE_ADD, {"RETICLE_ADD", "RETICLE_OCCLUDE"});
}

}  // namespace reticle::c

#endif  // RETICLE_CLIENT_C_CONSTANTS_H_
