#include "formats/images/hdf5/sources.h"

#include <algorithm>
#include <array>
#include <climits>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "formats/errors.h"
#include "formats/input_file.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr int kDeepestVirtual = 16;

absl::Status CheckFilters(hid_t creation) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> name = {};
    size_t parameters = 0;
    unsigned flags = 0;
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, &flags, &parameters, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    return Invalid("the dataset needs HDF5 filter ", filter, ", ", Excerpt(name.data()),
                   ": set HDF5_PLUGIN_PATH to a folder with its plugin, or save the data with ",
                   "gzip or no compression");
  }
  return absl::OkStatus();
}

// Cuts an unlimited selection to its first `blocks` blocks, or to as many rows if its one block is
// unlimited. With `only_last`, just the last of those blocks is kept.
Hdf5Handle ClipSelection(hid_t selection, hid_t space, int64_t blocks, bool only_last) {
  std::array<hsize_t, H5S_MAX_RANK> start = {}, stride = {}, count = {}, block = {};
  H5Sget_regular_hyperslab(selection, start.data(), stride.data(), count.data(), block.data());
  for (int i = 0; i < H5S_MAX_RANK; ++i) {
    if (block[i] == H5S_UNLIMITED) block[i] = blocks;
    if (count[i] != H5S_UNLIMITED) continue;
    if (only_last) start[i] += (blocks - 1) * stride[i];
    count[i] = only_last ? 1 : blocks;
  }
  Hdf5Handle clipped(H5Scopy(space));
  H5Sselect_hyperslab(clipped.get(), H5S_SELECT_SET, start.data(), stride.data(), count.data(),
                      block.data());
  return clipped;
}

// Counts the blocks or rows of an unlimited selection that begin inside `space`. A limited
// selection gives nullopt.
std::optional<int64_t> BlocksInside(hid_t selection, hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> start = {}, stride = {}, count = {}, block = {};
  if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS ||
      H5Sis_regular_hyperslab(selection) <= 0) {
    return std::nullopt;
  }
  H5Sget_regular_hyperslab(selection, start.data(), stride.data(), count.data(), block.data());
  const Sides sides = SidesOfSpace(space);
  for (size_t i = 0; i < sides.size(); ++i) {
    const hsize_t rest = sides[i] - std::min<hsize_t>(start[i], sides[i]);
    if (block[i] == H5S_UNLIMITED) return rest;
    if (count[i] == H5S_UNLIMITED) return (rest + stride[i] - 1) / std::max<hsize_t>(stride[i], 1);
  }
  return std::nullopt;
}

class SourceFinder {
 public:
  absl::StatusOr<Hdf5Sources> Find(hid_t dataset) && {
    RETICLE_ASSIGN_OR_RETURN(all_.unwritten, Visit(dataset, 0));
    return std::move(all_);
  }

 private:
  using Unwritten = std::shared_ptr<const UnwrittenRegions>;
  struct OpenedSource {
    Hdf5Handle space;
    Unwritten unwritten;
  };

  absl::StatusOr<Unwritten> Visit(hid_t dataset, int depth) {
    const Hdf5Handle creation(H5Dget_create_plist(dataset));
    if (!creation.valid()) return Hdf5Error();
    all_.files.insert(FileOf(dataset));
    RETICLE_RETURN_IF_ERROR(CheckFilters(creation.get()));
    RETICLE_RETURN_IF_ERROR(AddExternalFiles(creation.get()));
    if (H5Pget_layout(creation.get()) != H5D_VIRTUAL) return UnwrittenRegions::OfStored(dataset);
    if (depth == kDeepestVirtual)
      return Invalid("its virtual datasets draw on one another in a circle");
    size_t count = 0;
    H5Pget_virtual_count(creation.get(), &count);
    std::vector<UnwrittenRegions::Mapping> mappings;
    for (size_t i = 0; i < count; ++i) {
      RETICLE_RETURN_IF_ERROR(AddMapping(dataset, creation.get(), i, depth, mappings));
    }
    return UnwrittenRegions::OfVirtual(dataset, std::move(mappings));
  }

