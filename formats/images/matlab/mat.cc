// Reads the variables of a MAT-file of version 5 to 7 through matio, under their names in MATLAB.
#include <matio.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/errors.h"
#include "formats/images/decoding/array.h"
#include "formats/images/decoding/container.h"
#include "formats/images/matlab/sparse.h"
#include "formats/images/matlab/validation.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

struct OpenedMat {
  InputFile input;
  std::unique_ptr<mat_t, int (*)(mat_t*)> mat;
  std::vector<std::unique_ptr<matvar_t, void (*)(matvar_t*)>> variables;
};

struct MatVariable {
  matvar_t* variable = nullptr;  // Owned by one of OpenedMat::variables.
  // These two fields describe the top-level variable that this one is, or is nested in.
  int64_t offset = 0;
  bool is_compressed = false;
  bool is_nested = false;  // A nested variable was validated with its struct or cell array.
};

struct MatType {
  matio_classes in_matlab;
  matio_types in_file;
  StoredType type;
};

constexpr MatType kMatTypes[] = {{MAT_C_DOUBLE, MAT_T_DOUBLE, {StoredType::kFloat, 8}},
                                 {MAT_C_SINGLE, MAT_T_SINGLE, {StoredType::kFloat, 4}},
                                 {MAT_C_INT8, MAT_T_INT8, {StoredType::kSigned, 1}},
                                 {MAT_C_UINT8, MAT_T_UINT8, {StoredType::kUnsigned, 1}},
                                 {MAT_C_INT16, MAT_T_INT16, {StoredType::kSigned, 2}},
                                 {MAT_C_UINT16, MAT_T_UINT16, {StoredType::kUnsigned, 2}},
                                 {MAT_C_INT32, MAT_T_INT32, {StoredType::kSigned, 4}},
                                 {MAT_C_UINT32, MAT_T_UINT32, {StoredType::kUnsigned, 4}},
                                 {MAT_C_INT64, MAT_T_INT64, {StoredType::kSigned, 8}},
                                 {MAT_C_UINT64, MAT_T_UINT64, {StoredType::kUnsigned, 8}}};

absl::Status Validate(const OpenedMat& file, const MatVariable& found, MatCheck depth) {
  if (found.is_nested) return absl::OkStatus();
  return ValidateMatVariable(file.input, found.offset, depth).status();
}

// Makes matio read all of a variable's values, unless it already has.
absl::Status LoadVariable(const OpenedMat& file, const MatVariable& found) {
  if (found.variable->data != nullptr) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(Validate(file, found, MatCheck::kValues));
  const bool read = Mat_VarReadDataAll(file.mat.get(), found.variable) == 0;
  return read && found.variable->data != nullptr ? absl::OkStatus() : UnreadableVariable();
}

// Views numbers that matio has read. They must outlive the list.
NumberList ListInMemory(const char* name, const void* numbers, int64_t count, StoredType type) {
  const auto read = [numbers, type](int64_t first, std::span<double> piece) {
    const StoredFrame row = {static_cast<const std::byte*>(numbers) + first * type.bytes,
                             type,
                             {1, static_cast<int32_t>(piece.size())}};
    return ConvertToScene(row, PixelType::kFloat64, std::as_writable_bytes(piece));
  };
  return {name, numbers != nullptr ? count : 0, read};
}

absl::StatusOr<SparseColumns> LoadSparse(const OpenedMat& file, const MatVariable& found) {
  RETICLE_RETURN_IF_ERROR(LoadVariable(file, found));
  const auto& sparse = *static_cast<const mat_sparse_t*>(found.variable->data);
  constexpr StoredType kIndex = {StoredType::kUnsigned, sizeof(*sparse.jc)};
  const auto* stored = std::ranges::find(kMatTypes, found.variable->data_type, &MatType::in_file);
  const bool is_numeric = stored != std::end(kMatTypes);
  return SparseColumns{ListInMemory("jc", sparse.jc, sparse.njc, kIndex),
                       ListInMemory("ir", sparse.ir, sparse.nir, kIndex),
                       ListInMemory("data", is_numeric ? sparse.data : nullptr, sparse.ndata,
                                    is_numeric ? stored->type : StoredType{})};
}

