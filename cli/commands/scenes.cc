#include "cli/commands/scenes.h"

#include "cli/commands/messages.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::StatusOr<Scenes> Scenes::Open(const SceneOptions& options) {
  Scenes scenes;
  scenes.session_ = {.scene = options.size, .missing = options.missing};
  if (!options.files.empty()) {
    RETICLE_ASSIGN_OR_RETURN(
        scenes.images_,
        formats::OpenImageStack(options.files,
                                OpenOptionsFor(formats::ImageRole::kScene, options.order)));
    const formats::StackInfo& info = scenes.images_->info();
    scenes.inputs_ = info.files();
    scenes.snapshots_ = info.snapshots;
    scenes.frames_ = info.frames;
    scenes.session_.scene = info.shape;
    scenes.session_.type = info.scene_type;
  }
  if (options.layers.empty()) return scenes;

  RETICLE_ASSIGN_OR_RETURN(scenes.layers_, LayerFile::Open(options.layers));
  const std::vector<std::string>& images = scenes.layers_->image_files();
  scenes.inputs_.insert(scenes.inputs_.end(), images.begin(), images.end());
  for (const std::string& image : images) scenes.snapshots_.emplace_back(image);
  scenes.inputs_.push_back(options.layers);
  if (const formats::LayerRow* last = scenes.layers_->last_frame_row(); last != nullptr) {
    if (!scenes.has_stack()) scenes.frames_ = *last->frame + 1;
    RETICLE_RETURN_IF_ERROR(AtLine(options.layers, last->line, scenes.CheckHasFrame(*last->frame)));
  }
  return scenes;
}

const formats::LayerRow* Scenes::deciding_row() const {
  return layers_ && !has_stack() ? layers_->last_frame_row() : nullptr;
}

absl::Status Scenes::CheckHasFrame(int64_t frame) const {
  if (frame < frames_) return absl::OkStatus();
  if (has_stack()) {
    return formats::Invalid("there is no frame ", frame, "; the scenes are 0 to ", frames_ - 1);
  }
  if (deciding_row() == nullptr) return absl::OkStatus();
  return formats::Invalid("there is no frame ", frame, "; the last that ", layers_->path(),
                          " names is ", frames_ - 1, ". To have more, give it a row in frame ",
                          frame, ", with a gain of 0 if nothing is to be drawn");
}

absl::Status Scenes::ExplainLength(const absl::Status& status) const {
  const formats::LayerRow* row = deciding_row();
  if (row == nullptr || !(absl::IsDataLoss(status) || absl::IsOutOfRange(status))) return status;
  return {status.code(), absl::StrCat(status.message(), " (", layers_->path(), ", line ", row->line,
                                      " names frame ", *row->frame, ")")};
}

absl::Status Scenes::CheckLayers(const Limits& limits, int32_t other_sets) const {
  return layers_ ? layers_->Check(limits, other_sets) : absl::OkStatus();
}

absl::Status Scenes::AttachLayers(Connection& connection) {
  return layers_ ? layers_->Attach(connection) : absl::OkStatus();
}

absl::StatusOr<Scene> Scenes::ReadImage(int64_t frame) {
  const PixelType own = images_->info().own_type;
  if (frame == frame_in_pixels_) return Scene(own, pixels_).ChangedOnlyIn({});
  pixels_.resize(shape().pixels() * PixelBytes(own));
  RETICLE_RETURN_IF_ERROR(images_->ReadAs(own, frame, pixels_));
  frame_in_pixels_ = frame;
  return Scene(own, pixels_);
}

absl::StatusOr<Scene> Scenes::Read(int64_t frame) {
  absl::StatusOr<Scene> scene = Scene::Dark();
  if (images_ != nullptr) scene = ReadImage(has_stack() ? frame : 0);
  if (!scene.ok() || !layers_) return scene;
  return scene->With(layers_->In(frame));
}

}  // namespace reticle::cli
