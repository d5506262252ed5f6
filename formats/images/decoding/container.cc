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

std::vector<Part> ImagesAmong(std::span<const Part> parts) {
  std::vector<Part> images;
  std::ranges::copy_if(parts, std::back_inserter(images), &Part::is_image);
  return images;
}

std::string ListOfParts(std::span<const Part> parts) {
  constexpr size_t kMostListed = 12;
  const auto append = [](std::string* list, const Part& part) {
    absl::StrAppend(list, Printable(part.name), " (", Describe(part), ")");
  };
  std::string list = absl::StrJoin(parts.first(std::min(parts.size(), kMostListed)), ", ", append);
  if (parts.size() > kMostListed) {
    absl::StrAppend(&list, " and ", parts.size() - kMostListed, " more that `reticle info` lists");
  }
  return parts.empty() ? "nothing" : list;
}

absl::Status NoSuchPart(Container& container, const std::string& name) {
  if (absl::StrContains(name, '=') && !absl::StrContains(name, '/')) {
    return UnknownKey(name.substr(name.rfind(':') + 1));
  }
  RETICLE_ASSIGN_OR_RETURN(std::vector<Part> parts, container.List());
  std::stable_partition(parts.begin(), parts.end(), std::mem_fn(&Part::is_image));
  return Invalid("no array is named ", Quoted(name), "; the file holds ", ListOfParts(parts));
}

}  // namespace

Part NumericPart(std::string name, std::vector<int64_t> sides, std::string type) {
  const bool is_image = std::ranges::count(sides, 0) == 0 &&
                        std::ranges::count_if(sides, [](int64_t side) { return side > 1; }) >= 2;
  return {std::move(name), std::move(sides), std::move(type), is_image};
}

absl::StatusOr<std::string> DefaultPart(const Container& container, std::span<const Part> parts) {
  const std::vector<Part> images = ImagesAmong(parts);
  if (images.empty()) {
    return Invalid("the file has no image of two or more axes; it holds ", ListOfParts(parts));
  }
  if (images.size() == 1) return images.front().name;
  if (std::optional<std::string> main = container.MainImage()) return *std::move(main);
  return Invalid("the file has ", images.size(), " arrays that could be meant; add :NAME to its ",
                 "name, for one of ", ListOfParts(images));
}

DecoderOr OpenPart(Container& container, const Request& request) {
  std::string name = request.name.part;
  if (name.empty()) {
    RETICLE_ASSIGN_OR_RETURN(const std::vector<Part> parts, container.List());
    RETICLE_ASSIGN_OR_RETURN(name, DefaultPart(container, parts));
  }
  DecoderOr decoder = container.Open(name, request);
  if (absl::IsNotFound(decoder.status())) return NoSuchPart(container, name);
  return decoder;
}

std::string Describe(const Part& part) {
  return absl::StrCat(absl::StrJoin(part.sides, " x "), part.sides.empty() ? "" : " ", part.type);
}

}  // namespace reticle::formats
