// The variables of a MAT-file of version 5 to 7, under the names that they have in MATLAB.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "formats/errors.h"
#include "formats/images/decoding/container.h"
#include "formats/images/matlab/validation.h"
#include "formats/images/matlab/variable.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

Part DescribeVariable(std::string name, const matvar_t& variable) {
  Sides sides = SidesOfVariable(variable);
  const std::optional<StoredType> type = TypeOfVariable(variable);
  if (!type) return {std::move(name), std::move(sides), "not numbers"};
  return NumericPart(
      std::move(name), std::move(sides),
      absl::StrCat(variable.class_type == MAT_C_SPARSE ? "sparse " : "",
                   variable.isComplex != 0 ? "complex" : TypeName(type->kind, 8 * type->bytes)));
}

class MatFile final : public Container {
 public:
  explicit MatFile(std::shared_ptr<OpenedMat> file) : file_(std::move(file)) {
    damage_ = AddScreened();
  }

  // What cannot be listed may be the very array that is wanted.
  absl::StatusOr<std::vector<Part>> List() override {
    RETICLE_RETURN_IF_ERROR(damage_);
    return parts_;
  }

  DecoderOr Open(const std::string& part, const Request& request) override {
    const size_t index = std::ranges::find(parts_, part, &Part::name) - parts_.begin();
    if (index == parts_.size()) return absl::NotFoundError(part);
    if (!TypeOfVariable(*found_[index].variable)) return Invalid("its values are not numbers");
    RETICLE_ASSIGN_OR_RETURN(Array array, ArrayOfVariable(file_, found_[index]));
    return DecodeMatlabArray(std::move(array), request);
  }

 private:
  // Takes the variables, as far as any damage.
  absl::Status AddScreened() {
    const InputFile& input = file_->input;
    RETICLE_ASSIGN_OR_RETURN(const std::string header, input.ReadUpTo(0, kMatHeaderBytes));
    if (std::ssize(header) < kMatHeaderBytes) return Invalid("the file is truncated");
    // The place of MATLAB's own data for objects, which matio may not read.
    const auto own_data = NumberAt<int64_t>(header, 116, header.ends_with("MI"));
    absl::Status status;
    for (int64_t offset = kMatHeaderBytes; offset < input.size();) {
      RETICLE_ASSIGN_OR_RETURN(const int64_t next,
                               ScreenMatVariable(input, offset, MatDepth::kName));
      if (!AddNext(offset) && offset != own_data) {
        status = Invalid("not all of its variables can be read: add :NAME for one that can, or ",
                         "save the images in a file of their own");
      }
      offset = next;
    }
    return status;
  }

  // Takes the file's next variable, which starts at `offset`. False if matio gives none.
  bool AddNext(int64_t offset) {
    matvar_t* variable = Mat_VarReadNextInfo(file_->mat.get());
    if (variable == nullptr) return false;
    file_->variables.emplace_back(variable, Mat_VarFree);
    // What has no name is MATLAB's own, such as the workspaces of functions.
    if (variable->name == nullptr || variable->name[0] == '\0') return true;
    Add(variable->name, {variable, offset, variable->compression != MAT_COMPRESSION_NONE});
    return true;
  }

  // A struct or a cell array is listed as what it holds: run.frames, runs(2).frames or masks{2}.
  void Add(const std::string& name, const MatVariable& found) {
    matvar_t& variable = *found.variable;
    const bool is_struct = variable.class_type == MAT_C_STRUCT;
    if (!is_struct && variable.class_type != MAT_C_CELL) {
      parts_.push_back(DescribeVariable(name, variable));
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
  std::vector<Part> parts_;
  std::vector<MatVariable> found_;  // One for each part.
  absl::Status damage_;
};

}  // namespace

ContainerOr OpenMat(InputFile file) {
  Mat_LogInitFunc("reticle", [](int /*level*/, auto* /*message*/) {});
  mat_t* mat = Mat_Open(file.path().c_str(), MAT_ACC_RDONLY);
  if (mat == nullptr) return Invalid("the MAT-file is truncated or damaged");
  return std::make_unique<MatFile>(
      std::make_shared<OpenedMat>(OpenedMat{std::move(file), {mat, Mat_Close}}));
}

}  // namespace reticle::formats
