#include "formats/images/image_file.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "formats/images/identify.h"
#include "util/mutex.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// This mutex is held for every use of a decoder. Scenes are read on one thread while reticles may
// be read again on another, and HDF5, matio and CFITSIO all keep global state.
Mutex& DecoderMutex() {
  static auto& mutex = *new Mutex;
  return mutex;
}

std::optional<OtherAxes> OtherAxesOf(const Format& format, const ImageName& name,
                                     const StackInfo& info) {
  if (format.other_axes == nullptr || !name.axes.empty() || name.shape || info.frames == 1)
    return std::nullopt;
  const std::string axes = format.other_axes;
  std::vector<int64_t> leading = info.leading_axes;
  if (info.first_axis_fastest) std::ranges::reverse(leading);
  const int64_t inner = leading.size() > 1 ? leading[1]
                        : axes == "yxf"    ? info.shape.height
                                           : info.shape.width;
  const absl::StatusOr<Shape> shape =
      axes == "yxf" ? CheckedShape(leading[0], inner) : CheckedShape(inner, leading[0]);
  return shape.ok() ? std::optional(OtherAxes{axes, *shape}) : std::nullopt;
}

// `named` is the snapshot of the named file, which was taken before its header was read.
std::vector<FileSnapshot> SnapshotsOf(FileSnapshot named, const Layout& layout,
                                      const Format& format) {
  std::vector<FileSnapshot> snapshots = {std::move(named)};
  for (const std::string& path : layout.other_files) {
    if (path != snapshots.front().path()) snapshots.emplace_back(path);
  }
  for (FileSnapshot& snapshot : snapshots) {
    if (MayGrowWhileRead(format, snapshot.path())) snapshot.AllowGrowth();
  }
  return snapshots;
}

// Adds to a decoder the checks and conversions that all formats share.
class DecodedFile final : public ImageStack {
 public:
  DecodedFile(const ImageName& name, const Format& format, std::unique_ptr<Decoder> decoder,
              FileSnapshot snapshot)
      : name_(name.typed),
        max_(name.max),
        invert_(name.invert.value_or(false)),
        decoder_(std::move(decoder)) {
    const Layout& layout = decoder_->layout();
    info_ = {.frames = layout.frames,
             .leading_axes = layout.leading_axes,
             .first_axis_fastest = layout.first_axis_fastest,
             .shape = layout.shape,
             .format = format.name,
             .stored_type = layout.type_name,
             .scene_type = SceneTypeFor(layout.type),
             .own_type = OwnTypeFor(layout.type),
             .full_scale = name.max.value_or(layout.white.value_or(1)),
             .is_sparse = layout.is_sparse,
             .snapshots = SnapshotsOf(std::move(snapshot), layout, format)};
    if (info_.leading_axes.empty()) info_.leading_axes = {info_.frames};
    info_.other_axes = OtherAxesOf(format, name, info_);
  }

  ~DecodedFile() override {
    const MutexLock lock(DecoderMutex());
    decoder_.reset();
  }

  const StackInfo& info() const override { return info_; }

