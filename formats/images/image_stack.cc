#include "formats/images/image_stack.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "formats/errors.h"
#include "formats/images/file_list.h"
#include "formats/images/image_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// The images of several files, as successive frames of one shape, in the widest of their types. One
// file is open at a time.
class FileSeries final : public ImageStack {
 public:
  explicit FileSeries(OpenOptions options) : options_(std::move(options)) {}

  absl::Status Append(const ImageName& name) {
    RETICLE_ASSIGN_OR_RETURN(std::unique_ptr<ImageStack> next, OpenImageFile(name, options_));
    if (IsEnviPairOfLast(name, next->info())) return absl::OkStatus();
    RETICLE_RETURN_IF_ERROR(CheckIsNotReadTwice(name, next->info()));
    file_ = std::move(next);
    open_ = members_.size();
    const StackInfo& more = file_->info();
    if (members_.empty()) {
      info_ = more;
    } else {
      RETICLE_RETURN_IF_ERROR(Merge(name, more));
    }
    members_.push_back({name, info_.frames - more.frames, info_.frames, more.full_scale,
                        file_->AssumedScaleOf(0), more.snapshots});
    return absl::OkStatus();
  }

  const StackInfo& info() const override { return info_; }

  absl::Status ReadAs(PixelType type, int64_t frame, std::span<std::byte> pixels) override {
    const size_t each = info_.shape.pixels() * PixelBytes(type);
    do {
      RETICLE_ASSIGN_OR_RETURN(const Member* member, OpenAt(frame));
      const bool narrower = file_->info().scene_type != type && file_->info().own_type != type;
      const int64_t frames = narrower ? 1 : member->end - frame;
      const std::span part = pixels.first(std::min<size_t>(frames * each, pixels.size()));
      RETICLE_RETURN_IF_ERROR(narrower ? ReadWidened(frame - member->first, part)
                                       : file_->ReadAs(type, frame - member->first, part));
      frame += frames;
      pixels = pixels.subspan(part.size());
    } while (!pixels.empty());
    return absl::OkStatus();
  }

  absl::Status ReadMask(int64_t frame, std::span<float> pixels) override {
    RETICLE_ASSIGN_OR_RETURN(const Member* member, OpenAt(frame));
    return file_->ReadMask(frame - member->first, pixels);
  }

  absl::Status ReadNonzero(bool as_masks, TakeNonzero take) override {
    for (const Member& member : members_) {
      RETICLE_RETURN_IF_ERROR(OpenAt(member.first).status());
      RETICLE_RETURN_IF_ERROR(
          file_->ReadNonzero(as_masks, [&](int64_t frame, int64_t pixel, double value) {
            take(member.first + frame, pixel, value);
          }));
    }
    return absl::OkStatus();
  }

  std::string FileOfFrame(int64_t frame) const override {
    return members_[MemberWith(frame)].name.path.filename();
  }

  AssumedScale AssumedScaleOf(int64_t frame) const override {
    return members_[MemberWith(frame)].assumed;
  }

  void SetFullScaleToOne() override {
    file_.reset();
    for (Member& member : members_) {
      if (std::exchange(member.assumed, {}).white > 0) member.name.max = member.full_scale = 1;
    }
    const bool are_all_one =
        std::ranges::count(members_, 1, &Member::full_scale) == std::ssize(members_);
    info_.full_scale = are_all_one ? 1 : 0;
  }

 private:
  struct Member {
    ImageName name;
    int64_t first = 0;
    int64_t end = 0;  // One past the file's last frame.
    double full_scale = 1;
    AssumedScale assumed;
    std::vector<FileSnapshot> snapshots;
  };

  // A folder, or a shell's *, may name both an HDF5 master file and the files that hold its frames.
  absl::Status CheckIsNotReadTwice(const ImageName& name, const StackInfo& more) {
    if (more.format != "HDF5") return absl::OkStatus();
    const auto real = [](const std::filesystem::path& path) {
      std::error_code ignored;
      return std::filesystem::canonical(path, ignored).native();
    };
    const std::string own = real(name.path);
    if (name.array.empty()) named_.insert(own);
    for (const std::string& file : more.files()) {
      if (const std::string other = real(file); other != own) master_of_[other] = name.typed;
    }
    for (const std::string& file : more.files()) {
      const auto master = master_of_.find(real(file));
      if (master == master_of_.end() || !named_.contains(master->first)) continue;
      return Invalid(master->second, " already has the frames of ", Printable(file),
                     ": name only one of them");
    }
    return absl::OkStatus();
  }

  // A shell's * names both an ENVI header and its pixels, which are the same frames.
  bool IsEnviPairOfLast(const ImageName& name, const StackInfo& more) const {
    if (members_.empty() || more.format != "ENVI") return false;
    const auto keys = [](const ImageName& of) {
      return absl::ClippedSubstr(of.typed, of.path.native().size());
    };
    const ImageName& last = members_.back().name;
    return name.path != last.path && keys(name) == keys(last) &&
           std::ranges::is_permutation(more.files(), file_->info().files());
  }