  // An unlimited mapping takes as much as its source has, or if its names have a %b, a block from
  // each of a numbered series of sources.
  absl::Status AddMapping(hid_t dataset, hid_t creation, size_t index, int depth,
                          std::vector<UnwrittenRegions::Mapping>& mappings) {
    const std::string file = Hdf5String(std::bind_front(H5Pget_virtual_filename, creation, index));
    const std::string name = Hdf5String(std::bind_front(H5Pget_virtual_dsetname, creation, index));
    const Hdf5Handle own(H5Pget_virtual_vspace(creation, index));
    const Hdf5Handle theirs(H5Pget_virtual_srcspace(creation, index));
    const Hdf5Handle space = SpaceOf(dataset);
    const std::optional<int64_t> blocks = BlocksInside(own.get(), space.get());
    const bool is_series = blocks && absl::StrContains(file + name, "%b");
    for (int64_t i = 0; i < (is_series ? std::max<int64_t>(*blocks, 1) : 1); ++i) {
      const auto spell = [&](const std::string& pattern) {
        return absl::StrReplaceAll(pattern, {{"%%", "%"}, {"%b", absl::StrCat(i)}});
      };
      RETICLE_ASSIGN_OR_RETURN(const OpenedSource* source,
                               FindSource(FileOf(dataset), spell(file), spell(name), depth));
      const hid_t source_space = source->space.get();
      const bool takes_all = H5Sget_select_type(theirs.get()) == H5S_SEL_ALL;
      UnwrittenRegions::Mapping mapping{
          Hdf5Handle(H5Scopy(own.get())),
          Hdf5Handle(H5Scopy(takes_all ? source_space : theirs.get())), source->unwritten};
      if (is_series) {
        mapping.own = ClipSelection(own.get(), space.get(), i + 1, /*only_last=*/true);
      } else if (blocks) {
        const int64_t had = BlocksInside(theirs.get(), source_space).value_or(0);
        mapping.source = ClipSelection(theirs.get(), source_space, had, /*only_last=*/false);
        const int64_t each =
            H5Sget_select_npoints(ClipSelection(own.get(), space.get(), 1, false).get());
        mapping.own =
            ClipSelection(own.get(), space.get(),
                          H5Sget_select_npoints(mapping.source.get()) / std::max<int64_t>(each, 1),
                          /*only_last=*/false);
      }
      if (!Holds(source_space, mapping)) {
        return Invalid("the virtual dataset takes more from ", Printable(spell(name)), " in ",
                       Printable(spell(file)), " than that has");
      }
      mappings.push_back(std::move(mapping));
    }
    return absl::OkStatus();
  }

  static bool Holds(hid_t source_space, const UnwrittenRegions::Mapping& mapping) {
    const int64_t points = H5Sget_select_npoints(mapping.source.get());
    if (points != H5Sget_select_npoints(mapping.own.get())) return false;
    std::array<hsize_t, H5S_MAX_RANK> first = {}, last = {};
    H5Sget_select_bounds(mapping.source.get(), first.data(), last.data());
    const Sides sides = SidesOfSpace(source_space);
    const auto is_more = [](int64_t side, hsize_t at) { return std::cmp_greater(side, at); };
    return points == 0 || (H5Sget_simple_extent_ndims(mapping.source.get()) == std::ssize(sides) &&
                           std::equal(sides.begin(), sides.end(), last.begin(), is_more));
  }

  // Looks for a source file in the places where HDF5 does, and in the same order.
  absl::StatusOr<const OpenedSource*> FindSource(const std::filesystem::path& own_file,
                                                 const std::string& file, const std::string& name,
                                                 int depth) {
    const std::filesystem::path given =
        file == "." ? std::filesystem::absolute(own_file).native() : file;
    const std::filesystem::path tail = given.is_absolute() ? given.filename() : given;
    for (const std::filesystem::path& path :
         {own_file.parent_path() / given, own_file.parent_path() / tail, tail}) {
      if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) continue;
      if (const auto known = sources_.find({path, name}); known != sources_.end())
        return &known->second;
      RETICLE_ASSIGN_OR_RETURN(const Hdf5Handle opened,
                               Within(Printable(file), OpenHdf5File(path)));
      const Hdf5Handle dataset(H5Dopen2(opened.get(), name.c_str(), H5P_DEFAULT));
      if (!dataset.valid()) break;
      all_.files.insert(path);
      RETICLE_ASSIGN_OR_RETURN(Unwritten unwritten, Visit(dataset.get(), depth + 1));
      return &(sources_[{path, name}] = {SpaceOf(dataset.get()), std::move(unwritten)});
    }
    return Invalid("the virtual dataset draws on ", Printable(file), ", which is missing or lacks ",
                   Printable(name));
  }

  absl::Status AddExternalFiles(hid_t creation) {
    for (int i = 0; i < H5Pget_external_count(creation); ++i) {
      std::array<char, PATH_MAX> name = {};
      off_t offset = 0;
      hsize_t size = 0;
      H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size);
      const absl::StatusOr<InputFile> file = InputFile::Open(name.data());
      if (!file.ok()) {
        return Invalid("the dataset's values are in ", Printable(name.data()), ": ",
                       file.status().message());
      }
      all_.files.insert(name.data());
      const int64_t held = file->size() - std::clamp<int64_t>(offset, 0, file->size());
      all_.external_bytes += static_cast<int64_t>(std::min<hsize_t>(size, held));
      if (std::cmp_less(held, size)) break;
    }
    return absl::OkStatus();
  }

  Hdf5Sources all_;
  // Keyed by file and dataset.
  std::map<std::pair<std::string, std::string>, OpenedSource> sources_;
};

}  // namespace

absl::StatusOr<Hdf5Sources> FindSources(hid_t dataset) { return SourceFinder().Find(dataset); }

}  // namespace reticle::formats