// MATLAB and Octave put a comma after "MAT-file" in the header, and scipy.io.savemat does not.
bool IsFromScipy(const InputFile& file) {
  constexpr absl::string_view kStart = "MATLAB 5.0 MAT-file Platform:";
  return file.ReadUpTo(0, kStart.size()).value_or("") == kStart;
}

absl::Status ReadFromWhole(const OpenedMat& file, const MatVariable& found, int64_t offset,
                           std::span<std::byte> bytes) {
  RETICLE_RETURN_IF_ERROR(LoadVariable(file, found));
  if (offset + bytes.size() > found.variable->nbytes) return UnreadableVariable();
  std::memcpy(bytes.data(), static_cast<const std::byte*>(found.variable->data) + offset,
              bytes.size());
  return absl::OkStatus();
}

// Returns the shape as MATLAB shows it.
Sides SidesOfVariable(const matvar_t& variable) {
  if (variable.dims == nullptr) return {};
  return {variable.dims, variable.dims + variable.rank};
}

// Returns nullopt if the variable is not numeric.
std::optional<StoredType> TypeOfVariable(const matvar_t& variable) {
  const bool is_sparse = variable.class_type == MAT_C_SPARSE;
  const auto* found = std::ranges::find(kMatTypes, is_sparse ? MAT_C_DOUBLE : variable.class_type,
                                        &MatType::in_matlab);
  if (found == std::end(kMatTypes)) return std::nullopt;
  const bool is_bool = variable.isLogical != 0 && (is_sparse || found->type.bytes == 1);
  return is_bool ? StoredType{StoredType::kBool, 1} : found->type;
}

// The variable must be numeric. None of its values is read until the array is read.
DecoderOr DecodeVariable(const std::shared_ptr<OpenedMat>& file, const MatVariable& found,
                         const ImageRequest& request) {
  const matvar_t& variable = *found.variable;
  if (variable.isComplex != 0) return ComplexError();
  const Sides shown = SidesOfVariable(variable);
  if (CappedProduct(shown) == 0) return Invalid("the array is empty");
  RETICLE_RETURN_IF_ERROR(Validate(*file, found, MatCheck::kSizes));
  const StoredType type = *TypeOfVariable(variable);
  if (variable.class_type == MAT_C_SPARSE) {
    if (shown.size() != 2) return UnreadableVariable();
    SparseArray array = MatlabSparseArray(shown[0], shown[1], type.kind == StoredType::kBool,
                                          [file, found] { return LoadSparse(*file, found); });
    if (IsFromScipy(file->input)) array.usual_order.reset();
    return DecodeSparseArray(std::move(array), request);
  }
  // A compressed or huge variable is read whole. matio would decompress it from its start for each
  // part, and keeps a part's offset in an int.
  const bool in_parts = !found.is_compressed && CappedProduct(shown, type.bytes) <= INT32_MAX;
  const auto read = [=](int64_t offset, std::span<std::byte> bytes) {
    if (!in_parts) return ReadFromWhole(*file, found, offset, bytes);
    const int error = Mat_VarReadDataLinear(file->mat.get(), found.variable, bytes.data(),
                                            static_cast<int>(offset / type.bytes), 1,
                                            static_cast<int>(bytes.size() / type.bytes));
    return error == 0 ? absl::OkStatus() : UnreadableVariable();
  };
  return DecodeMatlabArray(
      FlatArray({shown.rbegin(), shown.rend()}, type, /*big_endian=*/false, read), request);
}

ArrayEntry DescribeVariable(std::string name, const matvar_t& variable) {
  Sides sides = SidesOfVariable(variable);
  const std::optional<StoredType> type = TypeOfVariable(variable);
  if (!type) return {std::move(name), std::move(sides), "not numbers"};
  return NumericEntry(std::move(name), std::move(sides),
                      absl::StrCat(variable.class_type == MAT_C_SPARSE ? "sparse " : "",
                                   variable.isComplex != 0 ? "complex" : TypeName(*type)));
}

class MatFile final : public Container {
 public:
  explicit MatFile(std::shared_ptr<OpenedMat> file) : file_(std::move(file)) {
    listing_error_ = AddVariables();
  }

