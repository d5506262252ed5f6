// Implements `reticle rotate`, which writes a template's rotations to a file.
#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/mask_file.h"
#include "cli/progress_bar.h"
#include "core/numerics/resampling.h"
#include "formats/output/stack_writer.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

void Render(const Resampling& resampling, double degrees, std::span<double> reticle) {
  const Resampler resampler(resampling, degrees);
  const int32_t width = resampling.reticle.width;
  WithMethod(MethodOf(resampling), [&](auto method) {
    for (int64_t i = 0; i < std::ssize(reticle); ++i) {
      float pixel[1];
      resampler.Pixels<decltype(method)::value>(i / width, i % width, pixel);
      reticle[i] = pixel[0];
    }
  });
}

}  // namespace

absl::Status WriteRotations(const std::string& template_file, Recipe recipe,
                            const std::string& output) {
  RETICLE_ASSIGN_OR_RETURN(const MaskFile file, MaskFile::OpenTemplate(template_file));
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(output, file.images().info().files()));
  if (recipe.shape == Shape{}) recipe.shape = file.shape().reticle;
  RETICLE_RETURN_IF_ERROR(file.CheckAsTemplate(recipe, Limits{}));
  RETICLE_ASSIGN_OR_RETURN(
      const auto writer,
      formats::OpenStackFile(output, {formats::ImageKind::kReticles, recipe.shape, recipe.count}));

  RETICLE_ASSIGN_OR_RETURN(const ReticleSet source, file.ToSet());
  std::vector<float> pixels(source.shape().pixels());
  RETICLE_RETURN_IF_ERROR(source.Load(0, pixels));
  const auto [least, greatest] = std::ranges::minmax(pixels);
  const Resampling resampling{pixels.data(), source.shape(), least,
                              greatest,      recipe.shape,   recipe.interpolation};

  ProgressBar progress;
  std::vector<double> reticle(recipe.shape.pixels());
  for (int32_t index = 0; index < recipe.count; ++index) {
    Render(resampling, AngleOf(index, recipe.count), reticle);
    RETICLE_RETURN_IF_ERROR(writer->Add(reticle));
    progress.Show(index + 1, recipe.count);
  }
  return writer->Commit();
}

}  // namespace reticle::cli
