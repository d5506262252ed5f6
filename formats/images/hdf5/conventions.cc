#include "formats/images/hdf5/conventions.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "formats/errors.h"
#include "formats/images/hdf5/handle.h"
#include "util/status_macros.h"

namespace reticle::formats {
namespace {

// Returns the path of the group that holds `path`, with its last slash.
std::string GroupOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Leaves `number` as it is if there is no such attribute.
absl::Status ReadScalingAttribute(hid_t dataset, const char* name, double& number) {
  RETICLE_ASSIGN_OR_RETURN(const std::vector<long double> numbers,
                           NumbersInAttribute(dataset, name));
  if (numbers.size() > 1) return Invalid("the attribute ", name, " has several values", kRawHint);
  if (!numbers.empty()) number = static_cast<double>(numbers.front());
  return absl::OkStatus();
}

// Reads a number from the dataset at `path`, or leaves `number` as it is if there is none.
absl::Status ReadScalingField(hid_t file, const std::string& path, double& number) {
  const Hdf5Handle field = OpenObject(file, path);
  if (!field.valid() ||
      (ValuesIn(field.get()) == 1 &&
       H5Dread(field.get(), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number) >= 0)) {
    return absl::OkStatus();
  }
  return Invalid("the scaling in ", Printable(path), " is not one number", kRawHint);
}

// Returns what netCDF writes for a missing value in a variable with no _FillValue. Bytes have too
// few values to spare one, so netCDF's guide has readers take theirs as data.
std::optional<long double> DefaultFill(StoredType type) {
  if (type.bytes == 1) return std::nullopt;
  if (type.kind == StoredType::kFloat) return 0x1.Ep122L;
  const long double values = std::ldexp(1.0L, 8 * type.bytes);
  const int spared = type.bytes == 8 ? 2 : 1;
  return type.kind == StoredType::kSigned ? spared - values / 2 : values - spared;
}

bool IsNetCdfVariable(hid_t dataset) {
  return H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
         H5Aexists(dataset, "_Netcdf4Coordinates") > 0 || H5Aexists(dataset, "_Netcdf4Dimid") > 0;
}

// Reads valid_min, valid_max or valid_range. If the values are integers and the limits are floats,
// the limits apply after scaling, and are ignored.
absl::StatusOr<std::vector<long double>> StoredLimits(hid_t dataset, const char* name,
                                                      StoredType type) {
  if (type.kind != StoredType::kFloat && H5Aexists(dataset, name) > 0) {
    const Hdf5Handle attribute(H5Aopen(dataset, name, H5P_DEFAULT));
    if (H5Tget_class(Hdf5Handle(H5Aget_type(attribute.get())).get()) != H5T_INTEGER) {
      return std::vector<long double>();
    }
  }
  return NumbersInAttribute(dataset, name);
}

absl::Status AddCfAttributes(hid_t dataset, Layout& values, Calibration& calibration) {
  RETICLE_RETURN_IF_ERROR(
      ReadScalingAttribute(dataset, "scale_factor", calibration.scalings[0].scale));
  RETICLE_RETURN_IF_ERROR(
      ReadScalingAttribute(dataset, "add_offset", calibration.scalings[0].offset));
  StoredType& type = values.type;
  AbsentValues& absent = calibration.absent_values;
  RETICLE_ASSIGN_OR_RETURN(absent.each, NumbersInAttribute(dataset, "_FillValue"));
  if (const auto fill = DefaultFill(type);
      fill && absent.each.empty() && IsNetCdfVariable(dataset)) {
    absent.each = {*fill};
  }
  RETICLE_ASSIGN_OR_RETURN(const auto missing, NumbersInAttribute(dataset, "missing_value"));
  absent.each.insert(absent.each.end(), missing.begin(), missing.end());
  for (const char* name : {"valid_min", "valid_max", "valid_range"}) {
    RETICLE_ASSIGN_OR_RETURN(const auto limits, StoredLimits(dataset, name, type));
    const bool is_range = absl::EndsWith(name, "range");
    if (limits.size() != (is_range ? 2U : 1U)) continue;
    if (is_range || absl::EndsWith(name, "min")) absent.least = limits.front();
    if (is_range || absl::EndsWith(name, "max")) absent.greatest = limits.back();
  }

  // _Unsigned changes the signedness of the values, and of the attributes that were read above.
  const bool was_signed = type.kind == StoredType::kSigned;
  if ((was_signed || type.kind == StoredType::kUnsigned) &&
      absl::EqualsIgnoreCase(TextAttribute(dataset, "_Unsigned"), was_signed ? "true" : "false")) {
    type.kind = was_signed ? StoredType::kUnsigned : StoredType::kSigned;
    values.type_name = TypeName(type);
    const long double range = std::ldexp(1.0L, 8 * type.bytes);
    const auto reread = [&](long double& number) {
      if (was_signed ? number < 0 : number >= range / 2) number += was_signed ? range : -range;
    };
    std::ranges::for_each(absent.each, reread);
    reread(absent.least);
    reread(absent.greatest);
  }
  return absl::OkStatus();
}

// NeXus adds its offset first. Both numbers are fields beside the data, or in older files its
// attributes.
absl::Status AddNexusScaling(hid_t file, const std::string& path, hid_t dataset, Scaling& scaling) {
  Scaling nexus;
  if (H5Aexists(dataset, "scaling_factor") > 0) {
    RETICLE_RETURN_IF_ERROR(ReadScalingAttribute(dataset, "scaling_factor", nexus.scale));
    RETICLE_RETURN_IF_ERROR(ReadScalingAttribute(dataset, "offset", nexus.shift));
  }
  const std::string group = GroupOf(path);
  std::vector<std::string> prefixes;
  if (IsInNexusGroup(file, path, "NXdata")) {
    // Fields named just "scaling_factor" and "offset" apply to the group's signal.
    const std::string signal = TextAttribute(OpenObject(file, group).get(), "signal");
    if (signal.empty() || group + signal == path) prefixes.push_back(group);
  }
  if (H5Aexists_by_name(file, group.c_str(), "NX_class", H5P_DEFAULT) > 0)
    prefixes.push_back(path + "_");
  for (const std::string& prefix : prefixes) {
    RETICLE_RETURN_IF_ERROR(ReadScalingField(file, prefix + "scaling_factor", nexus.scale));
    RETICLE_RETURN_IF_ERROR(ReadScalingField(file, prefix + "offset", nexus.shift));
  }
  if (nexus == Scaling{}) return absl::OkStatus();
  if (scaling != Scaling{}) return Invalid("it is scaled by both CF's rule and NeXus's", kRawHint);
  scaling = nexus;
  return absl::OkStatus();
}

// Reads the detector's mask of bad pixels, for a stack of these sides. It is null if there is none.
absl::StatusOr<FindAbsent> ReadPixelMask(hid_t file, const Sides& sides) {
  for (const char* path : {"/entry/instrument/detector/pixel_mask",
                           "/entry/instrument/detector/detectorSpecific/pixel_mask"}) {
    absl::StatusOr<Dataset> mask = OpenDataset(file, path);
    if (absl::IsNotFound(mask.status())) continue;
    RETICLE_RETURN_IF_ERROR(Within(path, mask.status()));
    const Array& stored = mask->stored;
    if (stored.sides.size() != 2 || stored.values.type.kind == StoredType::kFloat ||
        !std::equal(stored.sides.begin(), stored.sides.end(), sides.end() - 2)) {
      return Invalid(path, " is not integers of a frame's shape", kRawHint);
    }
    const auto find = [stored, is_bad = std::vector<uint8_t>()](const Box& box,
                                                                std::span<uint8_t> flags) mutable {
      const int64_t width = stored.sides[1];
      if (is_bad.empty()) {  // The mask is read late, since the frames may be past the limits.
        const int bytes = stored.values.type.bytes;
        std::vector<std::byte> words(CappedProduct(stored.sides, bytes));
        RETICLE_RETURN_IF_ERROR(stored.read({{0, 0}, stored.sides}, words));
        // Only the low 16 bits reject a pixel. The others are notes, such as "virtual".
        for (size_t at = 0; at < words.size(); at += bytes) {
          const std::byte low_bits = words[at] | words[at + std::min(bytes - 1, 1)];
          is_bad.push_back(low_bits != std::byte{0} ? 1 : 0);
        }
      }
      const int64_t rows = box.count.end()[-2];
      const int64_t columns = box.count.back();
      for (int64_t row = 0; row * columns < std::ssize(flags); ++row) {
        const uint8_t* bad = &is_bad[(box.start.end()[-2] + row % rows) * width + box.start.back()];
        const std::span run = flags.subspan(row * columns, columns);
        std::transform(run.begin(), run.end(), bad, run.begin(), std::bit_or());
      }
      return absl::OkStatus();
    };
    return FindAbsent(find);
  }
  return FindAbsent();
}

}  // namespace

bool IsInNexusGroup(hid_t file, const std::string& path, const char* nx_class) {
  return TextAttribute(OpenObject(file, GroupOf(path)).get(), "NX_class") == nx_class;
}

absl::StatusOr<Array> ApplyConventions(hid_t file, const std::string& path, Dataset dataset,
                                       const ImageRequest& request) {
  Array& stored = dataset.stored;
  if (request.name.is_raw() || stored.sides.empty()) return std::move(stored);
  Calibration calibration;
  if (dataset.find_unwritten)
    calibration.absent_places.push_back(std::move(dataset.find_unwritten));
  const Hdf5Handle object = OpenObject(file, path);
  RETICLE_RETURN_IF_ERROR(AddCfAttributes(object.get(), stored.values, calibration));
  RETICLE_RETURN_IF_ERROR(AddNexusScaling(file, path, object.get(), calibration.scalings[0]));
  if (absl::StartsWith(path + "/", absl::StrCat(kEntryData, "/"))) {
    if (stored.values.type == StoredType{StoredType::kUnsigned, 4}) {
      calibration.absent_values.each.push_back(UINT32_MAX);
    }
    if (stored.sides.size() >= 2 &&
        (path == kEntryData || absl::StartsWith(path, absl::StrCat(kEntryData, "/data")))) {
      RETICLE_ASSIGN_OR_RETURN(FindAbsent masked, ReadPixelMask(file, stored.sides));
      if (masked) calibration.absent_places.push_back(std::move(masked));
    }
  }
  return Calibrate(std::move(stored), std::move(calibration), request);
}

}  // namespace reticle::formats
