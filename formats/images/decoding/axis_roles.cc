#include "formats/images/decoding/axis_roles.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr size_t kMostArrayAxes = 32;  // HDF5 has the same limit.
constexpr int64_t kMostColours = 4;    // Red, green, blue and alpha.

std::string Tuple(const Sides& sides) { return absl::StrCat("(", absl::StrJoin(sides, ", "), ")"); }

// In this file, a parameter `sides` is in the order that the format's users see.
absl::StatusOr<std::string> UsualAxes(const Array& array, const Sides& sides, bool with_channel) {
  if (!with_channel) return array.convention == Array::kMatlab ? "yxf" : "fyx";
  if (sides.size() > 2) {
    if (array.convention == Array::kMatlab) return "yxcf";
    if (array.convention == Array::kBandsFirst) return "cyx";
    if (sides.back() <= kMostColours) return "fyxc";
  }
  return Invalid("no axis of ", Tuple(sides), " is known to hold channels: mark it with c in ",
                 "axes=, as in :axes=cyx");
}

// Returns one letter for each axis. A lone f expands to as many axes as are left, or to none.
absl::StatusOr<std::string> SpellOut(std::string letters, const Sides& sides) {
  if (std::ranges::count(letters, 'f') == 1 && sides.size() + 1 >= letters.size()) {
    letters.replace(letters.find('f'), 1, sides.size() + 1 - letters.size(), 'f');
  }
  if (letters.size() == sides.size()) return letters;
  return Invalid("axes=", letters, " does not fit an array of shape ", Tuple(sides));
}

// Refuses a shape that is as likely to have colours as frames.
absl::Status CheckIsNotColour(const Array& array, const Sides& sides) {
  const size_t count = sides.size();
  if (count < 3) return absl::OkStatus();
  if (array.convention == Array::kMatlab && sides[2] == 3 && array.values.type == StoredType{}) {
    return Invalid("its third axis may be red, green and blue: add :channel=N to the name for one ",
                   "colour, or :channel=all if they are frames");
  }
  if (array.convention == Array::kFramesFirst && sides[count - 1] <= kMostColours &&
      std::min(sides[count - 2], sides[count - 3]) > kMostColours) {
    return Invalid("the last axis of ", Tuple(sides), " is short for a row: if it holds channels ",
                   "add :channel=N to the name, if frames :axes=yxf, and if columns :axes=fyx");
  }
  return absl::OkStatus();
}

absl::Status ChooseChannel(const std::optional<ChannelChoice>& choice, int64_t channels,
                           AxisRoles& roles) {
  if (!choice || choice->kind == ChannelChoice::kAll) {
    roles.frames.push_back(*std::exchange(roles.channel, std::nullopt));
  } else if (choice->kind == ChannelChoice::kAlpha) {
    if (channels != 2 && channels != kMostColours) return Invalid("the array has no alpha channel");
    roles.channel_index = channels - 1;
  } else {
    RETICLE_RETURN_IF_ERROR(CheckHasChannel(choice->index, channels));
    roles.channel_index = choice->index;
  }
  return absl::OkStatus();
}

// Gives the array an axis of length 1, which is stored before `axis`.
void InsertSingleAxis(Array& array, int axis) {
  array.sides.insert(array.sides.begin() + axis, 1);
  if (!array.chunk.empty()) array.chunk.insert(array.chunk.begin() + axis, 1);
  array.axis_order.clear();
  array.locate = nullptr;
  array.read = [read = std::move(array.read), axis](Box box, std::span<std::byte> values) {
    box.start.erase(box.start.begin() + axis);
    box.count.erase(box.count.begin() + axis);
    return read(box, values);
  };
}

}  // namespace

absl::StatusOr<AxisRoles> AssignAxes(const Array& array, const ImageRequest& request) {
  if (array.sides.size() > kMostArrayAxes)
    return Invalid("the array has more than ", kMostArrayAxes, " axes");
  std::vector<int> axis_order = array.axis_order;
  if (axis_order.empty()) {
    axis_order.resize(array.sides.size());
    std::iota(axis_order.begin(), axis_order.end(), 0);
  }
  Sides sides;
  for (const int axis : axis_order) sides.push_back(array.sides[axis]);
  if (sides.size() < 2) {
    return Invalid("the array's shape is ", Tuple(sides), ": an image has two axes or more");
  }

  const ImageName& name = request.name;
  std::string letters = name.axes;
  if (letters.empty()) {
    RETICLE_ASSIGN_OR_RETURN(letters, UsualAxes(array, sides, name.channel.has_value()));
    if (!name.channel) RETICLE_RETURN_IF_ERROR(CheckIsNotColour(array, sides));
  } else if (name.channel && !absl::StrContains(letters, 'c')) {
    return Invalid("channel= needs a c in axes=, as in :axes=yxc");
  }
  RETICLE_ASSIGN_OR_RETURN(letters, SpellOut(letters, sides));

  AxisRoles roles;
  for (size_t i = 0; i < letters.size(); ++i) {
    if (letters[i] == 'f') roles.frames.push_back(axis_order[i]);
    if (letters[i] == 'y') roles.row = axis_order[i];
    if (letters[i] == 'x') roles.column = axis_order[i];
    if (letters[i] == 'c') roles.channel = axis_order[i];
  }
  if (roles.channel) {
    RETICLE_RETURN_IF_ERROR(ChooseChannel(name.channel, array.sides[*roles.channel], roles));
  }
  // MATLAB's frames are numbered in stored order, which its users see as the first axis fastest.
  if (array.convention == Array::kMatlab) std::ranges::sort(roles.frames);
  return roles;
}

absl::StatusOr<AxisRoles> AssignSignalAxes(Array& array, const ImageRequest& request) {
  if (array.sides.empty()) return Invalid("the array has no axes: save the number in a list");
  if (array.sides.size() == 1) InsertSingleAxis(array, 0);
  const std::string letters = request.name.axes.empty() ? "fyx" : request.name.axes;
  RETICLE_ASSIGN_OR_RETURN(AxisRoles roles, AssignAxes(array, {.name = {.axes = letters}}));
  roles.frames.push_back(roles.row);
  const auto place = [&](int axis) {  // Where the format's users see an axis, from the slowest.
    if (array.axis_order.empty() || array.convention == Array::kMatlab) return int64_t{axis};
    return int64_t{std::ranges::find(array.axis_order, axis) - array.axis_order.begin()};
  };
  std::ranges::sort(roles.frames, {}, place);
  InsertSingleAxis(array, roles.column);
  for (int& axis : roles.frames) axis += axis > roles.column ? 1 : 0;
  roles.row = roles.column++;
  return roles;
}

}  // namespace reticle::formats
