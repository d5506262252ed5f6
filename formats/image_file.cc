#include "formats/image_file.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "formats/decoders/array.h"
#include "formats/errors.h"
#include "formats/identify.h"
#include "util/mutex.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Held for every use of a decoder. Scenes are read on one thread while reticles may be read again
// on another, and HDF5, matio and CFITSIO all keep global state.
Mutex& DecoderMutex() {
  static auto& mutex = *new Mutex;
  return mutex;
}

std::optional<OtherAxes> OtherAxesOf(const Format& format, const ImageName& name,
                                     const StackInfo& info) {
  if (format.other_axes == nullptr || !name.axes.empty() || info.frames == 1) return std::nullopt;
  const std::string axes = format.other_axes;
  const std::vector<int64_t>& leading = info.leading_axes;
  // MATLAB's are listed from its last axis to its third.
  const int64_t inner = leading.size() > 1 ? leading[1]
                        : axes == "yxf"    ? info.shape.height
                                           : info.shape.width;
  const absl::StatusOr<Shape> shape =
      axes == "yxf" ? CheckedShape(leading[0], inner) : CheckedShape(inner, leading[0]);
  return shape.ok() ? std::optional(OtherAxes{axes, *shape}) : std::nullopt;
}

// Adds to a decoder the checks and conversions that all formats share.
class DecodedFile final : public ImageStack {
 public:
  DecodedFile(const ImageName& name, const Format& format, std::unique_ptr<Decoder> decoder)
      : name_(name.typed), invert_(name.invert.value_or(false)), decoder_(std::move(decoder)) {
    const Layout& layout = decoder_->layout();
    info_ = {.frames = layout.frames,
             .leading_axes = layout.leading_axes,
             .shape = layout.shape,
             .format = format.name,
             .stored_type = layout.type_name,
             .scene_type = SceneTypeFor(layout.type),
             .full_scale = name.max.value_or(layout.white.value_or(1)),
             .max_is_given = name.max.has_value(),
             .files = layout.other_files};
    if (info_.leading_axes.empty()) info_.leading_axes = {info_.frames};
    info_.other_axes = OtherAxesOf(format, name, info_);
    info_.files.push_back(name.path);
  }

  ~DecodedFile() override {
    const MutexLock lock(DecoderMutex());
    decoder_.reset();
  }

  const StackInfo& info() const override { return info_; }

  absl::Status ReadScene(int64_t frame, std::span<std::byte> pixels) override {
    const size_t each = info_.shape.pixels() * PixelBytes(info_.scene_type);
    const int64_t count = std::max<size_t>(pixels.size() / each, 1);
    RETICLE_RETURN_IF_ERROR(CheckRequest(frame, count, pixels.size(), each));
    // If it fails, reading them one by one finds the frame to blame.
    if (IsStoredAsScene() && count > 1 && Decode(frame, pixels).ok()) return absl::OkStatus();
    for (int64_t i = 0; i < count; ++i) {
      RETICLE_RETURN_IF_ERROR(ReadOneScene(frame + i, pixels.subspan(i * each, each)));
    }
    return absl::OkStatus();
  }

  absl::Status ReadMask(int64_t frame, std::span<float> pixels) override {
    RETICLE_RETURN_IF_ERROR(
        CheckRequest(frame, 1, pixels.size_bytes(), info_.shape.pixels() * sizeof(float)));
    RETICLE_ASSIGN_OR_RETURN(const StoredFrame stored, ReadStored(frame));
    ConvertToMask(stored, info_.full_scale, pixels);
    return absl::OkStatus();
  }

  std::optional<FileRegion> Locate(int64_t frame) override {
    const MutexLock lock(DecoderMutex());
    return IsStoredAsScene() && !invert_ ? decoder_->Locate(frame) : std::nullopt;
  }

 private:
  bool IsStoredAsScene() const { return decoder_->layout().type == StoredTypeOf(info_.scene_type); }

