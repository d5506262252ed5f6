#include "formats/images/image_name.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/errors.h"
#include "reticle/limits.h"

namespace reticle::formats {
namespace {

bool ParseChannel(const std::string& value, ImageName& name) {
  ChannelChoice& channel = name.channel.emplace();
  if (value == "alpha") channel.kind = ChannelChoice::kAlpha;
  if (value == "all") channel.kind = ChannelChoice::kAll;
  return channel.kind != ChannelChoice::kOne ||
         (absl::SimpleAtoi(value, &channel.index) && channel.index >= 0);
}

bool ParseAxes(const std::string& value, ImageName& name) {
  name.axes = value;
  return value.find_first_not_of("fyxc") == std::string::npos &&
         std::ranges::count(value, 'y') == 1 && std::ranges::count(value, 'x') == 1 &&
         std::ranges::count(value, 'c') <= 1;
}

bool ParseFrameShape(const std::string& value, ImageName& name) {
  const std::vector<std::string> sides = absl::StrSplit(value, absl::MaxSplits('x', 1));
  Shape& shape = name.shape.emplace();
  return absl::SimpleAtoi(sides.front(), &shape.height) &&
         absl::SimpleAtoi(sides.back(), &shape.width) && std::min(shape.height, shape.width) >= 1 &&
         std::max(shape.height, shape.width) <= kMaxSide;
}

bool ParseFlatOrder(const std::string& value, ImageName& name) {
  name.pixels = value == "by-row" ? FlatOrder::kByRow : FlatOrder::kByColumn;
  return value == "by-row" || value == "by-column";
}

bool ParseRawType(const std::string& value, ImageName& name) {
  for (const auto kind : {StoredType::kUnsigned, StoredType::kSigned, StoredType::kFloat}) {
    for (const int bytes : {1, 2, 4, 8}) {
      const StoredType type = {kind, bytes};
      if (IsSupported(type) && value == TypeName(type)) name.type = type;
    }
  }
  if (value == "bool") name.type = {StoredType::kBool, 1};
  return name.type.has_value();
}

bool ParseSkip(const std::string& value, ImageName& name) {
  return absl::SimpleAtoi(value, &name.skip.emplace()) && *name.skip >= 0;
}

bool ParseOrder(const std::string& value, ImageName& name) {
  name.big_endian = value == "big";
  return value == "big" || value == "little";
}

bool ParseMax(const std::string& value, ImageName& name) {
  return absl::SimpleAtod(value, &name.max.emplace()) && std::isnormal(*name.max) && *name.max > 0;
}

template <std::optional<bool> ImageName::* kKey>
bool ParseYesOrNo(const std::string& value, ImageName& name) {
  return absl::SimpleAtob(value, &(name.*kKey).emplace());
}

struct NameKey {
  const char* key;
  bool (*parse)(const std::string& value, ImageName& name);  // The value is in lower case.
  const char* expected;
};

constexpr NameKey kNameKeys[] = {
    {"channel", ParseChannel, "a number from 0, alpha or all"},
    {"axes", ParseAxes, "y, x, f for frames and c for channels in the array's order, as in yxf"},
    {"shape", ParseFrameShape, "HEIGHTxWIDTH, each from 1 to 65536"},
    {"pixels", ParseFlatOrder, "by-row or by-column"},
    {"type", ParseRawType, "bool, uint8 to uint64, int8 to int64, or float16 to float64"},
    {"skip", ParseSkip, "a number of bytes"},
    {"order", ParseOrder, "little or big"},
    {"max", ParseMax, "a number above 0"},
    {"invert", ParseYesOrNo<&ImageName::invert>, "yes or no"},
    {"labels", ParseYesOrNo<&ImageName::labels>, "yes or no"},
    {"header", ParseYesOrNo<&ImageName::header>, "yes or no"},
    {"raw", ParseYesOrNo<&ImageName::raw>, "yes or no"},
};

const NameKey* KeyOf(absl::string_view piece) {
  for (const NameKey& key : kNameKeys) {
    if (absl::StartsWithIgnoreCase(piece, absl::StrCat(key.key, "="))) return &key;
  }
  return nullptr;
}

}  // namespace

std::filesystem::path PathIn(const std::string& typed) {
  for (size_t end = typed.size(); end != std::string::npos && end > 0;
       end = typed.rfind(':', end - 1)) {
    std::error_code ignored;
    if (std::filesystem::exists(typed.substr(0, end), ignored)) return typed.substr(0, end);
  }
  return typed;
}

absl::StatusOr<ImageName> ParseImageName(const std::string& typed) {
  ImageName name = {.typed = typed, .path = PathIn(typed)};
  const absl::string_view rest = absl::ClippedSubstr(typed, name.path.native().size());
  std::vector<absl::string_view> array;  // An array's own name may have colons.
  std::set<const NameKey*> given;
  for (const absl::string_view piece : absl::StrSplit(rest, ':', absl::SkipEmpty())) {
    const NameKey* key = KeyOf(piece);
    if (key == nullptr && !given.empty()) return UnknownKey(piece);
    if (key == nullptr) {
      array.push_back(piece);
      continue;
    }
    if (!given.insert(key).second) return Invalid(key->key, "= is given twice");
    const absl::string_view value = piece.substr(piece.find('=') + 1);
    if (!key->parse(absl::AsciiStrToLower(value), name)) {
      return Invalid(key->key, "= takes ", key->expected, ", not ", Excerpt(value));
    }
  }
  name.array = absl::StrJoin(array, ":");
  return name;
}

absl::Status UnknownKey(absl::string_view text) {
  const auto append = [](std::string* list, const NameKey& key) { *list += key.key; };
  return Invalid(Excerpt(text), " is unknown: write FILE[:NAME][:KEY=VALUE]..., with the keys ",
                 absl::StrJoin(kNameKeys, ", ", append));
}

}  // namespace reticle::formats
