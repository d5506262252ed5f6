// The table that `--layers` names.
#ifndef RETICLE_FORMATS_TABLES_LAYER_TABLE_H_
#define RETICLE_FORMATS_TABLES_LAYER_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"
#include "reticle/layer_mode.h"

namespace reticle::formats {

struct LayerRow {
  int64_t line = 0;                   // In the file, from 1.
  std::optional<int64_t> frame = {};  // Without one, the row is in every frame.
  size_t file = 0;                    // Among the table's files.
  int64_t index = 0;                  // Among that file's images.
  SubpixelOffset offset = {};
  double angle = 0;
  double scale = 1;
  double gain = 1;
  LayerMode mode = LayerMode::kAdd;
};

struct LayerTable {
  // Each comes once, however the rows spell its name, and in the order of its first row. They have
  // not been opened, and may not exist.
  std::vector<std::string> files;
  std::vector<LayerRow> rows;  // In the file's order; at least one.
  // Columns that were taken for remarks, though their names do not say so. Tell the user.
  std::vector<std::string> ignored_columns;
};

absl::StatusOr<LayerTable> ReadLayerTable(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_LAYER_TABLE_H_
