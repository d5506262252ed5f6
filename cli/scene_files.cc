#include "cli/scene_files.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::StatusOr<SceneFiles> SceneFiles::Open(std::vector<std::string> paths) {
  SceneFiles files;
  for (const std::string& path : paths) {
    RETICLE_ASSIGN_OR_RETURN(files.stack_, formats::OpenImageStack(path));
    const formats::StackInfo& info = files.stack_->info();
    if (files.ends_.empty()) files.shape_ = info.shape;
    if (info.shape != files.shape_) {
      return absl::InvalidArgumentError(absl::StrCat(path, " is ", ToString(info.shape), ", but ",
                                                     paths[0], " is ", ToString(files.shape_)));
    }
    // Each type holds every value of those before it.
    files.type_ = std::max(files.type_, info.scene_type);
    files.ends_.push_back((files.ends_.empty() ? 0 : files.ends_.back()) + info.frames);
  }
  files.stack_index_ = paths.size() - 1;
  files.paths_ = std::move(paths);
  return files;
}

absl::StatusOr<Scene> SceneFiles::Read(int64_t frame) {
  if (frame == frame_) return Scene(type_, pixels_).ChangedOnlyIn({});
  pixels_.resize(shape_.pixels() * PixelBytes(type_));
  RETICLE_RETURN_IF_ERROR(ReadInto(frame, pixels_));
  frame_ = frame;
  return Scene(type_, pixels_);
}

absl::Status SceneFiles::ReadBlock(int64_t first, std::span<std::byte> pixels) {
  const size_t each = shape_.pixels() * PixelBytes(type_);
  for (int64_t frame = first; !pixels.empty(); ++frame, pixels = pixels.subspan(each)) {
    RETICLE_RETURN_IF_ERROR(ReadInto(frame, pixels.first(each)));
  }
  return absl::OkStatus();
}

absl::Status SceneFiles::ReadInto(int64_t frame, std::span<std::byte> pixels) {
  const size_t index = std::ranges::upper_bound(ends_, frame) - ends_.begin();
  const int64_t first = index == 0 ? 0 : ends_[index - 1];
  if (index != stack_index_) {
    RETICLE_ASSIGN_OR_RETURN(stack_, formats::OpenImageStack(paths_[index]));
    stack_index_ = index;
  }
  const formats::StackInfo& info = stack_->info();
  if (info.shape != shape_ || info.scene_type > type_ || info.frames < ends_[index] - first) {
    return absl::InvalidArgumentError(absl::StrCat(paths_[index], " has changed during the run"));
  }
  if (info.scene_type == type_) return stack_->ReadScene(frame - first, pixels);
  narrow_.resize(shape_.pixels() * PixelBytes(info.scene_type));
  RETICLE_RETURN_IF_ERROR(stack_->ReadScene(frame - first, narrow_));
  WithPixelType(info.scene_type, [&]<typename From>(From /*pixel*/) {
    WithPixelType(type_, [&]<typename To>(To /*pixel*/) {
      std::copy_n(reinterpret_cast<const From*>(narrow_.data()), shape_.pixels(),
                  reinterpret_cast<To*>(pixels.data()));
    });
  });
  return absl::OkStatus();
}

}  // namespace reticle::cli
