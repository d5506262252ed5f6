// HDF5's library, with its identifiers owned and its errors as statuses.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_
#define RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#define H5_USE_110_API  // Debian 12 has 1.10, and later releases keep its calls.
#include <hdf5.h>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"

namespace reticle::formats {

// Owns a reference to a file, dataset, type, space or property list; or nothing, if it is negative.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Hdf5Handle(const Hdf5Handle& other) : id_(other.id_) {
    if (valid()) H5Iinc_ref(id_);
  }
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Hdf5Handle& operator=(Hdf5Handle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle() {
    if (valid()) H5Idec_ref(id_);
  }

  bool valid() const { return id_ >= 0; }
  hid_t get() const { return id_; }

 private:
  hid_t id_;
};

// The library's way to give a string: `get` says its length, and then fills a buffer.
template <typename Get>
std::string Hdf5String(const Get& get) {
  std::string text(std::max<ssize_t>(get(nullptr, 0), 0), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

// The handle is invalid if `path`, taken from the file or group `parent`, leads to no object.
Hdf5Handle OpenObject(hid_t parent, const std::string& path);

Hdf5Handle SpaceOf(hid_t dataset);

// Returns the number of values in a dataset, which is negative if the library fails.
int64_t ValuesIn(hid_t dataset);

// The lengths of a dataspace's axes.
Sides SidesOfSpace(hid_t space);

// Empty if it has no chunks. `creation` is a dataset's creation properties.
Sides ChunkOf(hid_t creation);

// A copy of a dataspace with the box selected. It is not valid if the library fails.
Hdf5Handle SelectBox(hid_t space, const Box& box);

// A dataspace of the box's own shape.
Hdf5Handle SpaceOfBox(const Box& box);

// The path of the file that an object is in. A link may have led to another.
std::string FileOf(hid_t object);

// For reading, even if it is being written in SWMR mode. So are the files that it links to.
absl::StatusOr<Hdf5Handle> OpenHdf5File(const std::filesystem::path& path);

// Stops the library from printing its errors. It holds for the calling thread only.
void SilenceHdf5();

// The cause of the last call's failure. It is FAILED_PRECONDITION only if the file is from a newer
// HDF5.
absl::Status Hdf5Error();

// Empty if the object has no such attribute, or if it is not one string.
std::string TextAttribute(hid_t object, const char* name);

// Empty if the object has no such attribute. It may hold a few numbers, or one as text.
absl::StatusOr<std::vector<long double>> NumbersInAttribute(hid_t object, const char* name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_
