// The fixture's rendering of templates, and its scans at exact angles.
#include "tests/contract/templates.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"

namespace reticle::test {

RETICLE_INSTANTIATE(Templates, EveryBackend());

HostTemplate FlatTemplate(Shape shape, float value) {
  return {shape, std::vector<float>(shape.pixels(), value)};
}

HostTemplate RandomTemplate(Random& random, Shape shape) {
  return {shape, random.Pixels<float>(shape.pixels())};
}

Resampling ResamplingOf(const HostTemplate& image, const float* pixels, Shape reticle,
                        Interpolation interpolation) {
  const auto [least, greatest] = std::ranges::minmax(image.pixels);
  return {pixels, image.shape, least, greatest, reticle, interpolation};
}

std::string Describe(const Resampling& resampling) {
  constexpr const char* kNames[] = {"nearest", "bilinear", "bicubic", "area"};
  return absl::StrCat(ToString(resampling.source), " to ", ToString(resampling.reticle), ", ",
                      kNames[static_cast<int>(resampling.interpolation)]);
}

std::vector<uint32_t> Bits(const HostSet& set) {
  std::vector<uint32_t> bits;
  for (const float pixel : set.pixels)
    bits.push_back(pixel == 0 ? 0 : std::bit_cast<uint32_t>(pixel));
  return bits;
}

Resampling Templates::Prepare(const HostTemplate& image, Shape reticle,
                              Interpolation interpolation) {
  const DeviceSet uploaded = Upload(HostSet{{image.shape, 1}, image.pixels});
  return ResamplingOf(image, static_cast<const float*>(uploaded.pixels), reticle, interpolation);
}

float* Templates::NewSet(SetShape shape) {
  const HostSet poison = FlatSet(shape, std::numeric_limits<float>::quiet_NaN());
  return Copy(poison.pixels);
}

HostSet Templates::Download(const float* pixels, SetShape shape) {
  HostSet set = FlatSet(shape, 0);
  Must(backend_->Read(reinterpret_cast<const std::byte*>(pixels),
                      std::as_writable_bytes(std::span(set.pixels))));
  return set;
}

DeviceSet Templates::RenderOnDevice(const Resampling& resampling, int32_t count) {
  const SetShape shape{resampling.reticle, count};
  float* pixels = NewSet(shape);
  Must(backend_->Render(resampling, count, 0, int64_t{count} * shape.reticle.height, pixels));
  return {pixels, shape};
}

HostSet Templates::Render(const Resampling& resampling, int32_t count) {
  const DeviceSet set = RenderOnDevice(resampling, count);
  return Download(static_cast<const float*>(set.pixels), set.shape);
}

std::vector<double> Templates::RunAngles(DeviceScene scene, const Resampling& resampling,
                                         std::span<const double> degrees,
                                         std::span<const Placement> placements) {
  std::vector<double> radiances(placements.size(), kUnwritten);
  const Scan scan{scene,  {nullptr, {resampling.reticle, 0}}, placements, radiances, &resampling,
                  degrees};
  Must(lane_->Run({.scans = {&scan, 1}}));
  return radiances;
}

HostSet Templates::Probe(const Resampling& resampling, double degrees) {
  std::vector<Placement> placements;
  for (int32_t row = 0; row < resampling.reticle.height; ++row) {
    for (int32_t column = 0; column < resampling.reticle.width; ++column) {
      placements.push_back({0, -row, -column});
    }
  }
  const std::vector<double> seen =
      RunAngles(Upload(FlatScene({1, 1}, PixelType::kUint8, 1)), resampling,
                std::vector(placements.size(), degrees), placements);
  return {{resampling.reticle, 1}, std::vector<float>(seen.begin(), seen.end())};
}

}  // namespace reticle::test