  // Any damage is an error, since a variable that cannot be listed may be the one that is wanted.
  absl::StatusOr<std::vector<ArrayEntry>> List() override {
    RETICLE_RETURN_IF_ERROR(listing_error_);
    return entries_;
  }

  DecoderOr Open(const std::string& name, const ImageRequest& request) override {
    const size_t index = std::ranges::find(entries_, name, &ArrayEntry::name) - entries_.begin();
    if (index == entries_.size()) return absl::NotFoundError(name);
    if (!TypeOfVariable(*found_[index].variable)) return Invalid("its values are not numbers");
    return DecodeVariable(file_, found_[index], request);
  }

 private:
  // Lists the variables, as far as any damage.
  absl::Status AddVariables() {
    const InputFile& input = file_->input;
    RETICLE_ASSIGN_OR_RETURN(const std::string header, input.ReadUpTo(0, kMatHeaderBytes));
    if (std::ssize(header) < kMatHeaderBytes) return Invalid("the file is truncated");
    // This is the offset of MATLAB's subsystem data for objects, which matio may fail to read.
    const auto own_data = NumberAt<int64_t>(header, 116, header.ends_with("MI"));
    absl::Status status;
    for (int64_t offset = kMatHeaderBytes; offset < input.size();) {
      RETICLE_ASSIGN_OR_RETURN(const int64_t next,
                               ValidateMatVariable(input, offset, MatCheck::kName));
      if (!AddNext(offset) && offset != own_data) {
        status = Invalid("not all of its variables can be read: add :NAME for one that can, or ",
                         "save the images in a file of their own");
      }
      offset = next;
    }
    return status;
  }

  // Lists the file's next variable, which starts at `offset`. Returns false if matio fails.
  bool AddNext(int64_t offset) {
    matvar_t* variable = Mat_VarReadNextInfo(file_->mat.get());
    if (variable == nullptr) return false;
    file_->variables.emplace_back(variable, Mat_VarFree);
    // A variable with no name is internal to MATLAB, such as the workspace of a function.
    if (variable->name == nullptr || variable->name[0] == '\0') return true;
    Add(variable->name, {variable, offset, variable->compression != MAT_COMPRESSION_NONE});
    return true;
  }

  // A struct or a cell array is listed as what it holds: run.frames, runs(2).frames or masks{2}.
  void Add(const std::string& name, const MatVariable& found) {
    matvar_t& variable = *found.variable;
    const bool is_struct = variable.class_type == MAT_C_STRUCT;
    if (!is_struct && variable.class_type != MAT_C_CELL) {
      entries_.push_back(DescribeVariable(name, variable));
      found_.push_back(found);
      return;
    }
    const size_t fields = is_struct ? Mat_VarGetNumberOfFields(&variable) : 1;
    if (variable.data == nullptr || fields == 0) return;
    const std::span members(static_cast<matvar_t**>(variable.data),
                            variable.nbytes / sizeof(void*));
    for (size_t i = 0; i < members.size(); ++i) {
      if (members[i] == nullptr) continue;
      MatVariable member = {members[i], found.offset, found.is_compressed, /*is_nested=*/true};
      if (!is_struct) {
        Add(absl::StrCat(name, "{", i + 1, "}"), member);
        continue;
      }
      const absl::string_view field =
          absl::NullSafeStringView(Mat_VarGetStructFieldnames(&variable)[i % fields]);
      const bool is_lone = members.size() == fields;
      Add(absl::StrCat(name, is_lone ? "" : absl::StrCat("(", i / fields + 1, ")"), ".", field),
          member);
    }
  }

  const std::shared_ptr<OpenedMat> file_;
  std::vector<ArrayEntry> entries_;
  std::vector<MatVariable> found_;  // One for each of entries_.
  absl::Status listing_error_;
};

}  // namespace

ContainerOr OpenMat(InputFile&& file) {
  Mat_LogInitFunc("reticle", [](int /*level*/, auto* /*message*/) {});
  mat_t* mat = Mat_Open(file.path().c_str(), MAT_ACC_RDONLY);
  if (mat == nullptr) return Invalid("the MAT-file is truncated or damaged");
  return std::make_unique<MatFile>(
      std::make_shared<OpenedMat>(OpenedMat{std::move(file), {mat, Mat_Close}}));
}

}  // namespace reticle::formats