  absl::Status CheckRequest(int64_t frame, int64_t count, size_t bytes, size_t each) const {
    if (frame < 0 || frame > info_.frames - count) {
      return Invalid(name_, ": there is no frame ",
                     frame < 0 ? frame : std::max(frame, info_.frames), ": the last is ",
                     info_.frames - 1);
    }
    if (bytes != count * each) {
      return Invalid(name_, ": a buffer of ", bytes, " bytes does not fit a frame of ",
                     ToString(info_.shape));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOneScene(int64_t frame, std::span<std::byte> pixels) {
    if (IsStoredAsScene()) return Decode(frame, pixels);
    RETICLE_ASSIGN_OR_RETURN(const StoredFrame stored, ReadStored(frame));
    return InFrame(frame, ConvertToScene(stored, info_.scene_type, pixels));
  }

  absl::Status Decode(int64_t frame, std::span<std::byte> values) {
    const MutexLock lock(DecoderMutex());
    errno = 0;
    const absl::Status status = decoder_->ReadFrames(frame, values);
    const Layout& layout = decoder_->layout();
    if (status.ok() && invert_) Invert(values, layout.type.bytes, *layout.white);
    // The image libraries report a failed malloc just as they do a damaged file.
    if (status.ok() || errno != ENOMEM) return InFrame(frame, status);
    return InFrame(frame,
                   absl::ResourceExhaustedError(absl::StrCat("out of memory: ", status.message())));
  }

  absl::StatusOr<StoredFrame> ReadStored(int64_t frame) {
    stored_.resize(decoder_->layout().frame_bytes());
    RETICLE_RETURN_IF_ERROR(Decode(frame, stored_));
    return StoredFrame{stored_.data(), decoder_->layout().type, info_.shape};
  }

  absl::Status InFrame(int64_t frame, const absl::Status& status) const {
    if (status.ok()) return status;
    return Within(info_.frames == 1 ? name_ : absl::StrCat(name_, ": frame ", frame), status);
  }

  const std::string name_;
  const bool invert_;
  std::unique_ptr<Decoder> decoder_;
  StackInfo info_;
  std::vector<std::byte> stored_;
};

// Applies channel= and axes=, where the format's own decoder has not.
DecoderOr Rearrange(std::unique_ptr<Decoder> decoder, const Format& format, Request request) {
  if (format.applies == Format::kChannel) request.name.channel.reset();
  if (format.applies == Format::kChannelAndAxes ||
      (request.name.axes.empty() && !request.name.channel)) {
    return decoder;
  }
  return DecodeArray(ArrayOfFrames(std::move(decoder)), request);
}

absl::StatusOr<std::unique_ptr<ImageStack>> OpenUnnamed(const ImageName& name,
                                                        const OpenOptions& options) {
  if (name.max && options.role == ImageRole::kScene) {
    return Invalid("max= is for reticles and what occludes: a scene keeps its raw values");
  }
  const Request request = {
      .name = name,
      .is_mask = options.role == ImageRole::kMask,
      .warn = [warnings = options.warnings, file = name.typed](
                  Ambiguity kind, const std::string& text) { warnings->Add(kind, file, text); }};
  const MutexLock lock(DecoderMutex());
  RETICLE_ASSIGN_OR_RETURN(IdentifiedFile found, Identify(name));
  RETICLE_ASSIGN_OR_RETURN(auto decoder, OpenDecoder(std::move(found.file), found.format, request));
  RETICLE_ASSIGN_OR_RETURN(decoder, Rearrange(std::move(decoder), found.format, request));
  if (name.invert.value_or(false) && !decoder->layout().white) {
    return Invalid("invert= is for unsigned integers in PNG, TIFF, BMP, JPEG or PGM");
  }
  return std::make_unique<DecodedFile>(name, found.format, std::move(decoder));
}

absl::StatusOr<FileContents> ListUnnamed(const ImageName& name) {
  const MutexLock lock(DecoderMutex());
  RETICLE_ASSIGN_OR_RETURN(IdentifiedFile found, Identify(name));
  FileContents contents = {.format = found.format.name};
  if (found.format.open_container == nullptr) return contents;
  RETICLE_ASSIGN_OR_RETURN(const auto container,
                           found.format.open_container(std::move(found.file)));
  RETICLE_ASSIGN_OR_RETURN(contents.parts, container->List());
  contents.needs_name = !contents.parts.empty() && !DefaultPart(*container, contents.parts).ok();
  return contents;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageFile(const ImageName& name,
                                                          const OpenOptions& options) {
  return Within(name.typed, OpenUnnamed(name, options));
}

absl::StatusOr<FileContents> ListContents(const ImageName& name) {
  return Within(name.typed, ListUnnamed(name));
}

}  // namespace reticle::formats
