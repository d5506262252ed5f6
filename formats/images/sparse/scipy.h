// Reads the archives that scipy.sparse.save_npz writes, and those of pydata's sparse.COO.
#ifndef RETICLE_FORMATS_IMAGES_SPARSE_SCIPY_H_
#define RETICLE_FORMATS_IMAGES_SPARSE_SCIPY_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "formats/images/decoding/array.h"
#include "formats/images/decoding/container.h"
#include "formats/npy_header.h"

namespace reticle::formats {

// One array of an .npz file.
struct NpzMember {
  NpyHeader header;
  ReadBytes read;
  int64_t max_bytes = 0;  // The most bytes of values that the file can hold.
};

// Returns NOT_FOUND if the archive has no array of that name.
using OpenNpzMember = std::function<absl::StatusOr<NpzMember>(const std::string& name)>;

// The container has one array.
ContainerOr OpenSparseNpz(const OpenNpzMember& open);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_SPARSE_SCIPY_H_
