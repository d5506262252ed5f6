// Owns a libtiff handle, and keeps its error messages instead of printing them.
#ifndef RETICLE_FORMATS_TIFF_HANDLE_H_
#define RETICLE_FORMATS_TIFF_HANDLE_H_

#include <tiffio.h>

#include <string>

#include "util/descriptor.h"

namespace reticle::formats {

class TiffHandle {
 public:
  // `mode` is as for TIFFOpen. If opening fails, get() is null.
  TiffHandle(Descriptor descriptor, const char* mode);
  ~TiffHandle();
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;

  TIFF* get() const { return tiff_; }

  // Returns the first error since ClearError, or "".
  const std::string& error() const { return error_; }
  void ClearError() { error_.clear(); }

 private:
  std::string error_;
  TIFF* tiff_ = nullptr;
};

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TIFF_HANDLE_H_
