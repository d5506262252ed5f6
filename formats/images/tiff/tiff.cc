// Reads TIFF files, and decides which of their images and channels are the frames.
#include <algorithm>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/decoding/picture.h"
#include "formats/images/tiff/description.h"
#include "formats/images/tiff/ome.h"
#include "formats/images/tiff/page.h"
#include "formats/tiff_handle.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

struct TiffStack {
  TiffPage first;
  TiffDescription description;
  bool is_by_imagej = false;
  std::vector<uint64_t> directories;  // The file offset of each image's directory.
  std::vector<int64_t> page_numbers;  // Each image's page number, in the order of the file.
  int64_t pages = 0;                  // The number of pages, with thumbnails.
  int64_t images = 0;
  int64_t shared_image_bytes = 0;  // The size of an image if all share one directory, or else 0.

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
  TiffDecoder(Layout layout, InputFile file, std::unique_ptr<TiffHandle> tiff, TiffStack stack)
      : Decoder(std::move(layout)),
        file_(std::move(file)),
        tiff_(std::move(tiff)),
        stack_(std::move(stack)),
        pixels_(file_, *tiff_) {}

  absl::Status Read(int64_t frame, std::span<std::byte> values) override {
    const int64_t image = stack_.ImageOf(frame);
    if (const size_t page = stack_.shared_image_bytes != 0 ? 0 : image; page != current_) {
      RETICLE_RETURN_IF_ERROR(SeekPage(page));
    }
    FrameFiller filler(page_.channels, stack_.sample_choice, frame % stack_.frames_per_image,
                       layout().type.bytes, values);
    RETICLE_RETURN_IF_ERROR(pixels_.Fill(page_, image * stack_.shared_image_bytes, filler));
    return filler.CheckIsNotInAlpha();
  }

