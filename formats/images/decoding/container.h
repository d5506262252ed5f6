// Lists and opens the arrays of files that hold several, each under a name.
#ifndef RETICLE_FORMATS_IMAGES_DECODING_CONTAINER_H_
#define RETICLE_FORMATS_IMAGES_DECODING_CONTAINER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/images/decoding/decoder.h"

namespace reticle::formats {

struct ArrayEntry {
  std::string name;            // The NAME that selects the array.
  std::vector<int64_t> sides;  // In the order that the format's users see them.
  std::string type;
  bool is_image = false;  // Whether the array is a candidate when the user gives no NAME.
  bool is_list = false;   // Whether it is a candidate as a signal: it has at least two numbers.
};

// Describes an array of numbers, which counts as an image if two of its axes are longer than 1.
ArrayEntry NumericEntry(std::string name, std::vector<int64_t> sides, std::string type);

class Container {
 public:
  virtual ~Container() = default;

  virtual absl::StatusOr<std::vector<ArrayEntry>> List() = 0;

  // Returns NOT_FOUND if no array has the name. The decoder may outlive the container.
  virtual DecoderOr Open(const std::string& name, const ImageRequest& request) = 0;

  // Returns the name of the default among several images, if the format has a rule for that.
  virtual std::optional<std::string> MainImage() const { return std::nullopt; }
};

using ContainerOr = absl::StatusOr<std::unique_ptr<Container>>;

ContainerOr OpenFits(InputFile&& file);
ContainerOr OpenHdf5(InputFile&& file);
ContainerOr OpenMat(InputFile&& file);  // Reads versions 5 to 7.
ContainerOr OpenMat73(InputFile&& file);
ContainerOr OpenNpz(InputFile&& file);

// Returns the name of the array to use when none is given, or an error that lists the choices.
absl::StatusOr<std::string> DefaultArray(const Container& container,
                                         std::span<const ArrayEntry> entries,
                                         bool is_signal = false);

// Opens the array that the request names, or else the default one.
DecoderOr OpenArray(Container& container, const ImageRequest& request);

// Returns a phrase such as "4 x 6 x 10 uint16".
std::string Describe(const ArrayEntry& entry);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_DECODING_CONTAINER_H_
