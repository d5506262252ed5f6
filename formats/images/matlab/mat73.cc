// Reads MAT-files of version 7.3, which are HDF5 files with MATLAB's classes in attributes. matio
// is not used for them: it hides their chunks and filters, and Debian 12's misreads hdf5storage's
// classes.
#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "formats/errors.h"
#include "formats/images/hdf5/dataset.h"
#include "formats/images/hdf5/handle.h"
#include "formats/images/matlab/sparse.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

constexpr absl::string_view kNumericClasses[] = {"double", "single", "logical", "int8",
                                                 "uint8",  "int16",  "uint16",  "int32",
                                                 "uint32", "int64",  "uint64"};
constexpr int kMat73DeepestNesting = 64;

std::string ClassOf(hid_t object) { return TextAttribute(object, "MATLAB_class"); }

std::optional<int64_t> CountAttribute(hid_t object, const char* name) {
  const auto numbers = NumbersInAttribute(object, name);
  if (!numbers.ok() || numbers->size() != 1) return std::nullopt;
  const long double count = numbers->front();
  return count >= 0 && count <= INT64_MAX ? std::optional(static_cast<int64_t>(count))
                                          : std::nullopt;
}

// Reads a whole dataset, which may have at most `most` values. An invalid handle gives none.
template <typename T>
absl::StatusOr<std::vector<T>> ReadAllOf(const Hdf5Handle& dataset, hid_t type, int64_t most) {
  const int64_t count = dataset.valid() ? ValuesIn(dataset.get()) : 0;
  if (count < 0 || count > most) return UnreadableVariable();
  std::vector<T> values(count);
  if (count > 0 && H5Dread(dataset.get(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) {
    return Hdf5Error();
  }
  return values;
}

bool HoldsReferences(const Hdf5Handle& object) {
  return H5Tequal(Hdf5Handle(H5Dget_type(object.get())).get(), H5T_STD_REF_OBJ) > 0;
}

// Opens a row or a column of at most `most` numbers. A dataset that is missing has none.
absl::StatusOr<NumberList> OpenList(hid_t group, const char* name, int64_t most) {
  const Hdf5Handle dataset = OpenObject(group, name);
  if (!dataset.valid()) return NumberList(name, 0, nullptr);
  const int64_t count = ValuesIn(dataset.get());
  const Sides sides = SidesOfSpace(SpaceOf(dataset.get()).get());
  const size_t axis = std::ranges::find(sides, count) - sides.begin();
  if (count < 0 || count > most || axis == sides.size()) return UnreadableVariable();
  return NumberList(name, count, [dataset, sides, axis](int64_t first, std::span<double> numbers) {
    Box box = {Sides(sides.size(), 0), sides};
    box.start[axis] = first;
    box.count[axis] = std::ssize(numbers);
    const Hdf5Handle part = SelectBox(SpaceOf(dataset.get()).get(), box);
    const herr_t result = H5Dread(dataset.get(), H5T_NATIVE_DOUBLE, SpaceOfBox(box).get(),
                                  part.get(), H5P_DEFAULT, numbers.data());
    return result < 0 ? Hdf5Error() : absl::OkStatus();
  });
}

// A sparse matrix is a group, with its number of rows in an attribute.
absl::StatusOr<SparseColumns> OpenSparseGroup(hid_t group, int64_t file_size) {
  SilenceHdf5();
  // HDF5 gives zeros for what was never written, so a small file could claim any number of entries.
  const int64_t most = CappedProduct(file_size, kBestDeflateRatio);
  RETICLE_ASSIGN_OR_RETURN(NumberList starts, OpenList(group, "jc", most));
  RETICLE_ASSIGN_OR_RETURN(NumberList rows, OpenList(group, "ir", most));
  RETICLE_ASSIGN_OR_RETURN(NumberList values, OpenList(group, "data", most));
  return SparseColumns{std::move(starts), std::move(rows), std::move(values)};
}

// Describes an object that is neither a struct nor a cell array.
ArrayEntry DescribeObject(std::string name, const Hdf5Handle& object, const std::string& kind) {
  if (!kind.empty() && !absl::c_linear_search(kNumericClasses, kind)) {
    return {std::move(name), {}, "not numbers"};
  }
  if (CountAttribute(object.get(), "MATLAB_empty").value_or(0) != 0)
    return {std::move(name), {0}, "empty"};
  if (const std::optional<int64_t> rows = CountAttribute(object.get(), "MATLAB_sparse")) {
    const int64_t columns =
        std::max<int64_t>(ValuesIn(OpenObject(object.get(), "jc").get()) - 1, 0);
    const bool is_complex =
        DescribeDataset("", OpenObject(object.get(), "data").get()).type == "complex";
    return NumericEntry(std::move(name), {*rows, columns},
                        is_complex          ? "sparse complex"
                        : kind == "logical" ? "sparse bool"
                                            : "sparse float64");
  }
  ArrayEntry entry = DescribeDataset(std::move(name), object.get());
  std::ranges::reverse(entry.sides);
  if (kind == "logical" && entry.type == "uint8") entry.type = "bool";
  return entry;
}

class Mat73File final : public Container {
 public:
  Mat73File(Hdf5Handle file, int64_t size) : file_(std::move(file)), size_(size) {
    listing_error_ = AddFields("", file_, 0);
  }

  absl::StatusOr<std::vector<ArrayEntry>> List() override {
    RETICLE_RETURN_IF_ERROR(listing_error_);
    return entries_;
  }

  DecoderOr Open(const std::string& name, const ImageRequest& request) override {
    const auto entry = std::ranges::find(entries_, name, &ArrayEntry::name);
    if (entry == entries_.end()) return absl::NotFoundError(name);
    if (entry->type == "not numbers") return Invalid("its values are not numbers");
    if (entry->type.ends_with("complex")) return ComplexError();
    if (CappedProduct(entry->sides) == 0) return Invalid("the array is empty");
    Hdf5Handle object(H5Oopen_by_addr(file_.get(), addresses_[entry - entries_.begin()]));
    if (entry->type.starts_with("sparse")) {
      const auto open = [object, size = size_] { return OpenSparseGroup(object.get(), size); };
      return DecodeSparseArray(
          MatlabSparseArray(entry->sides[0], entry->sides[1], entry->type.ends_with("bool"), open),
          request);
    }
    RETICLE_ASSIGN_OR_RETURN(Array array, DenseArray(std::move(object), *entry));
    return DecodeMatlabArray(std::move(array), request);
  }

 private:
  absl::StatusOr<Array> DenseArray(Hdf5Handle object, const ArrayEntry& entry) const {
    const std::string path = Hdf5String(std::bind_front(H5Iget_name, object.get()));
    object = Hdf5Handle();  // OpenDataset can size the chunk cache only if the dataset is closed.
    // Regions that MATLAB left unwritten mean zeros, which is what HDF5 gives for them.
    RETICLE_ASSIGN_OR_RETURN(Dataset dataset, OpenDataset(file_.get(), path));
    Array array = std::move(dataset.stored);
    if (entry.type == "bool") array.values.type.kind = StoredType::kBool;
    array.values.type_name = entry.type;
    return array;
  }

  // A struct or a cell array is listed as what it holds: run.frames, runs(2).frames or masks{2}.
  absl::Status Add(const std::string& name, const Hdf5Handle& object, int nesting) {
    H5O_info_t facts;
    if (!object.valid() || H5Oget_info2(object.get(), &facts, H5O_INFO_BASIC) < 0)
      return Hdf5Error();
    const std::string kind = ClassOf(object.get());
    const bool is_struct = facts.type == H5O_TYPE_GROUP && (kind == "struct" || kind.empty());
    if (!is_struct && !(kind == "cell" && HoldsReferences(object))) {
      entries_.push_back(DescribeObject(name, object, kind));
      addresses_.push_back(facts.addr);
      return absl::OkStatus();
    }
    if (nesting > kMat73DeepestNesting)
      return Invalid("its structs or cells are nested too deeply");
    if (!walked_.insert(facts.addr).second) return absl::OkStatus();
    return is_struct ? AddFields(name, object, nesting)
                     : AddReferenced(name + "{", "}", object, nesting);
  }

  // Lists the fields of a struct. With an empty `name`, it lists the variables of the file.
  absl::Status AddFields(const std::string& name, const Hdf5Handle& group, int nesting) {
    std::vector<std::string> fields;
    const auto take = [](hid_t /*group*/, const char* field, const H5L_info_t* link, void* list) {
      // MATLAB's own groups start with a #.
      if (link->type == H5L_TYPE_HARD && field[0] != '#') {
        static_cast<decltype(fields)*>(list)->emplace_back(field);
      }
      return 0;
    };
    if (H5Literate(group.get(), H5_INDEX_NAME, H5_ITER_INC, nullptr, take, &fields) < 0)
      return Hdf5Error();
    for (const std::string& field : fields) {
      const Hdf5Handle member = OpenObject(group.get(), field);
      // In an array of structs, each field is a list of references with no class.
      RETICLE_RETURN_IF_ERROR(
          HoldsReferences(member) && ClassOf(member.get()).empty()
              ? AddReferenced(name + "(", ")." + field, member, nesting)
              : Add(absl::StrCat(name, name.empty() ? "" : ".", field), member, nesting + 1));
    }
    return absl::OkStatus();
  }

  // Lists the objects that `list` refers to. Each name is `before`, a number from 1, `after`.
  absl::Status AddReferenced(const std::string& before, const std::string& after,
                             const Hdf5Handle& list, int nesting) {
    RETICLE_ASSIGN_OR_RETURN(const auto references,
                             ReadAllOf<hobj_ref_t>(list, H5T_STD_REF_OBJ, 16 * size_));
    for (size_t i = 0; i < references.size(); ++i) {
      const Hdf5Handle member(
          H5Rdereference2(file_.get(), H5P_DEFAULT, H5R_OBJECT, &references[i]));
      RETICLE_RETURN_IF_ERROR(Add(absl::StrCat(before, i + 1, after), member, nesting + 1));
    }
    return absl::OkStatus();
  }

  const Hdf5Handle file_;
  const int64_t size_;
  std::vector<ArrayEntry> entries_;
  std::vector<haddr_t> addresses_;  // One for each of entries_.
  std::set<haddr_t> walked_;        // Links and references may go round in a circle.
  absl::Status listing_error_;
};

}  // namespace

ContainerOr OpenMat73(InputFile&& file) {
  RETICLE_ASSIGN_OR_RETURN(Hdf5Handle opened, OpenHdf5File(file.path()));
  return std::make_unique<Mat73File>(std::move(opened), file.size());
}

}  // namespace reticle::formats
