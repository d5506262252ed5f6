#include "formats/image_stack.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "formats/errors.h"
#include "formats/file_order.h"
#include "formats/folder.h"
#include "formats/image_file.h"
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
    if (IsOtherHalfOfLast(name, next->info())) return absl::OkStatus();
    file_ = std::move(next);
    open_ = members_.size();
    const StackInfo& more = file_->info();
    if (members_.empty()) {
      info_ = more;
    } else {
      RETICLE_RETURN_IF_ERROR(Merge(name, more));
    }
    members_.push_back({name, info_.frames - more.frames, info_.frames});
    return absl::OkStatus();
  }

  const StackInfo& info() const override { return info_; }

  absl::Status ReadScene(int64_t frame, std::span<std::byte> pixels) override {
    const size_t each = info_.shape.pixels() * PixelBytes(info_.scene_type);
    do {
      RETICLE_ASSIGN_OR_RETURN(const Member* member, OpenAt(frame));
      const bool narrower = file_->info().scene_type != info_.scene_type;
      const int64_t frames = narrower ? 1 : member->end - frame;
      const std::span part = pixels.first(std::min<size_t>(frames * each, pixels.size()));
      RETICLE_RETURN_IF_ERROR(narrower ? ReadWidened(frame - member->first, part)
                                       : file_->ReadScene(frame - member->first, part));
      frame += frames;
      pixels = pixels.subspan(part.size());
    } while (!pixels.empty());
    return absl::OkStatus();
  }

  absl::Status ReadMask(int64_t frame, std::span<float> pixels) override {
    RETICLE_ASSIGN_OR_RETURN(const Member* member, OpenAt(frame));
    return file_->ReadMask(frame - member->first, pixels);
  }

  std::string FileOfFrame(int64_t frame) const override {
    return members_[MemberWith(frame)].name.path.filename();
  }

 private:
  struct Member {
    ImageName name;
    int64_t first = 0;
    int64_t end = 0;  // One past its last frame.
  };

  // A shell's * names both an ENVI header and its pixels, which are the same frames.
  bool IsOtherHalfOfLast(const ImageName& name, const StackInfo& more) const {
    if (members_.empty() || more.format != "ENVI") return false;
    const auto keys = [](const ImageName& of) {
      return absl::ClippedSubstr(of.typed, of.path.native().size());
    };
    const ImageName& last = members_.back().name;
    return name.path != last.path && keys(name) == keys(last) &&
           std::ranges::is_permutation(more.files, file_->info().files);
  }

  absl::Status Merge(const ImageName& name, const StackInfo& more) {
    if (more.shape != info_.shape) return Mismatch(name, more);
    if (__builtin_add_overflow(info_.frames, more.frames, &info_.frames)) {
      return Invalid(name.typed, ": there are too many frames");
    }
    info_.leading_axes = {info_.frames};
    // Each type holds every value of those before it.
    info_.scene_type = std::max(info_.scene_type, more.scene_type);
    if (more.format != info_.format) info_.format = "mixed";
    if (more.stored_type != info_.stored_type) info_.stored_type = "mixed";
    if (more.full_scale != info_.full_scale) info_.full_scale = 0;
    info_.max_is_given = info_.max_is_given && more.max_is_given;
    info_.files.insert(info_.files.end(), more.files.begin(), more.files.end());
    return absl::OkStatus();
  }

  absl::Status Mismatch(const ImageName& name, const StackInfo& more) const {
    const std::string& first = members_.front().name.typed;
    std::string cure;
    if (more.other_axes && more.other_axes->shape == info_.shape) {
      cure = absl::StrCat("; ", name.typed, ":axes=", more.other_axes->axes, " would match");
    } else if (info_.other_axes && info_.other_axes->shape == more.shape) {
      cure = absl::StrCat("; ", first, ":axes=", info_.other_axes->axes, " would match");
    } else if (info_.other_axes && more.other_axes &&
               info_.other_axes->shape == more.other_axes->shape) {
      cure = absl::StrCat("; with :axes=", more.other_axes->axes, " after each, they would match");
    }
    return Invalid(name.typed, " is ", ToString(more.shape), ", but ", first, " is ",
                   ToString(info_.shape), cure);
  }

  size_t MemberWith(int64_t frame) const {
    return std::ranges::upper_bound(members_, frame, {}, &Member::end) - members_.begin();
  }

  // Leaves the frame's file open.
  absl::StatusOr<const Member*> OpenAt(int64_t frame) {
    if (frame < 0 || frame >= info_.frames) {
      return Invalid("there is no frame ", frame, ": the last is ", info_.frames - 1);
    }
    const size_t index = MemberWith(frame);
    const Member& member = members_[index];
    if (file_ == nullptr || index != open_) {
      file_.reset();
      RETICLE_ASSIGN_OR_RETURN(file_, OpenImageFile(member.name, options_));
      open_ = index;
    }
    const StackInfo& now = file_->info();
    if (now.shape != info_.shape || now.scene_type > info_.scene_type ||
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
  std::unique_ptr<ImageStack> file_;  // That of members_[open_].
  size_t open_ = 0;
  std::vector<std::byte> narrow_;
};

absl::StatusOr<std::vector<ImageName>> FilesNamed(std::span<const std::string> names,
                                                  Warnings& warnings) {
  std::vector<ImageName> files;
  std::vector<std::string> paths;
  for (const std::string& typed : names) {
    RETICLE_ASSIGN_OR_RETURN(const ImageName name, Within(typed, ParseImageName(typed)));
    paths.push_back(name.path);
    if (std::error_code absent; !std::filesystem::is_directory(name.path, absent)) {
      files.push_back(name);
      continue;
    }
    RETICLE_ASSIGN_OR_RETURN(const auto inside, Within(typed, ImagesInFolder(name, warnings)));
    files.insert(files.end(), inside.begin(), inside.end());
  }
  if (const std::optional<size_t> early = FindSortedAsText(paths)) {
    warnings.Add(Ambiguity::kFileOrder, paths[*early],
                 absl::StrCat("it is given before ", paths[*early + 1],
                              ", and the frames keep that order; for numeric order name their "
                              "folder, or list them with $(ls -v ...)"));
  }
  return files;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ImageStack>> OpenImageStack(std::span<const std::string> names,
                                                           const OpenOptions& options) {
  OpenOptions filled = options;
  if (filled.warnings == nullptr) {
    filled.warnings = std::make_shared<Warnings>([](const std::string& /*warning*/) {});
  }
  RETICLE_ASSIGN_OR_RETURN(const std::vector<ImageName> files, FilesNamed(names, *filled.warnings));
  if (files.size() == 1) return OpenImageFile(files.front(), filled);
  auto series = std::make_unique<FileSeries>(filled);
  for (const ImageName& file : files) RETICLE_RETURN_IF_ERROR(series->Append(file));
  return series;
}

absl::Status WarnOfZeroAndOne(ImageStack& masks, const std::string& name, Warnings& warnings) {
  const StackInfo& info = masks.info();
  if (info.max_is_given || info.full_scale == 1) return absl::OkStatus();
  std::vector<std::byte> raw(info.shape.pixels() * PixelBytes(info.scene_type));
  std::vector<float> transmissions;
  float one = 1;  // What a raw 1 transmits, in the first file where that is not all.
  for (int64_t frame = 0; frame < info.frames; ++frame) {
    RETICLE_RETURN_IF_ERROR(masks.ReadScene(frame, raw));
    const double greatest = WithPixelType(info.scene_type, [&]<typename T>(T /*pixel*/) -> double {
      return std::ranges::max(
          std::span(reinterpret_cast<const T*>(raw.data()), info.shape.pixels()));
    });
    if (greatest != 0 && greatest != 1) return absl::OkStatus();
    if (greatest == 0 || one < 1) continue;
    transmissions.resize(info.shape.pixels());
    RETICLE_RETURN_IF_ERROR(masks.ReadMask(frame, transmissions));
    one = std::ranges::max(transmissions);
  }
  if (one < 1) {
    warnings.Add(Ambiguity::kZeroAndOne, name,
                 absl::StrCat("the mask holds only 0 and 1, and 1 transmits 1/", 1 / one,
                              "; if it means fully open, add :max=1 to the name"));
  }
  return absl::OkStatus();
}

}  // namespace reticle::formats
