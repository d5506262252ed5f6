#include "formats/images/hdf5/attributes.h"

#include <cstring>

#include "formats/errors.h"
#include "formats/images/decoding/calibration.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int64_t kMostAttributeNumbers = 256;

int64_t ValuesInAttribute(const Hdf5Handle& attribute) {
  return H5Sget_simple_extent_npoints(Hdf5Handle(H5Aget_space(attribute.get())).get());
}

}  // namespace

std::string TextAttribute(hid_t object, const char* name) {
  if (H5Aexists(object, name) <= 0) return "";
  const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Hdf5Handle type(H5Aget_type(attribute.get()));
  if (H5Tget_class(type.get()) != H5T_STRING || ValuesInAttribute(attribute) != 1) return "";
  std::string text;
  if (H5Tis_variable_str(type.get()) <= 0) {
    text.resize(H5Tget_size(type.get()));
    H5Aread(attribute.get(), type.get(), text.data());
    text.resize(std::strlen(text.c_str()));
  } else if (char* held = nullptr;
             H5Aread(attribute.get(), type.get(), static_cast<void*>(&held)) >= 0 &&
             held != nullptr) {
    text = held;
    H5free_memory(held);
  }
  return text;
}

absl::StatusOr<std::vector<long double>> NumbersInAttribute(hid_t object, const char* name) {
  std::vector<long double> numbers;
  if (H5Aexists(object, name) <= 0) return numbers;
  if (const std::string text = TextAttribute(object, name); !text.empty()) {
    RETICLE_ASSIGN_OR_RETURN(numbers.emplace_back(), ParseStatedNumber(text, name));
    return numbers;
  }
  const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const int64_t count = ValuesInAttribute(attribute);
  if (count == 0) return numbers;
  if (count > 0 && count <= kMostAttributeNumbers) {
    numbers.resize(count);
    if (H5Aread(attribute.get(), H5T_NATIVE_LDOUBLE, numbers.data()) >= 0) return numbers;
  }
  return Invalid("the attribute ", name, " is not a number", kRawCure);
}

}  // namespace reticle::formats
