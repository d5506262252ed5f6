// Tells a file's format by its content, since cameras and archives use many suffixes for each.
// It also tells whether a file is one that its writer may still be adding to.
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
  // Which of the keys channel= and axes= the format's decoder applies by itself.
  enum Applies { kNeither, kChannel, kChannelAndAxes };

  const char* name = nullptr;
  Applies applies = kNeither;
  const char* other_axes = nullptr;  // The usual alternative to the default axes=, for hints.
  // Exactly one of these two functions is set.
  DecoderOr (*open)(InputFile&&, const ImageRequest&) = nullptr;
  ContainerOr (*open_container)(InputFile&&) = nullptr;
};

// For a container, this opens the array that the request names, or else the default one.
DecoderOr OpenDecoder(InputFile file, const Format& format, const ImageRequest& request);

struct IdentifiedFile {
  InputFile file;  // The decompressed copy, if the file was gzipped.
  Format format;
};

// Opens a file and finds its format. A NAME or a key that the format has no use for is refused.
absl::StatusOr<IdentifiedFile> Identify(const ImageName& name);

// Refuses the keys that only a sparse array has a use for. Identify cannot tell that of a
// container.
absl::Status CheckKeysOfDense(const Format& format, const ImageName& name);

// Whether the file begins as one of the formats does. Archives and files named as raw do not count.
bool HasImageSignature(const std::filesystem::path& path);

// Whether the file is HDF5 that a writer has open in SWMR mode, and so may append to.
bool MayGrowWhileRead(const Format& format, const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_IDENTIFY_H_
