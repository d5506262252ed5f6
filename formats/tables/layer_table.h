// Reads the table that `--layers` names.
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
  int64_t line = 0;                   // The line of the file, from 1.
  std::optional<int64_t> frame = {};  // If unset, the row is in every frame.
  size_t file = 0;                    // An index into the table's files.
  int64_t index = 0;                  // An index into that file's images.
  SubpixelOffset offset = {};
  double angle = 0;
  double scale = 1;
  double gain = 1;
  LayerMode mode = LayerMode::kAdd;
};

struct LayerTable {
  // Each file comes once, however the rows spell its name, in the order of its first row. The files
  // have not been opened, and may not exist.
  std::vector<std::string> files;
  std::vector<LayerRow> rows;  // The rows are in the file's order, and there is at least one.
  // These columns were taken for remarks, though their names do not say so. Callers should warn.
  std::vector<std::string> ignored_columns;
};

absl::StatusOr<LayerTable> ReadLayerTable(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_LAYER_TABLE_H_
