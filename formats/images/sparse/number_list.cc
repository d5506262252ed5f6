#include "formats/images/sparse/number_list.h"

#include <algorithm>
#include <cmath>

#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {

absl::StatusOr<double> NumberList::Value(int64_t at) {
  constexpr int64_t kPieceNumbers = 1 << 18;
  while (at >= first_ + std::ssize(held_)) {
    const int64_t next = first_ + std::ssize(held_);
    const int64_t count = std::min(kPieceNumbers, size_ - next);
    if (!keeps_all_) first_ = next;
    held_.resize(next + count - first_);
    RETICLE_RETURN_IF_ERROR(Within(name_, read_(next, std::span(held_).last(count))));
  }
  return held_[at - first_];
}

absl::StatusOr<int64_t> NumberList::Index(int64_t at) {
  RETICLE_ASSIGN_OR_RETURN(const double value, Value(at));
  if (std::abs(value) < 0x1p53) {
    if (const auto whole = static_cast<int64_t>(value); static_cast<double>(whole) == value) {
      return whole;
    }
  }
  return Invalid("the file is damaged: ", name_, " holds ", value, ", which cannot be an index");
}

}  // namespace reticle::formats
