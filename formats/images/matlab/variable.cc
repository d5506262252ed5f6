#include "formats/images/matlab/variable.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/errors.h"
#include "formats/images/matlab/sparse.h"
#include "formats/images/matlab/validation.h"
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

absl::Status Screen(const OpenedMat& file, const MatVariable& found, MatDepth depth) {
  if (found.is_nested) return absl::OkStatus();
  return ScreenMatVariable(file.input, found.offset, depth).status();
}

// Has matio read all of a variable's values, unless it has them.
absl::Status LoadVariable(const OpenedMat& file, const MatVariable& found) {
  if (found.variable->data != nullptr) return absl::OkStatus();
  RETICLE_RETURN_IF_ERROR(Screen(file, found, MatDepth::kValues));
  const bool read = Mat_VarReadDataAll(file.mat.get(), found.variable) == 0;
  return read && found.variable->data != nullptr ? absl::OkStatus() : UnreadableVariable();
}

absl::StatusOr<SparseEntries> LoadSparse(const OpenedMat& file, const MatVariable& found) {
  RETICLE_RETURN_IF_ERROR(LoadVariable(file, found));
  const auto& sparse = *static_cast<const mat_sparse_t*>(found.variable->data);
  SparseEntries entries;
  if (sparse.jc != nullptr) entries.starts.assign(sparse.jc, sparse.jc + sparse.njc);
  if (sparse.ir != nullptr) entries.rows.assign(sparse.ir, sparse.ir + sparse.nir);
  const auto* stored = std::ranges::find(kMatTypes, found.variable->data_type, &MatType::in_file);
  if (stored == std::end(kMatTypes) || sparse.data == nullptr) return entries;
  entries.values.resize(std::min<uint32_t>(sparse.ndata, INT32_MAX));
  const StoredFrame values = {static_cast<const std::byte*>(sparse.data),
                              stored->type,
                              {1, static_cast<int32_t>(entries.values.size())}};
  RETICLE_RETURN_IF_ERROR(ConvertToScene(values, PixelType::kFloat64,
                                         std::as_writable_bytes(std::span(entries.values))));
  return entries;
}

absl::Status ReadFromWhole(const OpenedMat& file, const MatVariable& found, int64_t offset,
                           std::span<std::byte> bytes) {
  RETICLE_RETURN_IF_ERROR(LoadVariable(file, found));
  if (offset + bytes.size() > found.variable->nbytes) return UnreadableVariable();
  std::memcpy(bytes.data(), static_cast<const std::byte*>(found.variable->data) + offset,
              bytes.size());
  return absl::OkStatus();
}

}  // namespace

Sides SidesOfVariable(const matvar_t& variable) {
  if (variable.dims == nullptr) return {};
  return {variable.dims, variable.dims + variable.rank};
}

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
  const Sides shown = SidesOfVariable(variable);
  if (CappedProduct(shown) == 0) return Invalid("the array is empty");
  RETICLE_RETURN_IF_ERROR(Screen(*file, found, MatDepth::kSizes));
  const StoredType type = *TypeOfVariable(variable);
  if (variable.class_type == MAT_C_SPARSE) {
    if (shown.size() != 2) return UnreadableVariable();
    return SparseArray(shown[0], shown[1], type.kind == StoredType::kBool,
                       [file, found] { return LoadSparse(*file, found); });
  }
  // matio would unpack a variable from its start for each part, and counts a part's place in an
  // int.
  const bool in_parts = !found.is_compressed && CappedProduct(shown, type.bytes) <= INT32_MAX;
  const auto read = [=](int64_t offset, std::span<std::byte> bytes) {
    if (!in_parts) return ReadFromWhole(*file, found, offset, bytes);
    const int error = Mat_VarReadDataLinear(file->mat.get(), found.variable, bytes.data(),
                                            static_cast<int>(offset / type.bytes), 1,
                                            static_cast<int>(bytes.size() / type.bytes));
    return error == 0 ? absl::OkStatus() : UnreadableVariable();
  };
  return FlatArray({shown.rbegin(), shown.rend()}, type, /*big_endian=*/false, read);
}

}  // namespace reticle::formats
