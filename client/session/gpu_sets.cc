// Sets whose masks are on a GPU.

#include <algorithm>

#include "client/session/gpu_input.h"
#include "client/session/set_source.h"
#include "core/model/limit_checks.h"
#include "core/model/strides.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

absl::StatusOr<client::GpuInput> CheckMasks(const GpuImages& masks) {
  RETICLE_ASSIGN_OR_RETURN(const int64_t count, CountFrames(masks.strides));
  RETICLE_RETURN_IF_ERROR(CheckSetShape(
      masks.shape, static_cast<int32_t>(std::min<int64_t>(count, INT32_MAX)), WidestLimits()));
  return client::GpuInput::Of(masks);
}

}  // namespace

absl::StatusOr<ReticleSet> ReticleSet::FromGpu(const GpuImages& masks, double full_scale) {
  RETICLE_RETURN_IF_ERROR(client::CheckFullScale(full_scale));
  RETICLE_ASSIGN_OR_RETURN(const client::GpuInput input, CheckMasks(masks));
  const int64_t pixels = masks.shape.pixels();
  if (masks.type == PixelType::kUint8) {
    std::vector<uint8_t> bytes(input.frames() * pixels);
    RETICLE_RETURN_IF_ERROR(input.Read(0, std::as_writable_bytes(std::span(bytes))));
    return FromBytes(masks.shape, bytes, full_scale);
  }
  std::vector<float> floats(input.frames() * pixels);
  const int64_t step = CeilDiv(client::kChunkBytes, pixels);
  std::vector<std::byte> block;
  for (int64_t first = 0; first < input.frames(); first += step) {
    const int64_t count = std::min(step, input.frames() - first) * pixels;
    block.resize(count * PixelBytes(masks.type));
    RETICLE_RETURN_IF_ERROR(input.Read(first, block));
    client::ScaleMasks(masks.type, block.data(), full_scale,
                       std::span(floats).subspan(first * pixels, count));
  }
  return FromPixels(masks.shape, std::move(floats));
}

namespace client {

absl::StatusOr<std::optional<SetSource>> LendFromGpu(GpuImages images, bool are_bool) {
  const auto masks = std::make_shared<const GpuImages>(std::move(images));
  const PixelType type = masks->type;
  const int64_t each = masks->shape.pixels() * PixelBytes(type);
  RETICLE_ASSIGN_OR_RETURN(const GpuInput input, CheckMasks(*masks));
  if ((type != PixelType::kFloat32 && PixelBytes(type) != 1) || !HasPackedRows(*masks) ||
      !ArePacked(masks->strides.frames, each)) {
    return std::nullopt;
  }
  MaskSurvey survey{.int8_bound = 1};
  if (!are_bool) {
    RETICLE_ASSIGN_OR_RETURN(survey, masks->memory->Survey(input.gpu(), input.extent(), type));
  }
  if (!survey.are_finite) return std::nullopt;

  const auto read = [masks, input, each](int32_t first, int32_t most,
                                         std::vector<std::byte>& scratch) -> absl::StatusOr<Bytes> {
    scratch.resize(most * each);
    RETICLE_RETURN_IF_ERROR(input.Read(first, scratch));
    return scratch;
  };
  const SetShape shape{masks->shape, static_cast<int32_t>(input.frames())};
  const auto value_of = [&](uint8_t byte) -> float {
    if (are_bool) return byte != 0 ? 1 : 0;
    return type == PixelType::kInt8 ? static_cast<float>(static_cast<int8_t>(byte))
                                    : static_cast<float>(byte);
  };
  SetSource source = type == PixelType::kFloat32
                         ? SetSource{shape, read}
                         : SourceOfBytes(shape, read, std::nullopt, value_of);
  source.is_private = true;
  source.lent = {input.extent().data(), input.gpu(), survey.int8_bound};
  return source;
}

}  // namespace client
}  // namespace reticle
