#include "formats/images/tiff/ome.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "formats/errors.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/tiff/xml.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Returns `absent` if there is no such attribute, and -1 if it is not a whole number.
int64_t WholeAttribute(const XmlElement& element, const std::string& name, int64_t absent) {
  const std::string text = element[name];
  int32_t number = 0;
  return text.empty() ? absent : absl::SimpleAtoi(text, &number) ? number : -1;
}

// One Pixels element, and the TiffData that place its planes.
class OmeSeries {
 public:
  OmeSeries(const XmlElement& pixels, int samples)
      : shape_{static_cast<int32_t>(WholeAttribute(pixels, "SizeY", 0)),
               static_cast<int32_t>(WholeAttribute(pixels, "SizeX", 0))} {
    const std::string order = pixels["DimensionOrder"];
    for (const char axis : absl::ClippedSubstr(order, 2, 3)) {  // The fastest axis is first.
      int64_t size = WholeAttribute(pixels, std::string("Size") + axis, 1);
      if (axis == 'C') size /= samples;  // SizeC also counts the channels within a pixel.
      size = std::max<int64_t>(size, 1);
      axes_[axis] = {size, count_};
      count_ = CappedProduct(size, count_);
    }
  }

  void Add(const XmlElement& tiff_data) { tiff_data_.push_back(&tiff_data); }

  absl::Status AppendPlanes(int64_t pages, std::vector<OmePlane>& all) {
    const int64_t earlier = std::ssize(all);
    if (count_ > pages - earlier) {
      return OmeMismatch(
          absl::StrCat("it has more planes than the file's ", Counted(pages, "page")));
    }
    const Dimension colour = axes_['C'];
    for (int64_t i = 0; i < count_; ++i) {
      all.push_back({tiff_data_.empty() ? earlier + i : -1, i / colour.step % colour.size,
                     colour.size, shape_});
    }
    const std::span planes = std::span(all).subspan(earlier);
    for (const XmlElement* data : tiff_data_) RETICLE_RETURN_IF_ERROR(Place(*data, pages, planes));
    if (std::ranges::count(planes, -1, &OmePlane::page) == 0) return absl::OkStatus();
    return OmeMismatch("some of its planes have no page");
  }

 private:
  struct Dimension {
    int64_t size = 1;
    int64_t step = 1;
  };

  absl::Status Place(const XmlElement& data, int64_t pages, std::span<OmePlane> planes) const {
    int64_t first = 0;
    for (const auto& [name, axis] : axes_) {
      const int64_t index = WholeAttribute(data, std::string("First") + name, 0);
      if (index < 0 || index >= axis.size) return OmeMismatch("it places a plane that it lacks");
      first += index * axis.step;
    }
    const int64_t page = WholeAttribute(data, "IFD", 0);
    const int64_t count = WholeAttribute(data, "PlaneCount",
                                         data["IFD"].empty() ? std::min(pages, count_ - first) : 1);
    if (page < 0 || count < 0 || page + count > pages || first + count > count_) {
      return OmeMismatch("it names a page or a plane that is not there");
    }
    for (int64_t i = 0; i < count; ++i) {
      if (std::exchange(planes[first + i].page, page + i) >= 0) {
        return OmeMismatch("it gives a plane two pages");
      }
    }
    return absl::OkStatus();
  }

  Shape shape_;
  std::map<char, Dimension> axes_;
  int64_t count_ = 1;
  std::vector<const XmlElement*> tiff_data_;
};

}  // namespace

absl::StatusOr<std::vector<OmePlane>> ListOmePlanes(absl::string_view description, int64_t pages,
                                                    int samples) {
  std::vector<OmePlane> planes;
  const bool may_be_ome = absl::StrContains(description, "DimensionOrder=") ||
                          absl::StrContains(description, "BinaryOnly");
  if (!may_be_ome || description.find('<') > 3) return planes;
  RETICLE_ASSIGN_OR_RETURN(const std::vector<XmlElement> elements, ParseXml(description));
  std::vector<OmeSeries> all;
  std::set<std::string> files;  // The UUIDs of the files that are named, with this file's own.
  for (const XmlElement& element : elements) {
    if (element.name == "OME") files.insert(element["UUID"]);
    if (element.name == "UUID") files.emplace(absl::StripAsciiWhitespace(element.text));
    if (element.name == "BinaryOnly") return OmeMismatch("it is in another file");
    if (element.name == "Pixels") all.emplace_back(element, samples);
    if (element.name == "TiffData" && !all.empty()) all.back().Add(element);
  }
  files.erase("");
  if (files.size() > 1) return OmeMismatch("it is of a set of several files");
  for (OmeSeries& series : all) RETICLE_RETURN_IF_ERROR(series.AppendPlanes(pages, planes));
  return planes;
}

absl::Status OmeMismatch(absl::string_view cause) {
  return Invalid("the pages disagree with their OME description: ", cause,
                 ". Export the planes as ",
                 "one file, or for the pages as they are stored add :raw=yes to the name");
}

}  // namespace reticle::formats
