// Which of a TIFF's images, and which of their channels, are the frames.
#include <algorithm>
#include <utility>
#include <vector>

#include "formats/decoders/decoder.h"
#include "formats/decoders/tiff_description.h"
#include "formats/decoders/tiff_page.h"
#include "formats/decoders/tiff_pixels.h"
#include "formats/errors.h"
#include "formats/tiff_handle.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

struct TiffStack {
  TiffPage first;
  TiffDescription description;
  std::vector<uint64_t> directories;  // The offset of each page's.
  int64_t images = 0;
  int64_t shared_image_bytes = 0;  // If not 0, all the images lie behind the one directory.

  // The choice among a pixel's channels, and how many frames an image gives with it.
  std::optional<ChannelChoice> sample_choice;
  int frames_per_image = 1;
  std::optional<int64_t> image_channel;  // The choice among channels that are whole images.

  int64_t ImageOf(int64_t frame) const {
    const int64_t index = frame / frames_per_image;
    if (!image_channel) return index;
    const int64_t step = description.channel_step;
    return (index / step * description.channels + *image_channel) * step + index % step;
  }
};

absl::Status CheckAlike(const TiffPage& page, const TiffStack& stack) {
  const Layout& first = stack.first.layout;
  if (page.layout.shape == first.shape && page.layout.type_name == first.type_name) {
    return absl::OkStatus();
  }
  return Invalid("it is ", ToString(page.layout.shape), " ", page.layout.type_name,
                 " where the first is ", ToString(first.shape), " ", first.type_name,
                 ": a stack's pages must be alike, so split the file (tiffsplit)");
}

class TiffDecoder final : public Decoder {
 public:
  TiffDecoder(Layout layout, InputFile file, std::unique_ptr<TiffHandle> tiff, TiffStack stack,
              Warn warn)
      : Decoder(std::move(layout)),
        file_(std::move(file)),
        tiff_(std::move(tiff)),
        stack_(std::move(stack)),
        warn_(std::move(warn)),
        pixels_(file_, *tiff_) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    const int64_t image = stack_.ImageOf(frame);
    if (const size_t page = stack_.shared_image_bytes != 0 ? 0 : image; page != current_) {
      RETICLE_RETURN_IF_ERROR(TurnTo(page));
    }
    FrameFiller filler(page_.channels, stack_.sample_choice, frame % stack_.frames_per_image,
                       layout().type.bytes, values);
    RETICLE_RETURN_IF_ERROR(pixels_.Fill(page_, image * stack_.shared_image_bytes, filler));
    filler.WarnIfOnlyInAlpha(warn_);
    return absl::OkStatus();
  }

 private:
  absl::Status TurnTo(size_t page) {
    current_.reset();
    tiff_->ClearError();
    // By offset, since finding a page by number walks the file from its start.
    if (TIFFSetSubDirectory(tiff_->get(), stack_.directories[page]) == 0) return TiffError(*tiff_);
    RETICLE_ASSIGN_OR_RETURN(page_, PreparePage(tiff_->get(), file_));
    RETICLE_RETURN_IF_ERROR(CheckAlike(page_, stack_));
    RETICLE_ASSIGN_OR_RETURN(const int frames,
                             FramesPerPicture(page_.channels, stack_.sample_choice));
    if (frames != stack_.frames_per_image) return Invalid("its channels are not the first page's");
    current_ = page;
    return absl::OkStatus();
  }

  const InputFile file_;
  const std::unique_ptr<TiffHandle> tiff_;
  const TiffStack stack_;
  const Warn warn_;
  TiffPixels pixels_;
  std::optional<size_t> current_;  // The number of page_.
  TiffPage page_;
};

absl::StatusOr<TiffStack> WalkPages(TiffHandle& tiff, const InputFile& file) {
  TiffStack stack;
  bool has_truncated = false;
  for (int64_t number = 0;; ++number) {
    if (!IsAuxiliaryPage(tiff.get())) {
      const std::string place = absl::StrCat("page ", number);
      RETICLE_ASSIGN_OR_RETURN(const TiffPage page, Within(place, PreparePage(tiff.get(), file)));
      if (stack.directories.empty()) {
        stack.first = page;
        const int samples = page.planes * page.interleaved;
        stack.description =
            DescribeStack(tiff.get(), page.layout.shape.pixels() * samples, samples);
      }
      RETICLE_RETURN_IF_ERROR(Within(place, CheckAlike(page, stack)));
      stack.directories.push_back(TIFFCurrentDirOffset(tiff.get()));
      has_truncated = has_truncated || IsMarkedTruncated(tiff.get());
    }
    if (TIFFLastDirectory(tiff.get()) != 0) break;
    tiff.ClearError();
    if (TIFFReadDirectory(tiff.get()) == 0) return TiffError(tiff);
  }
  if (stack.directories.empty()) return Invalid("the TIFF holds only thumbnails");
  stack.images = std::ssize(stack.directories);
  if (has_truncated && stack.images > 1) {
    return Invalid("one of its pages stands for a whole stack: save each stack in a file of its ",
                   "own, or without truncate=True");
  }
  return stack;
}

