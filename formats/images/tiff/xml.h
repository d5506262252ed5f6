// Parses the XML that TIFF descriptions hold into a flat list of elements.
#ifndef RETICLE_FORMATS_IMAGES_TIFF_XML_H_
#define RETICLE_FORMATS_IMAGES_TIFF_XML_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace reticle::formats {

struct XmlElement {
  std::string name;  // Any namespace prefix is removed.
  std::map<std::string, std::string> attributes;
  std::string text;  // The element's text, as far as its first child.

  // Returns "" if the element has no such attribute.
  std::string operator[](const std::string& attribute) const {
    const auto found = attributes.find(attribute);
    return found != attributes.end() ? found->second : "";
  }
};

// Returns the elements in the order in which they open. Only ASCII text comes through unchanged.
absl::StatusOr<std::vector<XmlElement>> ParseXml(absl::string_view text);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_IMAGES_TIFF_XML_H_
