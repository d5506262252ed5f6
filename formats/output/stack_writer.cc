#include "formats/output/stack_writer.h"

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "core/model/limit_checks.h"
#include "formats/errors.h"
#include "formats/npy_header.h"
#include "formats/tiff_handle.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

int ValueBytes(const StackPlan& plan) { return plan.is_float64 ? sizeof(double) : sizeof(float); }

// Returns the size of all the images, with `extra` bytes for each, capped at 4 EiB.
int64_t PlannedBytes(const StackPlan& plan, int64_t extra = 0) {
  const long double each = plan.shape.pixels() * ValueBytes(plan) + extra;
  return static_cast<int64_t>(std::min(each * plan.count, 0x1p62L));
}

class TiffStackFile final : public StackWriter {
 public:
  TiffStackFile(OutputFile output, const StackPlan& plan)
      : StackWriter(std::move(output), plan), tiff_(file_.descriptor().Duplicate(), Mode(plan)) {}

 private:
  // BigTIFF is used only where 32-bit offsets would not do, since fewer programs read it.
  static const char* Mode(const StackPlan& plan) {
    constexpr int64_t kDirectoryBytes = 256;
    return PlannedBytes(plan, kDirectoryBytes) + kDirectoryBytes < (int64_t{1} << 32) ? "w" : "w8";
  }

  absl::Status Write(std::span<const double> image) override {
    TIFF* tiff = tiff_.get();
    if (tiff == nullptr) return file_.Fail(EIO);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, plan_.shape.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, plan_.shape.height);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, plan_.shape.height);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * ValueBytes(plan_));
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const std::span<const std::byte> bytes = AsStored(image);
    errno = 0;
    // The cast is safe, since TIFFWriteRawStrip does not change its source.
    if (TIFFWriteRawStrip(tiff, 0, const_cast<std::byte*>(bytes.data()), std::ssize(bytes)) < 0 ||
        TIFFWriteDirectory(tiff) == 0) {
      return file_.Fail(errno == 0 ? EIO : errno);
    }
    return absl::OkStatus();
  }

  TiffHandle tiff_;
};

class SheetFile final : public StackWriter {
 public:
  SheetFile(OutputFile output, const StackPlan& plan)
      : StackWriter(std::move(output), plan),
        sheet_(plan.kind, plan.shape, static_cast<int32_t>(plan.count)) {}

  std::optional<GreyScale> grey_scale() const override { return sheet_.Scale(); }

 private:
  absl::Status Write(std::span<const double> image) override {
    sheet_.Add(image);
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    RETICLE_ASSIGN_OR_RETURN(const std::string png, Within(file_.name(), sheet_.EncodePng()));
    return file_.Append(png);
  }

  ContactSheet sheet_;
};

absl::Status CheckPlan(const StackPlan& plan, const std::string& suffix) {
  const bool of_reticles = plan.kind == ImageKind::kReticles;
  if (suffix != ".npy" && suffix != ".tif" && suffix != ".tiff" && suffix != ".png") {
    return Invalid(of_reticles ? "reticles" : "scenes", " go to a .npy, .tif or .png file");
  }
  if (of_reticles) {
    return CheckSetShape(plan.shape, std::min<int64_t>(plan.count, INT32_MAX), WidestLimits());
  }
  if (plan.count < 1) return Invalid("a stack of ", plan.count, " scenes is empty");
  if (suffix == ".png" && plan.count > ContactSheet::kMostScenes) {
    return absl::OutOfRangeError(absl::StrCat("a contact sheet has room for ",
                                              ContactSheet::kMostScenes, " frames, not ",
                                              plan.count, ": write .npy or .tif instead"));
  }
  return CheckSceneShape(plan.shape, WidestLimits());
}

}  // namespace

absl::Status StackWriter::Add(std::span<const double> image) {
  if (added_ == plan_.count || std::ssize(image) != plan_.shape.pixels()) {
    return Invalid(file_.name(), ": image ", added_, ", of ", image.size(),
                   " pixels, does not fit a stack of ", plan_.count, " of ", ToString(plan_.shape));
  }
  RETICLE_RETURN_IF_ERROR(Write(image));
  ++added_;
  return absl::OkStatus();
}

absl::Status StackWriter::Commit() {
  if (added_ != plan_.count) {
    return Invalid(file_.name(), ": only ", added_, " of ", plan_.count, " images were written");
  }
  RETICLE_RETURN_IF_ERROR(Finish());
  return file_.Commit();
}

std::span<const std::byte> StackWriter::AsStored(std::span<const double> image) {
  if (plan_.is_float64) return std::as_bytes(image);
  rounded_.assign(image.begin(), image.end());
  return std::as_bytes(std::span(rounded_));
}

absl::StatusOr<std::unique_ptr<StackWriter>> OpenStackFile(const std::filesystem::path& path,
                                                           const StackPlan& plan) {
  const std::string suffix = SuffixOf(path);
  RETICLE_RETURN_IF_ERROR(Within(path.string(), CheckPlan(plan, suffix)));
  RETICLE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  if (suffix == ".png") return std::make_unique<SheetFile>(std::move(file), plan);
  RETICLE_RETURN_IF_ERROR(file.Reserve(PlannedBytes(plan)));
  if (suffix != ".npy") return std::make_unique<TiffStackFile>(std::move(file), plan);
  std::vector<int64_t> shape = plan.leading_axes;
  if (shape.empty()) shape = {plan.count};
  shape.insert(shape.end(), {plan.shape.height, plan.shape.width});
  RETICLE_RETURN_IF_ERROR(file.Append(NpyFloatHeader(ValueBytes(plan), shape)));
  return std::make_unique<StackWriter>(std::move(file), plan);
}

}  // namespace reticle::formats
