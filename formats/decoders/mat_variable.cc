#include "formats/decoders/mat_variable.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/decoders/hdf5_dataset.h"
#include "formats/decoders/mat_screen.h"
#include "formats/errors.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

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

absl::Status UnreadableVariable() {
  return Invalid("the MAT-file is truncated or damaged: the variable's values cannot be read");
}

absl::Status Screen(const OpenedMat& file, const MatVariable& found, MatDepth depth) {
  if (file.is_hdf5() || found.is_nested) return absl::OkStatus();
  return ScreenMatVariable(file.input, found.offset, depth).status();
}

// The values of a variable that matio can give only all at once.
class WholeVariable {
 public:
  WholeVariable(std::shared_ptr<OpenedMat> file, MatVariable found, StoredType type)
      : file_(std::move(file)), found_(std::move(found)), type_(type) {}

  absl::Status Read(int64_t offset, std::span<std::byte> bytes) {
    if (!loaded_) loaded_ = Load();
    RETICLE_RETURN_IF_ERROR(*loaded_);
    if (offset + bytes.size() > values_.size()) return UnreadableVariable();
    std::memcpy(bytes.data(), &values_[offset], bytes.size());
    return absl::OkStatus();
  }

 private:
  absl::Status Load() {
    matvar_t& variable = *found_.variable;
    SilenceHdf5();
    RETICLE_RETURN_IF_ERROR(Screen(*file_, found_, MatDepth::kValues));
    if (variable.data == nullptr && Mat_VarReadDataAll(file_->mat.get(), &variable) != 0) {
      return UnreadableVariable();
    }
    if (variable.data == nullptr) return UnreadableVariable();
    if (variable.class_type == MAT_C_SPARSE) return Expand(variable);
    values_ = {static_cast<const std::byte*>(variable.data), variable.nbytes};
    return absl::OkStatus();
  }

  // Column c has the entries from jc[c] up to jc[c + 1], and ir gives their rows.
  absl::Status Expand(const matvar_t& variable) {
    const auto& sparse = *static_cast<const mat_sparse_t*>(variable.data);
    const size_t rows = variable.dims[0];
    const size_t columns = variable.dims[1];
    if (sparse.jc == nullptr || sparse.njc != columns + 1) return UnreadableVariable();
    const size_t count = sparse.jc[columns];
    if (!std::is_sorted(sparse.jc, sparse.jc + sparse.njc) || count > sparse.nir ||
        count > sparse.ndata) {
      return UnreadableVariable();
    }
    dense_.resize(rows * columns * type_.bytes);
    values_ = dense_;
    if (count == 0) return absl::OkStatus();
    const auto* stored = std::ranges::find(kMatTypes, variable.data_type, &MatType::in_file);
    if (stored == std::end(kMatTypes) || sparse.data == nullptr) return UnreadableVariable();
    for (size_t column = 0; column < columns; ++column) {
      for (size_t i = sparse.jc[column]; i < sparse.jc[column + 1]; ++i) {
        if (sparse.ir[i] >= rows) return UnreadableVariable();
        double value = 0;
        const StoredFrame entry = {
            static_cast<const std::byte*>(sparse.data) + i * stored->type.bytes,
            stored->type,
            {1, 1}};
        RETICLE_RETURN_IF_ERROR(ConvertToScene(entry, PixelType::kFloat64,
                                               std::as_writable_bytes(std::span(&value, 1))));
        std::byte* place = &dense_[(column * rows + sparse.ir[i]) * type_.bytes];
        if (type_.kind == StoredType::kBool) {
          *place = static_cast<std::byte>(value != 0);
        } else {
          std::memcpy(place, &value, sizeof(value));
        }
      }
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<OpenedMat> file_;
  const MatVariable found_;
  const StoredType type_;
  std::optional<absl::Status> loaded_;
  std::span<const std::byte> values_;  // The variable's own, or dense_.
  std::vector<std::byte> dense_;
};

absl::StatusOr<Array> StoredArrayOf(const std::shared_ptr<OpenedMat>& file,
                                    const MatVariable& found, StoredType type) {
  matvar_t* variable = found.variable;
  const bool is_sparse = variable->class_type == MAT_C_SPARSE;
  if (found.dataset && !is_sparse) {
    // matio knows nothing of chunks, and does not name a missing filter.
    RETICLE_ASSIGN_OR_RETURN(const Hdf5Handle hdf5, OpenHdf5File(file->input));
    RETICLE_ASSIGN_OR_RETURN(Array array, OpenDataset(hdf5, *found.dataset));
    if (type.kind == StoredType::kBool && array.values.type.bytes == 1) {
      array.values.type = type;
      array.values.type_name = "bool";
    }
    return array;
  }
  Sides sides;
  for (int i = variable->rank; i-- > 0;)
    sides.push_back(std::min<size_t>(variable->dims[i], INT64_MAX));
  if (is_sparse && sides.size() != 2) return UnreadableVariable();
  ReadBytes read =
      std::bind_front(&WholeVariable::Read, std::make_shared<WholeVariable>(file, found, type));
  // matio counts a part's place in an int.
  if (!file->is_hdf5() && !found.is_compressed && !is_sparse &&
      CappedProduct(sides, type.bytes) <= INT32_MAX) {
    read = [file, variable, each = type.bytes](int64_t offset, std::span<std::byte> bytes) {
      return Mat_VarReadDataLinear(file->mat.get(), variable, bytes.data(),
                                   static_cast<int>(offset / each), 1,
                                   static_cast<int>(bytes.size() / each)) == 0
                 ? absl::OkStatus()
                 : UnreadableVariable();
    };
  }
  Array array = FlatArray(std::move(sides), type, /*big_endian=*/false, std::move(read));
  if (file->is_hdf5() && !is_sparse) array.room = file->input.size() * kBestDeflateRatio;
  return array;
}

}  // namespace

std::optional<StoredType> TypeOfVariable(const matvar_t& variable) {
  const bool is_sparse = variable.class_type == MAT_C_SPARSE;
  const auto* found = std::ranges::find(kMatTypes, is_sparse ? MAT_C_DOUBLE : variable.class_type,
                                        &MatType::in_matlab);
  if (found == std::end(kMatTypes)) return std::nullopt;
  const bool is_bool = variable.isLogical != 0 && (is_sparse || found->type.bytes == 1);
  return is_bool ? StoredType{StoredType::kBool, 1} : found->type;
}

absl::StatusOr<Array> ArrayOfVariable(const std::shared_ptr<OpenedMat>& file,
                                      const MatVariable& found) {
  const matvar_t& variable = *found.variable;
  if (variable.isComplex != 0) return ComplexError();
  if (std::count(variable.dims, variable.dims + variable.rank, 0) > 0) {
    return Invalid("the array is empty");
  }
  RETICLE_RETURN_IF_ERROR(Screen(*file, found, MatDepth::kSizes));
  RETICLE_ASSIGN_OR_RETURN(Array array, StoredArrayOf(file, found, *TypeOfVariable(variable)));
  array.ShowReversed();
  array.convention = Array::kMatlab;
  return array;
}

}  // namespace reticle::formats
