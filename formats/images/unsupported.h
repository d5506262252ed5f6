// Recognises formats that are not read, but that a Python package can hand to reticle.apply.
#ifndef RETICLE_FORMATS_IMAGES_UNSUPPORTED_H_
#define RETICLE_FORMATS_IMAGES_UNSUPPORTED_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

// Returns the error for such a format, which names the Python package `reader`.
absl::Status UnsupportedFormatError(absl::string_view format, absl::string_view reader);

// Refuses a file whose start or suffix shows an unsupported format. Either may be empty.
absl::Status CheckIsNotUnsupported(absl::string_view start, absl::string_view suffix);

// Whether a file of this name shows that the folder or archive around it is Zarr.
bool IsZarrMetadata(absl::string_view name);
absl::Status ZarrError();

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_UNSUPPORTED_H_
