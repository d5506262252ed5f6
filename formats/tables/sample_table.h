// The table that `reticle run --samples` names.
#ifndef RETICLE_FORMATS_TABLES_SAMPLE_TABLE_H_
#define RETICLE_FORMATS_TABLES_SAMPLE_TABLE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/geometry.h"

namespace reticle::formats {

struct SampleRow {
  int64_t line = 0;  // In the file, from 1.
  int64_t frame = 0;
  int32_t reticle = 0;
  SubpixelOffset offset;
  double angle = 0;
};

struct SampleTable {
  bool has_frames = false;      // If not, the rows apply to every frame.
  bool has_angles = false;      // If so, the rows give angles and not reticles.
  std::vector<SampleRow> rows;  // In the file's order; at least one.
};

// Told after each row that its frame has at least so many. An error leaves the rest unread.
using CheckRowCount = std::function<absl::Status(int64_t rows)>;

absl::StatusOr<SampleTable> ReadSampleTable(const std::filesystem::path& path,
                                            const CheckRowCount& check = {});

}  // namespace reticle::formats

#endif  // RETICLE_FORMATS_TABLES_SAMPLE_TABLE_H_
