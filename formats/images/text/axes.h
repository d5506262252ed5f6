// A row of column names, or a column of row labels, that are numbers and so would pass for pixels.
#ifndef RETICLE_FORMATS_IMAGES_TEXT_AXES_H_
#define RETICLE_FORMATS_IMAGES_TEXT_AXES_H_

#include "absl/status/status.h"
#include "formats/images/image_name.h"
#include "formats/images/text/matrix.h"

namespace reticle::formats {

// For header=yes. Tables that were appended to one file, each under that row, become its frames.
absl::Status RemoveHeader(TextMatrix& matrix);

// Refuses a first row or column that goes in even steps where most of the rest do not, unless the
// name says what it is.
absl::Status CheckHasNoAxes(const TextMatrix& matrix, const ImageName& name);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TEXT_AXES_H_
