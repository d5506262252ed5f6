#include "cli/mask_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/limit_checks.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::StatusOr<MaskFile> MaskFile::Open(const std::string& path) {
  RETICLE_ASSIGN_OR_RETURN(auto stack, formats::OpenImageStack(path));
  return MaskFile(path, std::move(stack));
}

SetShape MaskFile::shape() const {
  const formats::StackInfo& info = stack_->info();
  return {info.shape, static_cast<int32_t>(std::min<int64_t>(info.frames, INT32_MAX))};
}

absl::StatusOr<ReticleSet> MaskFile::ToSet(const Limits& limits) const {
  const auto [reticle, count] = shape();
  absl::Status status = CheckSetShape(reticle, count, limits);
  if (status.ok()) {
    const auto read_bytes = [stack = stack_](int32_t index, std::span<uint8_t> pixels) {
      return stack->ReadScene(index, std::as_writable_bytes(pixels));
    };
    const auto read_floats = [stack = stack_](int32_t index, std::span<float> pixels) {
      return stack->ReadMask(index, pixels);
    };
    const formats::StackInfo& info = stack_->info();
    absl::StatusOr<ReticleSet> set =
        info.scene_type == PixelType::kUint8 && count > 1
            ? ReticleSet::FromByteLoader(reticle, count, read_bytes, info.full_scale)
            : ReticleSet::FromLoader(reticle, count, read_floats);
    // The reader's own errors name the file already.
    if (set.ok() || absl::StartsWith(set.status().message(), path_)) return set;
    status = set.status();
  }
  return absl::Status(status.code(), absl::StrCat(path_, ": ", status.message()));
}

}  // namespace reticle::cli
