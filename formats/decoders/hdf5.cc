// The datasets of an HDF5 file, and so of NeXus and EMD.
#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "formats/decoders/hdf5_dataset.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class Hdf5File final : public Container {
 public:
  explicit Hdf5File(Hdf5Handle file) : file_(std::move(file)) {}

  absl::StatusOr<std::vector<Part>> List() override {
    std::vector<std::pair<std::string, H5L_type_t>> links;
    const auto take = [](hid_t /*group*/, const char* path, const H5L_info_t* link, void* list) {
      static_cast<decltype(links)*>(list)->emplace_back(absl::StrCat("/", path), link->type);
      return 0;
    };
    if (H5Lvisit(file_.get(), H5_INDEX_NAME, H5_ITER_INC, take, &links) < 0) return Hdf5Error();
    // A dataset with several paths is listed once, under one that is no mere alias.
    std::stable_partition(links.begin(), links.end(),
                          [](const auto& link) { return link.second == H5L_TYPE_HARD; });
    std::vector<Part> parts;
    std::set<std::pair<std::string, haddr_t>> seen;
    for (const auto& [path, kind] : links) {
      const Hdf5Handle object(H5Oopen(file_.get(), path.c_str(), H5P_DEFAULT));
      // What cannot be opened may be the very data, so nothing else is taken in its place.
      if (!object.valid() && kind != H5L_TYPE_SOFT) {
        parts.push_back({.name = path, .type = Unreachable(path), .is_image = true});
      }
      H5O_info_t facts;
      if (!object.valid() || H5Oget_info2(object.get(), &facts, H5O_INFO_BASIC) < 0) continue;
      if (facts.type == H5O_TYPE_DATASET && seen.emplace(FileOf(object.get()), facts.addr).second) {
        parts.push_back(DescribeDataset(path, object.get()));
      }
    }
    return parts;
  }

  DecoderOr Open(const std::string& part, const Request& request) override {
    absl::StatusOr<Array> array = OpenDataset(file_, part);
    if (absl::IsNotFound(array.status()) && H5Lexists(file_.get(), part.c_str(), H5P_DEFAULT) > 0 &&
        !Hdf5Handle(H5Oopen(file_.get(), part.c_str(), H5P_DEFAULT)).valid()) {
      return Invalid(Printable(part), " is ", Unreachable(part));
    }
    RETICLE_RETURN_IF_ERROR(array.status());
    return DecodeArray(*std::move(array), request);
  }

 private:
  // Why a link that exists cannot be followed.
  std::string Unreachable(const std::string& path) const {
    H5L_info_t link;
    if (H5Lget_info(file_.get(), path.c_str(), &link, H5P_DEFAULT) < 0 ||
        link.type != H5L_TYPE_EXTERNAL) {
      return "damaged, or a link to nothing";
    }
    std::string value(link.u.val_size, '\0');
    const char* target = "";
    H5Lget_val(file_.get(), path.c_str(), value.data(), value.size(), H5P_DEFAULT);
    H5Lunpack_elink_val(value.data(), value.size(), nullptr, &target, nullptr);
    return absl::StrCat("a link into ", Printable(target), ", which is missing or lacks it");
  }

  const Hdf5Handle file_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): every format opens the same way.
ContainerOr OpenHdf5(InputFile file) {
  RETICLE_ASSIGN_OR_RETURN(Hdf5Handle opened, OpenHdf5File(file));
  return std::make_unique<Hdf5File>(std::move(opened));
}

}  // namespace reticle::formats
