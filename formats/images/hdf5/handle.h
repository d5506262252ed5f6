// Wraps the HDF5 library, with owners for its identifiers and statuses for its errors.
#ifndef RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_
#define RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#define H5_USE_110_API  // Debian 12 has HDF5 1.10, and later releases keep its calls.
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

// Reads a string from an HDF5 function, which is called for the length and then to fill a buffer.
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

// Returns the lengths of a dataspace's axes.
Sides SidesOfSpace(hid_t space);

// Returns the chunk shape in a dataset's creation properties, which is empty if it has no chunks.
Sides ChunkOf(hid_t creation);

// Copies a dataspace and selects the box in it. The handle is invalid if HDF5 fails.
Hdf5Handle SelectBox(hid_t space, const Box& box);

// Makes a dataspace of the box's own shape.
Hdf5Handle SpaceOfBox(const Box& box);

// Returns the path of the file that holds an object, to which an external link may have led.
std::string FileOf(hid_t object);

// Opens a file, and those that it links to, for reading, even while they are written in SWMR mode.
absl::StatusOr<Hdf5Handle> OpenHdf5File(const std::filesystem::path& path);

// Stops HDF5 from printing its errors on the calling thread.
void SilenceHdf5();

// Returns the cause of the last failure. FAILED_PRECONDITION means a file from a newer HDF5.
absl::Status Hdf5Error();

// Returns "" if the object has no such attribute, or if the attribute is not one string.
std::string TextAttribute(hid_t object, const char* name);

// Reads an attribute of a few numbers, or of one as text. A missing attribute gives none.
absl::StatusOr<std::vector<long double>> NumbersInAttribute(hid_t object, const char* name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_
