// Implements `reticle compose`, which writes scenes with their layers drawn.
#include <chrono>

#include "absl/strings/str_cat.h"
#include "cli/commands/commands.h"
#include "cli/commands/messages.h"
#include "cli/progress_bar.h"
#include "formats/output/stack_writer.h"
#include "formats/output_file.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::Status Compose(const ComposeOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  RETICLE_ASSIGN_OR_RETURN(Scenes scenes, Scenes::Open(options.scenes));
  RETICLE_RETURN_IF_ERROR(formats::CheckIsNoInput(options.output, scenes.inputs()));
  const auto opened = formats::OpenStackFile(
      options.output, {formats::ImageKind::kScenes, scenes.shape(), scenes.frames(),
                       scenes.type() == PixelType::kFloat64});
  RETICLE_RETURN_IF_ERROR(scenes.ExplainLength(opened.status()));
  formats::StackWriter& writer = **opened;

  SessionOptions session_options = scenes.session_options();
  session_options.label = options.label;
  Connection connection(options.service, std::move(session_options));
  RETICLE_RETURN_IF_ERROR(connection.Open());
  RETICLE_RETURN_IF_ERROR(scenes.CheckLayers(connection.limits(), /*other_sets=*/0));
  RETICLE_RETURN_IF_ERROR(scenes.AttachLayers(connection));

  Session& session = connection.session();
  {
    ProgressBar progress;
    for (int64_t frame = 0; frame < scenes.frames(); ++frame) {
      RETICLE_ASSIGN_OR_RETURN(const Scene scene, scenes.Read(frame));
      const absl::StatusOr<std::vector<double>> pixels = session.Compose(scene);
      RETICLE_RETURN_IF_ERROR(InFrame(frame, pixels.status()));
      RETICLE_RETURN_IF_ERROR(writer.Add(*pixels));
      progress.Show(frame + 1, scenes.frames());
    }
  }
  RETICLE_RETURN_IF_ERROR(scenes.CheckUnchanged());
  RETICLE_RETURN_IF_ERROR(writer.Commit());

  ShowGreyScale(writer.grey_scale());
  ShowDone(absl::StrCat(Counted(scenes.frames(), "frame"), " of ", ToString(scenes.shape())),
           started, session);
  return absl::OkStatus();
}

}  // namespace reticle::cli