  absl::Status Merge(const ImageName& name, const StackInfo& more) {
    if (more.shape != info_.shape) return Mismatch(name, more);
    if (__builtin_add_overflow(info_.frames, more.frames, &info_.frames)) {
      return Invalid(name.typed, ": there are too many frames");
    }
    info_.leading_axes = {info_.frames};
    info_.first_axis_fastest = false;
    // Each of kPixelTypes holds every value of the types before it.
    info_.scene_type = std::max(info_.scene_type, more.scene_type);
    if (more.own_type != info_.own_type) info_.own_type = info_.scene_type;
    info_.is_sparse = info_.is_sparse && more.is_sparse;
    if (more.format != info_.format) info_.format = "mixed";
    if (more.stored_type != info_.stored_type) info_.stored_type = "mixed";
    if (more.full_scale != info_.full_scale) info_.full_scale = 0;
    info_.snapshots.insert(info_.snapshots.end(), more.snapshots.begin(), more.snapshots.end());
    return absl::OkStatus();
  }

  absl::Status Mismatch(const ImageName& name, const StackInfo& more) const {
    const std::string& first = members_.front().name.typed;
    std::string hint;
    if (more.other_axes && more.other_axes->shape == info_.shape) {
      hint = absl::StrCat("; ", name.typed, ":axes=", more.other_axes->axes, " would match");
    } else if (info_.other_axes && info_.other_axes->shape == more.shape) {
      hint = absl::StrCat("; ", first, ":axes=", info_.other_axes->axes, " would match");
    } else if (info_.other_axes && more.other_axes &&
               info_.other_axes->shape == more.other_axes->shape) {
      hint = absl::StrCat("; with :axes=", more.other_axes->axes, " after each, they would match");
    }
    return Invalid(name.typed, " is ", ToString(more.shape), ", but ", first, " is ",
                   ToString(info_.shape), hint);
  }

  size_t MemberWith(int64_t frame) const {
    return std::ranges::upper_bound(members_, frame, {}, &Member::end) - members_.begin();
  }

  // Opens the file that has the frame, as file_.
  absl::StatusOr<const Member*> OpenAt(int64_t frame) {
    if (frame < 0 || frame >= info_.frames) {
      return Invalid("there is no frame ", frame, ": the last is ", info_.frames - 1);
    }
    const size_t index = MemberWith(frame);
    const Member& member = members_[index];
    if (file_ == nullptr || index != open_) {
      file_.reset();
      RETICLE_RETURN_IF_ERROR(CheckUnchanged(member.snapshots));
      RETICLE_ASSIGN_OR_RETURN(file_, OpenImageFile(member.name, options_));
      open_ = index;
    }
    const StackInfo& now = file_->info();
    if (now.shape != info_.shape || now.scene_type > info_.scene_type ||
        (info_.own_type != info_.scene_type && now.own_type != info_.own_type) ||
        now.frames < member.end - member.first) {
      return Invalid(member.name.typed, " has changed during the run");
    }
    return &member;
  }

  absl::Status ReadWidened(int64_t frame, std::span<std::byte> pixels) {
    const PixelType type = file_->info().scene_type;
    narrow_.resize(pixels.size() / PixelBytes(info_.scene_type) * PixelBytes(type));
    RETICLE_RETURN_IF_ERROR(file_->ReadScene(frame, narrow_));
    return ConvertToScene({narrow_.data(), StoredTypeOf(type), info_.shape}, info_.scene_type,
                          pixels);
  }

  const OpenOptions options_;
  std::vector<Member> members_;
  StackInfo info_;
  std::unique_ptr<ImageStack> file_;  // The open file, which is members_[open_].
  size_t open_ = 0;
  std::vector<std::byte> narrow_;
  // named_ has the HDF5 files that are named whole, and master_of_ those whose frames another file
  // uses. Both hold canonical paths.
  std::set<std::string> named_;
  std::map<std::string, std::string> master_of_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(std::span<const std::string> names,
                                                           const OpenOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(const std::vector<ImageName> files, ListImageFiles(names, options));
  if (files.size() == 1) return OpenImageFile(files.front(), options);
  auto series = std::make_unique<FileSeries>(options);
  for (const ImageName& file : files) RETICLE_RETURN_IF_ERROR(series->Append(file));
  return series;
}

absl::Status InferFullScale(ImageStack& masks, const std::string& name) {
  const StackInfo& info = masks.info();
  std::vector<std::byte> pixels;
  double open = 0;  // The one value besides 0 that has been seen.
  for (int64_t frame = 0; frame < info.frames; ++frame) {
    const AssumedScale scale = masks.AssumedScaleOf(frame);
    if (scale.white <= 1) continue;
    pixels.resize(info.shape.pixels() * PixelBytes(info.scene_type));
    RETICLE_RETURN_IF_ERROR(masks.ReadScene(frame, pixels));
    const bool may_be_flags = WithPixelType(info.scene_type, [&]<typename T>(T /*pixel*/) {
      const std::span values(reinterpret_cast<const T*>(pixels.data()), info.shape.pixels());
      return std::ranges::all_of(values, [&](double value) {
        const double stored = scale.is_inverted ? scale.white - value : value;
        if (open == 0) open = stored;
        return stored == 0 ||
               (stored == open && (open == 1 || (open == 255 && scale.white >= 65535)));
      });
    });
    if (!may_be_flags) return absl::OkStatus();
  }
  if (open == 1) masks.SetFullScaleToOne();
  if (open != 255) return absl::OkStatus();
  return Invalid(
      name, ": the mask holds only 0 and 255, in pixels of 16 bits or more: add ",
      ":max=255 to the name if 255 is fully open, or else the value that is, as in :max=65535");
}

}  // namespace reticle::formats
