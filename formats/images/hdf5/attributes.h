#ifndef RETICLE_FORMATS_IMAGES_HDF5_ATTRIBUTES_H_
#define RETICLE_FORMATS_IMAGES_HDF5_ATTRIBUTES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/hdf5/handle.h"

namespace reticle::formats {

// Empty if the object has no such attribute, or if it is not one string.
std::string TextAttribute(hid_t object, const char* name);

// Empty if the object has no such attribute. It may hold a few numbers, or one as text.
absl::StatusOr<std::vector<long double>> NumbersInAttribute(hid_t object, const char* name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_ATTRIBUTES_H_
