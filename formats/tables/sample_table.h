// Reads the tables that `reticle run --samples` and `--frame-offsets` name.
#ifndef RETICLE_FORMATS_TABLES_SAMPLE_TABLE_H_
#define RETICLE_FORMATS_TABLES_SAMPLE_TABLE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct SampleRow {
  int64_t line = 0;  // The line of the file, from 1.
  int64_t frame = 0;
  int32_t reticle = 0;
  SubpixelOffset offset;
  double angle = 0;
};

struct SampleTable {
  bool has_frames = false;       // If false, the rows apply to every frame.
  bool has_angles = false;       // If true, the rows give angles and not reticles.
  std::vector<SampleRow> rows;   // The rows are in the file's order, and there is at least one.
  std::vector<std::string> ids;  // One for each row, or none.
};

// Is called after each row with a lower bound on the rows in its frame. An error stops the reading.
using CheckRowCount = std::function<absl::Status(int64_t rows)>;

// With `has_one_reticle`, the table may have neither reticles nor angles.
absl::StatusOr<SampleTable> ReadSampleTable(const std::filesystem::path& path,
                                            const CheckRowCount& check = {},
                                            bool has_one_reticle = false);

// Reads a table of each frame's own offset. With no frame column, its rows are frames 0, 1, 2...
absl::StatusOr<std::vector<SampleRow>> ReadOffsetTable(const std::filesystem::path& path);

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_SAMPLE_TABLE_H_
