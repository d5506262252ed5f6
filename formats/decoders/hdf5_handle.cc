#include "formats/decoders/hdf5_handle.h"

#include <string>

#include "formats/errors.h"

namespace reticle::formats {

void SilenceHdf5() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

absl::Status Hdf5Error() {
  std::string cause;
  const auto take_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0) *static_cast<std::string*>(text) = error->desc != nullptr ? error->desc : "";
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
  if (cause.starts_with("unable to lock")) {
    return Invalid("HDF5 cannot lock the file: close it in the program that writes it, or set ",
                   "HDF5_USE_FILE_LOCKING=FALSE");
  }
  return Invalid("the HDF5 file is truncated or damaged: ", Printable(cause));
}

}  // namespace reticle::formats
