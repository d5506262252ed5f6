#include "cli/commands/layer_file.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cli/commands/connection.h"
#include "cli/commands/messages.h"
#include "core/model/limit_checks.h"
#include "core/planning/layer_placement.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::cli {
namespace {

// Checks a layer's scale by the rule that the node will apply, and with the node's message.
absl::Status CheckScale(double scale, const Limits& limits) {
  const auto any_set = [](uint32_t /*id*/) {
    return std::optional(DeviceSet{.shape = {{1, 1}, 1}});
  };
  const absl::Status status = CheckLayers({.set_ids = {0}, .scales = {scale}}, any_set, limits);
  return {status.code(), absl::StripPrefix(status.message(), "layer 0: ")};
}

}  // namespace

absl::StatusOr<LayerFile> LayerFile::Open(const std::string& path) {
  LayerFile file;
  file.path_ = path;
  RETICLE_ASSIGN_OR_RETURN(file.table_, formats::ReadLayerTable(path));
  for (const std::string& name : file.table_.ignored_columns) {
    ShowWarning(absl::StrCat(path, ": the column ", Quoted(name),
                             " is unknown, and is ignored; name it note if it holds remarks"));
  }
  RETICLE_ASSIGN_OR_RETURN(LayerImages images, LayerImages::Open(path, file.table_));
  file.images_ = std::make_shared<LayerImages>(std::move(images));
  const std::vector<formats::LayerRow>& rows = file.table_.rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    (rows[i].frame ? file.in_one_frame_ : file.in_every_frame_).push_back(i);
  }
  std::ranges::stable_sort(file.in_one_frame_, {}, [&](size_t row) { return *rows[row].frame; });
  return file;
}

const formats::LayerRow* LayerFile::last_frame_row() const {
  if (in_one_frame_.empty()) return nullptr;
  return &table_.rows[RowsNaming(*table_.rows[in_one_frame_.back()].frame).front()];
}

absl::Status LayerFile::Check(const Limits& limits, int32_t other_sets) const {
  for (const formats::LayerRow& row : table_.rows) {
    RETICLE_RETURN_IF_ERROR(AtLine(path_, row.line, CheckScale(row.scale, limits)));
  }
  RETICLE_RETURN_IF_ERROR(CheckLayerCounts(limits));
  return CheckSets(limits, other_sets);
}

absl::Status LayerFile::Attach(Connection& connection) {
  std::vector<std::pair<SetId, int32_t>> place_of_image(images_->images().size());
  for (const Places& members : GroupIntoSets(connection.limits())) {
    const Shape shape = images_->images()[members.front()].shape;
    const auto count = static_cast<int32_t>(members.size());
    const auto make = [&](const SetCheck& check, const OnRead& on_read) {
      const auto load = [images = images_, members, on_read](int32_t index, std::span<float> out) {
        on_read(index);
        return images->Load(members[index], out);
      };
      absl::StatusOr<ReticleSet> set = ReticleSet::FromLoader(shape, count, load, check);
      // An image's own errors name the table already.
      if (set.ok() || absl::StartsWith(set.status().message(), path_ + ", line ")) return set;
      return formats::Within(absl::StrCat(path_, ": the images of ", ToString(shape)), set);
    };
    RETICLE_ASSIGN_OR_RETURN(const SetId set, connection.Attach(make, count, "images"));
    for (int32_t index = 0; index < count; ++index) place_of_image[members[index]] = {set, index};
  }
  for (size_t i = 0; i < table_.rows.size(); ++i) {
    const formats::LayerRow& row = table_.rows[i];
    const auto [set, index] = place_of_image[images_->ImageOfRow(i)];
    layer_of_row_.push_back(
        {set, index, row.offset.dx, row.offset.dy, row.angle, row.scale, row.gain, row.mode});
  }
  return absl::OkStatus();
}

std::span<const Layer> LayerFile::In(int64_t frame) {
  frame_.clear();
  for (const size_t row : RowsIn(frame)) frame_.push_back(layer_of_row_[row]);
  return frame_;
}

std::span<const size_t> LayerFile::RowsNaming(int64_t frame) const {
  return std::ranges::equal_range(in_one_frame_, frame, {},
                                  [&](size_t row) { return *table_.rows[row].frame; });
}

LayerFile::Places LayerFile::RowsIn(int64_t frame) const {
  const std::span<const size_t> own = RowsNaming(frame);
  Places rows(in_every_frame_.size() + own.size());
  std::ranges::merge(in_every_frame_, own, rows.begin());
  return rows;
}

std::vector<LayerFile::Places> LayerFile::GroupIntoSets(const Limits& limits) const {
  std::vector<Places> sets;
  std::map<std::pair<int32_t, int32_t>, size_t> newest_of_shape;
  for (size_t i = 0; i < images_->images().size(); ++i) {
    const Shape shape = images_->images()[i].shape;
    size_t& set =
        newest_of_shape.try_emplace({shape.height, shape.width}, sets.size()).first->second;
    if (set == sets.size() || std::ssize(sets[set]) == limits.reticles_per_set) {
      set = sets.size();
      sets.emplace_back();
    }
    sets[set].push_back(i);
  }
  return sets;
}

absl::Status LayerFile::CheckLayerCounts(const Limits& limits) const {
  const auto line_too_many = [&](const Places& rows) {
    return table_.rows[rows[limits.layers_per_frame]].line;
  };
  const int64_t shared = std::ssize(in_every_frame_);
  if (const absl::Status status = CheckLayerCount(shared, limits); !status.ok()) {
    return AtLine(path_, line_too_many(in_every_frame_), status);
  }
  for (size_t next = 0; next < in_one_frame_.size();) {
    const int64_t frame = *table_.rows[in_one_frame_[next]].frame;
    const int64_t own = std::ssize(RowsNaming(frame));
    if (const absl::Status status = CheckLayerCount(shared + own, limits); !status.ok()) {
      return AtLine(path_, line_too_many(RowsIn(frame)), InFrame(frame, status));
    }
    next += own;
  }
  return absl::OkStatus();
}

absl::Status LayerFile::CheckSets(const Limits& limits, int32_t other_sets) const {
  const std::vector<Places> sets = GroupIntoSets(limits);
  const int64_t room = std::max(limits.sets_per_session - other_sets, 0);
  for (int64_t i = 0; i < std::ssize(sets); ++i) {
    const LayerImages::Image& image = images_->images()[sets[i].front()];
    absl::Status status = CheckSetShape(image.shape, 1, limits);
    if (status.ok() && i == room) {
      status = absl::OutOfRangeError(absl::StrCat(
          "each shape of image takes a set, and the table needs ", sets.size(),
          " where the session has room for ", room,
          " (reticled --max-sets-per-session): pad some images with zeros to one shape"));
    }
    RETICLE_RETURN_IF_ERROR(
        AtLine(path_, image.line, formats::Within(table_.files[image.file], status)));
  }
  return absl::OkStatus();
}

}  // namespace reticle::cli
