// The order of numbered files.
#ifndef RETICLE_FORMATS_IMAGES_FILE_ORDER_H_
#define RETICLE_FORMATS_IMAGES_FILE_ORDER_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace reticle::formats {

// Compares runs of digits as whole numbers, so that frame2 comes before frame10, and letters in any
// case. Names that are equal that way are compared as bytes.
bool IsBeforeInNumericOrder(absl::string_view a, absl::string_view b);

// The first name that comes before the next only because they were sorted as text, as a shell does.
std::optional<size_t> FindSortedAsText(std::span<const std::string> names);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_FILE_ORDER_H_
