#include "cli/commands/layer_images.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "cli/commands/messages.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

absl::StatusOr<std::unique_ptr<formats::ImageStack>> OpenNamedFile(
    const std::string& path, const formats::OpenOptions& options) {
  auto stack = formats::OpenImageStack(path, options);
  if (!absl::IsNotFound(stack.status()) || std::ranges::all_of(path, absl::ascii_isascii))
    return stack;
  return absl::NotFoundError(absl::StrCat(
      stack.status().message(), "; if the name looks garbled, save the table as \"CSV UTF-8\""));
}

// Reads an image as a scene is read, with no scaling, and rounds it to the float32 of a set.
absl::Status ReadRawValues(formats::ImageStack& stack, int64_t index, std::span<float> pixels) {
  return WithPixelType(stack.info().scene_type, [&]<typename T>(T /*pixel*/) {
    std::vector<T> raw(pixels.size());
    RETICLE_RETURN_IF_ERROR(stack.ReadScene(index, std::as_writable_bytes(std::span(raw))));
    std::ranges::transform(raw, pixels.begin(), [](T value) { return static_cast<float>(value); });
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<LayerImages> LayerImages::Open(std::string path, const formats::LayerTable& table) {
  LayerImages all;
  all.path_ = std::move(path);
  all.files_ = table.files;
  all.warnings_ = std::make_shared<formats::Warnings>(ShowWarning);
  std::map<std::tuple<size_t, LayerMode, int64_t>, std::vector<size_t>> rows_of_image;
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const formats::LayerRow& row = table.rows[i];
    rows_of_image[{row.file, row.mode, row.index}].push_back(i);
  }
  all.image_of_row_.resize(table.rows.size());
  int64_t room = kMostKeptBytes / int64_t{sizeof(float)};
  for (const auto& [key, rows] : rows_of_image) {
    for (const size_t row : rows) all.image_of_row_[row] = all.images_.size();
    const formats::LayerRow& first = table.rows[rows.front()];
    Image image = {first.line, first.file, first.index, first.mode};
    RETICLE_RETURN_IF_ERROR(AtLine(all.path_, image.line, all.Find(image)));
    image.shape = all.stack_->info().shape;
    if (all.images_.empty() || all.images_.back().file != image.file) {
      std::ranges::copy(all.stack_->info().files(), std::back_inserter(all.files_read_));
    }
    if (image.shape.pixels() <= room) {
      room -= image.shape.pixels();
      image.pixels.resize(image.shape.pixels());
      RETICLE_RETURN_IF_ERROR(AtLine(all.path_, image.line, all.Read(image, image.pixels)));
    }
    all.images_.push_back(std::move(image));
  }
  return all;
}

absl::Status LayerImages::Load(size_t image, std::span<float> pixels) {
  const Image& wanted = images_[image];
  if (wanted.pixels.empty()) return AtLine(path_, wanted.line, Read(wanted, pixels));
  std::ranges::copy(wanted.pixels, pixels.begin());
  return absl::OkStatus();
}

absl::Status LayerImages::Find(const Image& image) {
  if (stack_ == nullptr || open_ != std::pair(image.file, image.mode)) {
    const bool is_mask = image.mode == LayerMode::kOcclude;
    const auto role = is_mask ? formats::ImageRole::kMask : formats::ImageRole::kScene;
    RETICLE_ASSIGN_OR_RETURN(stack_, OpenNamedFile(files_[image.file], {role, warnings_}));
    open_ = {image.file, image.mode};
    full_scale_inferred_ = !is_mask;
  }
  const int64_t count = stack_->info().frames;
  if (image.index < count) return absl::OkStatus();
  return formats::Invalid("there is no index ", image.index, ": ", files_[image.file], " has ",
                          Counted(count, "image"), ", and they count from 0");
}

absl::Status LayerImages::Read(const Image& image, std::span<float> pixels) {
  RETICLE_RETURN_IF_ERROR(Find(image));
  const std::string& file = files_[image.file];
  if (stack_->info().shape != image.shape) {
    return formats::Invalid(file, " has changed during the run");
  }
  if (!std::exchange(full_scale_inferred_, true)) {
    RETICLE_RETURN_IF_ERROR(formats::InferFullScale(*stack_, file));
  }
  RETICLE_RETURN_IF_ERROR(image.mode == LayerMode::kOcclude
                              ? stack_->ReadMask(image.index, pixels)
                              : ReadRawValues(*stack_, image.index, pixels));
  const auto bad = std::ranges::find_if(pixels, [](float pixel) { return !std::isfinite(pixel); });
  if (bad == pixels.end()) return absl::OkStatus();
  const int64_t at = bad - pixels.begin();
  return formats::Invalid(
      file, ": ", stack_->info().frames > 1 ? absl::StrCat("image ", image.index, ", ") : "",
      "row ", at / image.shape.width, ", column ", at % image.shape.width, " is ",
      std::isnan(*bad) ? "NaN" : "infinite, or too large for float32",
      "; a layer's image must be finite");
}

}  // namespace reticle::cli
