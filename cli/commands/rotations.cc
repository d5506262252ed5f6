// Implements `reticle rotate`, which writes a template's rotations to a file.
#include <vector>

#include "cli/commands/commands.h"
#include "cli/commands/mask_file.h"
#include "cli/progress_bar.h"
#include "client/session/host_reticles.h"
#include "formats/output/stack_writer.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::cli {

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
  ProgressBar progress;
  std::vector<double> widened;
  RETICLE_RETURN_IF_ERROR(
      client::MakeReticles(source, recipe, [&](int32_t index, std::span<const float> pixels) {
        progress.Show(index + 1, recipe.count);
        widened.assign(pixels.begin(), pixels.end());
        return writer->Add(widened);
      }));
  return writer->Commit();
}

}  // namespace reticle::cli
