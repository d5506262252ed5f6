#include "formats/images/decoding/container.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

std::string ListOfEntries(std::span<const ArrayEntry> entries) {
  constexpr size_t kMostListed = 12;
  const auto append = [](std::string* list, const ArrayEntry& entry) {
    absl::StrAppend(list, Printable(entry.name), " (", Describe(entry), ")");
  };
  std::string list =
      absl::StrJoin(entries.first(std::min(entries.size(), kMostListed)), ", ", append);
  if (entries.size() > kMostListed) {
    absl::StrAppend(&list, " and ", entries.size() - kMostListed,
                    " more that `reticle info` lists");
  }
  return entries.empty() ? "nothing" : list;
}

absl::Status NoSuchArray(Container& container, const std::string& name) {
  if (absl::StrContains(name, '=') && !absl::StrContains(name, '/')) {
    return UnknownKey(name.substr(name.rfind(':') + 1));
  }
  RETICLE_ASSIGN_OR_RETURN(std::vector<ArrayEntry> entries, container.List());
  std::stable_partition(entries.begin(), entries.end(), std::mem_fn(&ArrayEntry::is_image));
  return Invalid("no array is named ", Excerpt(name), "; the file holds ", ListOfEntries(entries));
}

}  // namespace

ArrayEntry NumericEntry(std::string name, std::vector<int64_t> sides, std::string type) {
  const int64_t long_axes =
      std::ranges::count(sides, 0) > 0 ? 0 : std::ssize(sides) - std::ranges::count(sides, 1);
  return {std::move(name), std::move(sides), std::move(type), long_axes >= 2, long_axes >= 1};
}

absl::StatusOr<std::string> DefaultArray(const Container& container,
                                         std::span<const ArrayEntry> entries, bool is_signal) {
  std::vector<ArrayEntry> images;
  std::ranges::copy_if(entries, std::back_inserter(images), [&](const ArrayEntry& entry) {
    return entry.is_image || (is_signal && entry.is_list);
  });
  if (images.empty()) {  // A sparse vector may be one flattened mask.
    std::ranges::copy_if(entries, std::back_inserter(images),
                         [](const ArrayEntry& entry) { return entry.type.starts_with("sparse"); });
  }
  if (images.empty()) {
    return Invalid("the file has no ", is_signal ? "list of numbers" : "image of two or more axes",
                   "; it holds ", ListOfEntries(entries));
  }
  if (images.size() == 1) return images.front().name;
  if (std::optional<std::string> main = container.MainImage()) return *std::move(main);
  return Invalid("the file has ", images.size(), " arrays that could be meant; add :NAME to its ",
                 "name, for one of ", ListOfEntries(images));
}

DecoderOr OpenArray(Container& container, const ImageRequest& request) {
  std::string name = request.name.array;
  if (name.empty()) {
    RETICLE_ASSIGN_OR_RETURN(const std::vector<ArrayEntry> entries, container.List());
    RETICLE_ASSIGN_OR_RETURN(name, DefaultArray(container, entries, request.is_signal));
  }
  DecoderOr decoder = container.Open(name, request);
  if (absl::IsNotFound(decoder.status())) return NoSuchArray(container, name);
  return decoder;
}

std::string Describe(const ArrayEntry& entry) {
  return absl::StrCat(absl::StrJoin(entry.sides, " x "), entry.sides.empty() ? "" : " ",
                      entry.type);
}

}  // namespace reticle::formats