// For a large stack, writers give the first image a directory, and put the others straight after.
absl::Status FindSharedImages(TiffHandle& handle, const InputFile& file, TiffStack& stack) {
  const int64_t images = stack.description.images;
  TIFF* tiff = handle.get();
  if (TIFFSetSubDirectory(tiff, stack.directories[0]) == 0) return TiffError(handle);
  const TiffPage& page = stack.first;
  const int64_t bytes = page.block_row_bytes * page.layout.shape.height * page.planes;
  const std::string place = absl::StrCat("its one page stands for ", images, " frames");
  if (page.tiled ||
      Tag<uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE) {
    return Invalid(place, ", but is tiled or compressed: save the stack with a page for each");
  }
  const uint64_t start = TIFFGetStrileOffset(tiff, 0);
  RETICLE_RETURN_IF_ERROR(Within(place, file.CheckHolds(start, images, bytes)));
  if (stack.directories[0] > start && stack.directories[0] < start + images * bytes) {
    return Invalid(place, ", but the others' pixels are missing");
  }
  stack.images = images;
  stack.shared_image_bytes = bytes;
  return absl::OkStatus();
}

// Returns the number of frames.
absl::StatusOr<int64_t> ChooseChannels(const Request& request, TiffStack& stack) {
  const std::optional<ChannelChoice>& choice = request.name.channel;
  const TiffDescription& described = stack.description;
  // A description may also be of a data set that is spread over several files.
  const int64_t cycle = CappedProduct({&described.channels, 1}, described.channel_step);
  const bool is_described = described.may_repeat ? stack.images % described.images == 0
                                                 : stack.images == described.images;
  const bool images_are_channels =
      described.channels > 1 && is_described && stack.images % cycle == 0;
  if (images_are_channels && !choice) {
    request.warn(Ambiguity::kChannelsAsFrames,
                 absl::StrCat("its ", described.channels, " channels are read as frames, in turn; ",
                              "add :channel=N to the name for one, or :channel=all to keep them"));
  }
  if (images_are_channels && choice && choice->kind == ChannelChoice::kOne) {
    RETICLE_RETURN_IF_ERROR(CheckHasChannel(choice->index, described.channels));
    stack.image_channel = choice->index;
    return stack.images / described.channels;
  }
  stack.sample_choice = choice;
  RETICLE_ASSIGN_OR_RETURN(stack.frames_per_image, FramesPerPicture(stack.first.channels, choice));
  return stack.images * stack.frames_per_image;
}

}  // namespace

DecoderOr OpenTiff(InputFile file, const Request& request) {
  // Unmapped ("m"), so that a long stack does not fill the resident set.
  auto tiff = std::make_unique<TiffHandle>(file.descriptor().Duplicate(), "rm");
  if (tiff->get() == nullptr) return TiffError(*tiff);
  RETICLE_ASSIGN_OR_RETURN(TiffStack stack, WalkPages(*tiff, file));
  if (stack.images == 1 && stack.description.may_share_directory && stack.description.images > 1) {
    RETICLE_RETURN_IF_ERROR(FindSharedImages(*tiff, file, stack));
  }
  Layout layout = stack.first.layout;
  RETICLE_ASSIGN_OR_RETURN(layout.frames, ChooseChannels(request, stack));
  if (stack.first.white_is_zero && layout.white && !request.name.invert) {
    request.warn(Ambiguity::kWhiteIsZero,
                 "it is marked white-is-zero, so viewers show the opposite of the stored values, "
                 "which are read; add :invert=yes to the name for what they show, or :invert=no");
  }
  return std::make_unique<TiffDecoder>(std::move(layout), std::move(file), std::move(tiff),
                                       std::move(stack), request.warn);
}

}  // namespace reticle::formats