  absl::Status ReadAs(PixelType type, int64_t frame, std::span<std::byte> pixels) override {
    const size_t each = info_.shape.pixels() * PixelBytes(type);
    const int64_t count = std::max<size_t>(pixels.size() / each, 1);
    RETICLE_RETURN_IF_ERROR(CheckRequest(frame, count, pixels.size(), each));
    // If reading all the frames at once fails, reading them one by one finds the frame to blame.
    if (IsStoredAs(type) && count > 1 && Decode(frame, pixels).ok()) return absl::OkStatus();
    for (int64_t i = 0; i < count; ++i) {
      RETICLE_RETURN_IF_ERROR(ReadOneScene(type, frame + i, pixels.subspan(i * each, each)));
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

  absl::Status ReadNonzero(bool as_masks, TakeNonzero take) override {
    const MutexLock lock(DecoderMutex());
    const double full_scale = as_masks ? info_.full_scale : 1;
    const absl::Status status =
        decoder_->ReadNonzero([&](int64_t frame, int64_t pixel, double value) {
          take(frame, pixel, value / full_scale);
        });
    RETICLE_RETURN_IF_ERROR(CheckUnchanged(info_.snapshots));
    return Within(name_, status);
  }

  std::optional<FileRegion> Locate(int64_t frame) override {
    const MutexLock lock(DecoderMutex());
    return IsStoredAs(info_.own_type) && !invert_ ? decoder_->Locate(frame) : std::nullopt;
  }

  AssumedScale AssumedScaleOf(int64_t /*frame*/) const override {
    return {max_ ? 0 : decoder_->layout().white.value_or(0), invert_};
  }

  void SetFullScaleToOne() override {
    if (AssumedScaleOf(0).white > 0) max_ = info_.full_scale = 1;
  }

 private:
  // A stack may lie in thousands of files, so each read checks only a few of them, in rotation.
  absl::Status CheckSomeUnchanged() {
    constexpr size_t kChecksPerRead = 8;
    for (size_t i = 0; i < std::min(kChecksPerRead, info_.snapshots.size()); ++i) {
      RETICLE_RETURN_IF_ERROR(info_.snapshots[checks_++ % info_.snapshots.size()].CheckUnchanged());
    }
    return absl::OkStatus();
  }

  bool IsStoredAs(PixelType type) const { return decoder_->layout().type == StoredTypeOf(type); }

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

  absl::Status ReadOneScene(PixelType type, int64_t frame, std::span<std::byte> pixels) {
    if (IsStoredAs(type)) return Decode(frame, pixels);
    RETICLE_ASSIGN_OR_RETURN(const StoredFrame stored, ReadStored(frame));
    return InFrame(frame, ConvertToScene(stored, type, pixels));
  }

  absl::Status Decode(int64_t frame, std::span<std::byte> values) {
    const MutexLock lock(DecoderMutex());
    errno = 0;
    absl::Status status = decoder_->ReadFrames(frame, values);
    // The image libraries report a failed malloc just as they do a damaged file.
    const bool had_memory = status.ok() || errno != ENOMEM;
    RETICLE_RETURN_IF_ERROR(status.ok() ? CheckSomeUnchanged() : CheckUnchanged(info_.snapshots));
    const Layout& layout = decoder_->layout();
    if (status.ok() && invert_ &&
        !Invert(values, layout.type.bytes, std::min(info_.full_scale, *layout.white))) {
      status = Invalid("a pixel is above max=, and so has no negative");
    }
    if (had_memory) return InFrame(frame, status);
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
    // A sparse array is read whole, and its errors name the image.
    return Within(
        info_.frames == 1 || info_.is_sparse ? name_ : absl::StrCat(name_, ": frame ", frame),
        status);
  }

  const std::string name_;
  std::optional<double> max_;
  const bool invert_;
  std::unique_ptr<Decoder> decoder_;
  StackInfo info_;
  std::vector<std::byte> stored_;
  size_t checks_ = 0;
};

// Applies channel= and axes=, or cuts a signal into rows, where the format's own decoder has not.
DecoderOr Rearrange(std::unique_ptr<Decoder> decoder, const Format& format, ImageRequest request) {
  if (request.is_signal) {
    const bool is_sparse = decoder->layout().is_sparse;
    const bool has_rows =
        format.applies == Format::kChannelAndAxes || format.open == OpenTextMatrix;
    if (has_rows && !is_sparse) return decoder;
    if (is_sparse) request.name.axes.clear();
    return DecodeArray(ArrayOfFrames(std::move(decoder)), request);
  }
  if (format.applies == Format::kChannel) request.name.channel.reset();
  if (format.applies == Format::kChannelAndAxes ||
      (request.name.axes.empty() && !request.name.channel)) {
    return decoder;
  }
  return DecodeArray(ArrayOfFrames(std::move(decoder)), request);
}

absl::StatusOr<std::unique_ptr<ImageStack>> OpenAndDecode(const ImageName& name,
                                                          const OpenOptions& options) {
  if (name.max && options.role == ImageRole::kScene) {
    return Invalid("max= is for reticles and what occludes: a scene keeps its raw values");
  }
  const ImageRequest request = {
      .name = name,
      .is_mask = options.role == ImageRole::kMask,
      .is_signal = options.role == ImageRole::kSignal,
      .warn = [warnings = options.warnings, file = name.typed](
                  WarningKind kind, const std::string& text) { warnings->Add(kind, file, text); },
      .scene = options.scene};
  const MutexLock lock(DecoderMutex());
  FileSnapshot snapshot(name.path);
  RETICLE_ASSIGN_OR_RETURN(IdentifiedFile found, Identify(name));
  RETICLE_ASSIGN_OR_RETURN(auto decoder, OpenDecoder(std::move(found.file), found.format, request));
  RETICLE_ASSIGN_OR_RETURN(decoder, Rearrange(std::move(decoder), found.format, request));
  const Layout& layout = decoder->layout();
  if (!layout.is_sparse) RETICLE_RETURN_IF_ERROR(CheckKeysOfDense(found.format, name));
  if (name.invert.value_or(false) && (!layout.white || layout.type.kind != StoredType::kUnsigned)) {
    return Invalid("invert= is for unsigned integers in PNG, TIFF, BMP, JPEG or PGM");
  }
  return std::make_unique<DecodedFile>(name, found.format, std::move(decoder), std::move(snapshot));
}

absl::StatusOr<FileContents> OpenAndList(const ImageName& name) {
  const MutexLock lock(DecoderMutex());
  RETICLE_ASSIGN_OR_RETURN(IdentifiedFile found, Identify(name));
  FileContents contents = {.format = found.format.name};
  if (found.format.open_container == nullptr) return contents;
  RETICLE_ASSIGN_OR_RETURN(const auto container,
                           found.format.open_container(std::move(found.file)));
  RETICLE_ASSIGN_OR_RETURN(contents.entries, container->List());
  contents.needs_name =
      !contents.entries.empty() && !DefaultArray(*container, contents.entries).ok();
  return contents;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageFile(const ImageName& name,
                                                          const OpenOptions& options) {
  return Within(name.typed, OpenAndDecode(name, options));
}

absl::StatusOr<FileContents> ListContents(const ImageName& name) {
  return Within(name.typed, OpenAndList(name));
}

}  // namespace reticle::formats
