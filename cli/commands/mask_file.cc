#include "cli/commands/mask_file.h"

#include <algorithm>
#include <atomic>

#include "cli/commands/messages.h"
#include "client/session/set_source.h"
#include "core/model/limit_checks.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::StatusOr<MaskFile> MaskFile::Open(std::span<const std::string> names,
                                        const formats::OpenOptions& options) {
  MaskFile file;
  file.name_ = NameOfAll(names);
  RETICLE_ASSIGN_OR_RETURN(file.stack_, formats::OpenImageStack(names, options));
  return file;
}

absl::StatusOr<MaskFile> MaskFile::OpenSet(std::span<const std::string> names,
                                           formats::FileOrder order, std::optional<Shape> scene) {
  formats::OpenOptions options = OpenOptionsFor(formats::ImageRole::kMask, order);
  options.scene = scene;
  RETICLE_ASSIGN_OR_RETURN(MaskFile file, Open(names, options));
  if (file.stack_->info().is_sparse) RETICLE_RETURN_IF_ERROR(file.ReadSparseSet());
  return file;
}

absl::StatusOr<MaskFile> MaskFile::OpenTemplate(const std::string& name) {
  return Open({&name, 1}, OpenOptionsFor(formats::ImageRole::kMask));
}

absl::Status MaskFile::ReadSparseSet() {
  const SetShape set = shape();
  RETICLE_RETURN_IF_ERROR(formats::Within(name_, CheckSparseSet(set, 0, WidestLimits())));
  std::vector<SparsePixel> pixels;
  const auto take = [&, width = set.reticle.width](int64_t mask, int64_t pixel, double value) {
    pixels.push_back({static_cast<int32_t>(mask), static_cast<int32_t>(pixel / width),
                      static_cast<int32_t>(pixel % width), value});
  };
  RETICLE_RETURN_IF_ERROR(stack_->ReadNonzero(/*as_masks=*/true, take));
  RETICLE_ASSIGN_OR_RETURN(
      sparse_, formats::Within(name_, ReticleSet::FromSparse(set.reticle, set.count, pixels)));
  return absl::OkStatus();
}

SetShape MaskFile::shape() const {
  const formats::StackInfo& info = stack_->info();
  return {info.shape, static_cast<int32_t>(std::min<int64_t>(info.frames, INT32_MAX))};
}

SetOutline MaskFile::outline() const {
  return sparse_ ? sparse_->source().outline() : SetOutline(shape());
}

absl::Status MaskFile::CheckAsSet(const Limits& limits) const {
  return formats::Within(name_, sparse_ ? CheckSparseSet(shape(), 0, limits)
                                        : CheckSetShape(shape().reticle, shape().count, limits));
}

absl::Status MaskFile::CheckAsTemplate(const Recipe& recipe, const Limits& limits) const {
  RETICLE_RETURN_IF_ERROR(formats::Within(name_, CheckSetShape(shape().reticle, 1, limits)));
  return CheckRecipe(shape(), recipe, limits);
}

absl::StatusOr<ReticleSet> MaskFile::ToSet(
    const SetCheck& check, const std::function<void(int32_t index)>& on_read) const {
  if (sparse_) return *sparse_;
  RETICLE_RETURN_IF_ERROR(formats::InferFullScale(*stack_, name_));
  const auto unreadable = std::make_shared<std::atomic<bool>>(false);
  const auto read = [stack = stack_, on_read, unreadable]<typename T>(int32_t index,
                                                                      std::span<T> pixels) {
    if (on_read) on_read(index);
    absl::Status status;
    if constexpr (std::is_same_v<T, float>) {
      status = stack->ReadMask(index, pixels);
    } else {
      status = stack->ReadScene(index, std::as_writable_bytes(pixels));
    }
    *unreadable = !status.ok();
    return status;
  };
  const auto [reticle, count] = shape();
  const formats::StackInfo& info = stack_->info();
  absl::StatusOr<ReticleSet> set =
      info.scene_type == PixelType::kUint8 && info.full_scale > 0 && count > 1
          ? ReticleSet::FromByteLoader(reticle, count, read, info.full_scale, check)
          : ReticleSet::FromLoader(reticle, count, read, check);
  // The reader's own errors name the file already.
  if (!set.ok()) return *unreadable ? set.status() : formats::Within(name_, set.status());
  return set;
}

}  // namespace reticle::cli