 private:
  absl::Status SeekPage(size_t page) {
    current_.reset();
    tiff_->ClearError();
    // The page is found by offset, since finding it by number walks the file from its start.
    if (TIFFSetSubDirectory(tiff_->get(), stack_.directories[page]) == 0) return TiffError(*tiff_);
    RETICLE_ASSIGN_OR_RETURN(page_, PreparePage(tiff_->get(), file_, stack_.is_by_imagej));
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
  TiffPixels pixels_;
  std::optional<size_t> current_;  // The index of page_ among the stack's directories.
  TiffPage page_;
};

absl::StatusOr<TiffStack> WalkPages(TiffHandle& tiff, const InputFile& file, bool is_raw) {
  TiffStack stack;
  stack.is_by_imagej = IsByImageJ(tiff.get());
  bool has_truncated = false;
  while (true) {
    const int64_t number = stack.pages++;
    if (Tag<uint32_t>(tiff.get(), TIFFTAG_SUBFILETYPE) == FILETYPE_MASK && !is_raw) {
      return Invalid("page ", number, " marks pixels as absent, which is not read: give them a ",
                     "value of their own (gdalwarp -dstnodata)", kRawHint);
    }
    if (!IsAuxiliaryPage(tiff.get())) {
      const std::string place = absl::StrCat("page ", number);
      RETICLE_ASSIGN_OR_RETURN(const TiffPage page,
                               Within(place, PreparePage(tiff.get(), file, stack.is_by_imagej)));
      if (stack.directories.empty()) {
        stack.first = page;
        const int samples = page.planes * page.interleaved;
        stack.description = DescribeStack(tiff.get(), page.layout.shape.pixels() * samples);
      }
      RETICLE_RETURN_IF_ERROR(Within(place, CheckAlike(page, stack)));
      if (page.orientation != stack.first.orientation && !is_raw) {
        return Invalid(place, ": its orientation is not the first page's", kRawHint);
      }
      stack.page_numbers.push_back(number);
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
absl::Status FindSharedImages(TIFF* tiff, const InputFile& file, TiffStack& stack) {
  const int64_t images = stack.description.images;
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

// Whether channel= picks one of the channels that are whole images. With several, it is required.
absl::StatusOr<bool> PicksAnImage(int64_t channels, const std::optional<ChannelChoice>& choice) {
  if (channels == 1) return false;
  if (choice) return choice->kind == ChannelChoice::kOne;
  return Invalid("it has ", channels, " channels: add :channel=N to the name for one (0 to ",
                 channels - 1, "), or :channel=all for each as a frame");
}

// Returns each plane's index among the stack's directories, or -1 for a thumbnail.
absl::StatusOr<std::vector<int64_t>> FindOmePlanes(std::span<const OmePlane> planes,
                                                   const TiffStack& stack) {
  std::vector<int64_t> place_of_page(stack.pages, -1);
  for (int64_t i = 0; const int64_t page : stack.page_numbers) place_of_page[page] = i++;
  std::vector<int64_t> places;
  std::vector<int64_t> uses(stack.images);
  for (const OmePlane& plane : planes) {
    if (places.emplace_back(place_of_page[plane.page]) < 0) continue;
    ++uses[places.back()];
    if (plane.shape != Shape{} && plane.shape != stack.first.layout.shape) {
      return OmeMismatch(absl::StrCat("its planes are ", ToString(plane.shape)));
    }
  }
  if (planes.empty() || std::ranges::count(uses, 1) == stack.images) return places;
  return OmeMismatch(
      absl::StrCat("it does not have one plane for each of the ", Counted(stack.images, "page")));
}

// Puts an OME-TIFF's pages in the order of its planes. Returns whether it has also applied
// channel=, by leaving out the other channels.
absl::StatusOr<bool> ArrangeOmePlanes(TIFF* tiff, const ImageName& name, TiffStack& stack) {
  const auto planes =
      ListOmePlanes(DescriptionOf(tiff), stack.pages, stack.first.planes * stack.first.interleaved);
  const auto places = planes.ok() ? FindOmePlanes(*planes, stack) : planes.status();
  if (!places.ok() && !name.is_raw()) return places.status();
  if (!places.ok() || places->empty()) return false;
  RETICLE_ASSIGN_OR_RETURN(
      const bool picks,
      PicksAnImage(std::ranges::max(*planes, {}, &OmePlane::channels).channels, name.channel));
  if (name.is_raw() && !picks) return false;
  std::vector<uint64_t> directories;
  for (size_t i = 0; i < places->size(); ++i) {
    const OmePlane& plane = (*planes)[i];
    if ((*places)[i] < 0) continue;
    if (picks) RETICLE_RETURN_IF_ERROR(CheckHasChannel(name.channel->index, plane.channels));
    if (picks && plane.channel != name.channel->index) continue;
    directories.push_back(stack.directories[(*places)[i]]);
  }
  if (directories.empty()) return OmeMismatch("that channel has only thumbnails");
  stack.images = std::ssize(directories);
  stack.directories = std::move(directories);
  return picks;
}

// Applies channel= to the stack, and returns the number of frames.
absl::StatusOr<int64_t> ChooseChannels(TIFF* tiff, const ImageName& name, TiffStack& stack) {
  RETICLE_ASSIGN_OR_RETURN(const bool has_picked, ArrangeOmePlanes(tiff, name, stack));
  if (has_picked) return stack.images;
  const TiffDescription& described = stack.description;
  RETICLE_ASSIGN_OR_RETURN(const bool picks, PicksAnImage(described.channels, name.channel));
  if (picks) {
    const int64_t cycle = CappedProduct(described.channels, described.channel_step);
    if (stack.images != described.images || stack.images % cycle != 0) {
      return Invalid("its ", stack.images, " images are not those of its description, so their ",
                     "channels are unknown: add :channel=all to the name for them all");
    }
    RETICLE_RETURN_IF_ERROR(CheckHasChannel(name.channel->index, described.channels));
    stack.image_channel = name.channel->index;
    return stack.images / described.channels;
  }
  stack.sample_choice = name.channel;
  RETICLE_ASSIGN_OR_RETURN(stack.frames_per_image,
                           FramesPerPicture(stack.first.channels, name.channel));
  return stack.images * stack.frames_per_image;
}

// Returns a calibration with a scaling for each of the frames that an image gives.
absl::StatusOr<Calibration> CalibrationOfFrames(TIFF* tiff, const TiffStack& stack) {
  RETICLE_ASSIGN_OR_RETURN(Calibration calibration, CalibrationOf(tiff, stack.first));
  const ChannelChoice choice = stack.sample_choice.value_or(ChannelChoice{});
  if (choice.kind == ChannelChoice::kAlpha) return Calibration{};
  if (choice.kind == ChannelChoice::kOne) {
    calibration.scalings = {Scaling(calibration.scalings[choice.index])};
  }
  return calibration;
}

}  // namespace

DecoderOr OpenTiff(InputFile&& file, const ImageRequest& request) {
  // "m" stops libtiff from mapping the file, since a long stack would fill the resident set.
  auto handle = std::make_unique<TiffHandle>(file.descriptor().Duplicate(), "rm");
  TIFF* const tiff = handle->get();
  if (tiff == nullptr) return TiffError(*handle);
  const ImageName& name = request.name;
  RETICLE_ASSIGN_OR_RETURN(TiffStack stack, WalkPages(*handle, file, name.is_raw()));
  if (TIFFSetSubDirectory(tiff, stack.directories[0]) == 0) return TiffError(*handle);
  if (stack.images == 1 && stack.description.may_share_directory && stack.description.images > 1) {
    RETICLE_RETURN_IF_ERROR(FindSharedImages(tiff, file, stack));
  }
  Layout layout = stack.first.layout;
  RETICLE_ASSIGN_OR_RETURN(layout.frames, ChooseChannels(tiff, name, stack));
  // tifffile and ImageJ mark a mask white-is-zero without inverting it. Other programs invert.
  if (request.is_mask && stack.first.white_is_zero && !name.invert && !name.is_raw() &&
      !stack.is_by_imagej && !IsByTifffile(tiff)) {
    return Invalid(
        "it is marked white-is-zero, so viewers show the opposite of the stored values: ",
        "add :invert=yes to the name if white is open, or :invert=no if black is");
  }
  Calibration calibration;
  if (!name.is_raw()) {
    RETICLE_ASSIGN_OR_RETURN(calibration, CalibrationOfFrames(tiff, stack));
  }
  const int orientation = stack.first.orientation;
  auto stored = std::make_unique<TiffDecoder>(std::move(layout), std::move(file), std::move(handle),
                                              std::move(stack));
  return CalibrateFrames(Orient(std::move(stored), orientation, request), std::move(calibration),
                         request);
}

}  // namespace reticle::formats
