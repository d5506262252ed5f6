#include "formats/images/tiff/xml.h"

#include <expat.h>

#include <memory>

#include "formats/errors.h"

namespace reticle::formats {

absl::StatusOr<std::vector<XmlElement>> ParseXml(absl::string_view text) {
  struct ParserState {
    std::vector<XmlElement> elements;
    bool is_in_last = false;
  } state;
  // Instruments write a Latin-1 micro sign whatever they declare, and in Latin-1 any byte is valid.
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(
      XML_ParserCreate("ISO-8859-1"), XML_ParserFree);
  XML_SetUserData(parser.get(), &state);
  XML_SetElementHandler(
      parser.get(),
      [](void* user, const char* name, const char** attributes) {
        auto& [elements, is_in_last] = *static_cast<ParserState*>(user);
        const std::string whole = name;
        elements.push_back({whole.substr(whole.find(':') + 1)});
        for (; *attributes != nullptr; attributes += 2) {
          elements.back().attributes.emplace(attributes[0], attributes[1]);
        }
        is_in_last = true;
      },
      [](void* user, const char* /*name*/) {
        static_cast<ParserState*>(user)->is_in_last = false;
      });
  XML_SetCharacterDataHandler(parser.get(), [](void* user, const char* part, int size) {
    auto& [elements, is_in_last] = *static_cast<ParserState*>(user);
    if (is_in_last) elements.back().text.append(part, size);
  });
  // The text is wrapped in an element, inside which it cannot declare entities.
  if (const size_t at = text.find("<?xml"); at <= 3) {
    text = absl::ClippedSubstr(text, text.find('>', at) + 1);
  }
  const std::string wrapped = absl::StrCat("<all>", text, "</all>");
  if (XML_Parse(parser.get(), wrapped.data(), static_cast<int>(wrapped.size()), XML_TRUE) !=
      XML_STATUS_OK) {
    return Invalid("its XML is damaged: ", XML_ErrorString(XML_GetErrorCode(parser.get())),
                   kRawHint);
  }
  return std::move(state.elements);
}

}  // namespace reticle::formats
