// Tells a file's format by its content, since cameras and archives use many suffixes for each.
#ifndef RETICLE_FORMATS_IMAGES_IDENTIFY_H_
#define RETICLE_FORMATS_IMAGES_IDENTIFY_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "formats/images/decoding/container.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/image_name.h"
#include "formats/input_file.h"

namespace reticle::formats {

struct Format {
  // The keys that its decoder applies by itself.
  enum Applies { kNeither, kChannel, kChannelAndAxes };

  const char* name = nullptr;
  Applies applies = kNeither;
  const char* other_axes = nullptr;  // What axes= is, where a user does not mean the default.
  // One of these two.
  DecoderOr (*open)(InputFile&&, const ImageRequest&) = nullptr;
  ContainerOr (*open_container)(InputFile&&) = nullptr;
};

// For a container, it opens the part that the request names, or else the default one.
DecoderOr OpenDecoder(InputFile file, const Format& format, const ImageRequest& request);

struct IdentifiedFile {
  InputFile file;  // Unpacked, if it was gzipped.
  Format format;
};

// It refuses a NAME or a key that the format has no use for.
absl::StatusOr<IdentifiedFile> Identify(const ImageName& name);

// Whether the file begins as one of the formats does. Archives and files named as raw do not count.
bool HasImageSignature(const std::filesystem::path& path);

// Whether the file is HDF5 that a writer has open in SWMR mode, and so may append to.
bool MayGrowWhileRead(const Format& format, const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IDENTIFY_H_
