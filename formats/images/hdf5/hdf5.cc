// Lists and opens the datasets of an HDF5 file, and so of netCDF-4, NeXus and EMD files.
#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/images/hdf5/conventions.h"
#include "formats/images/hdf5/dectris.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

class Hdf5File final : public Container {
 public:
  explicit Hdf5File(Hdf5Handle file)
      : file_(std::move(file)), series_(PartsOfSeries(file_.get())) {}

  std::optional<std::string> MainImage() const override {
    return series_.empty() ? std::nullopt : std::optional(kEntryData);
  }

  absl::StatusOr<std::vector<ArrayEntry>> List() override {
    std::vector<std::pair<std::string, H5L_type_t>> links;
    const auto take = [](hid_t /*group*/, const char* path, const H5L_info_t* link, void* list) {
      static_cast<decltype(links)*>(list)->emplace_back(absl::StrCat("/", path), link->type);
      return 0;
    };
    if (H5Lvisit(file_.get(), H5_INDEX_NAME, H5_ITER_INC, take, &links) < 0) return Hdf5Error();
    // A dataset with several paths is listed once, under a hard link if it has one.
    std::stable_partition(links.begin(), links.end(),
                          [](const auto& link) { return link.second == H5L_TYPE_HARD; });
    // A path in an NXdata group is preferred even to that, since NeXus puts the scaling there.
    std::stable_partition(links.begin(), links.end(), [&](const auto& link) {
      return IsInNexusGroup(file_.get(), link.first, "NXdata");
    });
    std::vector<ArrayEntry> entries;
    if (!series_.empty()) {
      entries.push_back({.name = kEntryData,
                         .type = absl::StrCat("a series of ", Counted(std::ssize(series_), "part")),
                         .is_image = true});
    }
    std::set<std::pair<std::string, haddr_t>> seen;
    for (const auto& [path, kind] : links) {
      const Hdf5Handle object = OpenObject(file_.get(), path);
      // An unreadable link may be the wanted data, so it counts as an image and blocks any default.
      if (!object.valid() && kind != H5L_TYPE_SOFT) {
        const bool is_newer = absl::IsFailedPrecondition(Hdf5Error());
        entries.push_back({.name = path,
                           .type = is_newer ? "from a newer HDF5" : Unreachable(path),
                           .is_image = true});
      }
      H5O_info_t facts;
      if (!object.valid() || H5Oget_info2(object.get(), &facts, H5O_INFO_BASIC) < 0) continue;
      if (facts.type == H5O_TYPE_DATASET && seen.emplace(FileOf(object.get()), facts.addr).second) {
        entries.push_back(DescribeDataset(path, object.get()));
      }
    }
    return entries;
  }

  DecoderOr Open(const std::string& name, const ImageRequest& request) override {
    const std::string path =
        (std::filesystem::path("/") / name / "").lexically_normal().parent_path();
    const bool is_series = path == kEntryData && !series_.empty();
    for (const std::string& link : is_series ? series_ : std::vector{path}) {
      RETICLE_RETURN_IF_ERROR(CheckCanFollow(link));
    }
    RETICLE_ASSIGN_OR_RETURN(
        Dataset dataset, is_series ? JoinSeries(file_, series_) : OpenDataset(file_.get(), path));
    RETICLE_ASSIGN_OR_RETURN(Array array,
                             ApplyConventions(file_.get(), path, std::move(dataset), request));
    return DecodeArray(std::move(array), request);
  }

 private:
  absl::Status CheckCanFollow(const std::string& path) const {
    if (H5Lexists(file_.get(), path.c_str(), H5P_DEFAULT) <= 0) return absl::OkStatus();
    const Hdf5Handle object = OpenObject(file_.get(), path);
    if (object.valid()) return absl::OkStatus();
    const absl::Status cause = Hdf5Error();
    return absl::IsFailedPrecondition(cause) ? cause
                                             : Invalid(Printable(path), " is ", Unreachable(path));
  }

  // Says why a link that exists cannot be followed.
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
  const std::vector<std::string> series_;
};

}  // namespace

ContainerOr OpenHdf5(InputFile&& file) {
  RETICLE_ASSIGN_OR_RETURN(Hdf5Handle opened, OpenHdf5File(file.path()));
  return std::make_unique<Hdf5File>(std::move(opened));
}

}  // namespace reticle::formats
