#include "formats/plot/svg.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace reticle::formats {
namespace {

// Returns the length of the UTF-8 character that starts the text, or 0 if XML forbids it.
size_t XmlCharacterBytes(absl::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return absl::ascii_iscntrl(lead) ? 0 : 1;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr char32_t kLeastCode[] = {0, 0, 0xA0, 0x800, 0x10000};
  const bool allowed = code >= kLeastCode[length] && code <= 0x10FFFF &&
                       (code < 0xD800 || code > 0xDFFF) && code != 0xFFFE && code != 0xFFFF;
  return allowed ? length : 0;
}

std::string AsXmlText(absl::string_view text, size_t most_characters) {
  std::vector<absl::string_view> characters;
  while (!text.empty()) {
    const size_t length = XmlCharacterBytes(text);
    characters.push_back(length == 0 ? "\uFFFD" : text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  if (characters.size() > most_characters) {
    const size_t half = most_characters / 2;
    characters[half] = "\u2026";
    characters.erase(characters.begin() + half + 1, characters.end() - half);
  }
  return absl::StrReplaceAll(absl::StrJoin(characters, ""),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace

std::string SvgText(double x, double y, absl::string_view anchor, absl::string_view text,
                    absl::string_view attributes, double room) {
  return absl::StrFormat("<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"%s>%s</text>\n", x, y,
                         anchor, attributes, AsXmlText(text, std::max(room / kLetterWidth, 8.0)));
}

std::string SvgUprightText(double x, double y, absl::string_view text) {
  return SvgText(-y, x, "middle", text, R"svg( transform="rotate(-90)")svg");
}

std::string SvgPage(double height, double left, absl::string_view scenes, absl::string_view summary,
                    absl::string_view body) {
  constexpr double kLargerLetters = 1.25;
  const double room = kPlotRight - left - kLetterWidth * static_cast<double>(summary.size());
  return absl::StrCat(
      absl::StrFormat(R"(<svg xmlns="http://www.w3.org/2000/svg" )"
                      R"(xmlns:xlink="http://www.w3.org/1999/xlink" width="%1$d" height="%2$.0f" )"
                      R"(viewBox="0 0 %1$d %2$.0f" font-family="sans-serif" font-size="13" )"
                      R"(fill="#333" role="img">)"
                      "\n<title>Detector signal</title>\n"
                      R"(<rect width="%1$d" height="%2$.0f" fill="#fff"/>)"
                      "\n",
                      kPlotWidth, height),
      SvgText(left, 34, "start",
              absl::StrCat("Detector signal", scenes.empty() ? "" : ": ", scenes),
              R"( font-size="17" font-weight="bold")", room / kLargerLetters),
      SvgText(kPlotRight, 34, "end", summary, kFaintText), body, "</svg>\n");
}

}  // namespace reticle::formats
