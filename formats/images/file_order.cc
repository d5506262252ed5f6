#include "formats/images/file_order.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"

namespace reticle::formats {
namespace {

// Removes the digits at the start, and returns them without their leading zeros.
absl::string_view ConsumeDigits(absl::string_view& text) {
  const absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return absl::ClippedSubstr(digits, digits.find_first_not_of('0'));
}

struct Difference {
  bool before = false;
  bool sorts_otherwise_as_text = false;  // It is in a number, as between 10 and 2.
};

std::optional<Difference> FirstDifference(absl::string_view a, absl::string_view b) {
  while (!a.empty() && !b.empty()) {
    if (absl::ascii_isdigit(a[0]) && absl::ascii_isdigit(b[0])) {
      const bool before_as_text = a < b;
      const absl::string_view left = ConsumeDigits(a);
      const absl::string_view right = ConsumeDigits(b);
      if (left == right) continue;
      const bool before = std::pair(left.size(), left) < std::pair(right.size(), right);
      return Difference{before, before != before_as_text};
    }
    const unsigned char left = absl::ascii_tolower(a[0]);
    const unsigned char right = absl::ascii_tolower(b[0]);
    if (left != right) return Difference{left < right};
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() && b.empty()) return std::nullopt;
  return Difference{a.empty()};
}

}  // namespace

bool IsBeforeInNumericOrder(absl::string_view a, absl::string_view b) {
  const std::optional<Difference> difference = FirstDifference(a, b);
  return difference ? difference->before : a < b;
}

std::optional<size_t> FindSortedAsText(std::span<const std::string> names) {
  // Those that count down, as in 11, 10, 9, were put so on purpose.
  if (names.size() > 2 && std::is_sorted(names.rbegin(), names.rend(), IsBeforeInNumericOrder)) {
    return std::nullopt;
  }
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    const std::optional<Difference> difference = FirstDifference(names[i], names[i + 1]);
    if (difference && !difference->before && difference->sorts_otherwise_as_text) return i;
  }
  return std::nullopt;
}

}  // namespace reticle::formats
