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

namespace reticle::formats {

// Owns a reference to a file, dataset, type, space or property list; or nothing, if it is negative.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Hdf5Handle& operator=(Hdf5Handle&& other) noexcept {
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

Hdf5Handle SpaceOf(hid_t dataset);

// The lengths of a dataspace's axes.
std::vector<int64_t> SidesOfSpace(hid_t space);

// The path of the file that an object is in. A link may have led to another.
std::string FileOf(hid_t object);

// For reading, even if it is being written in SWMR mode. So are the files that it links to.
absl::StatusOr<Hdf5Handle> OpenHdf5File(const std::filesystem::path& path);

// Stops the library from printing its errors. It holds for the calling thread only.
void SilenceHdf5();

// The cause of the last call's failure. It is FAILED_PRECONDITION only if the file is from a newer
// HDF5.
absl::Status Hdf5Error();

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_HDF5_HANDLE_H_
