// Turns the table that --layers names into the layers of each frame.
#ifndef RETICLE_CLI_COMMANDS_LAYER_FILE_H_
#define RETICLE_CLI_COMMANDS_LAYER_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/commands/connection.h"
#include "cli/commands/layer_images.h"
#include "formats/tables/layer_table.h"
#include "reticle/frame.h"

namespace reticle::cli {

// A row that applies to every frame is stored once, so memory does not grow with the number of
// frames. Errors name the table's line.
class LayerFile {
 public:
  // Warns on standard error of any column that is ignored.
  static absl::StatusOr<LayerFile> Open(const std::string& path);

  const std::string& path() const { return path_; }
  const std::vector<std::string>& image_files() const { return images_->files_read(); }

  // Returns the first row that names the greatest frame, or null if no row names any.
  const formats::LayerRow* last_frame_row() const;

  // Checks the table against the limits of a session that also needs `other_sets` other sets.
  absl::Status Check(const Limits& limits, int32_t other_sets) const;
  absl::Status Attach(Connection& connection);

  // Returns the frame's layers in the table's order, until the next call. Call Attach first.
  std::span<const Layer> In(int64_t frame);

 private:
  using Places = std::vector<size_t>;

  LayerFile() = default;

  std::span<const size_t> RowsNaming(int64_t frame) const;
  Places RowsIn(int64_t frame) const;
  // Returns the images of each set. A session has few sets, so images of one shape share a set.
  std::vector<Places> GroupIntoSets(const Limits& limits) const;

  absl::Status CheckLayerCounts(const Limits& limits) const;
  absl::Status CheckSets(const Limits& limits, int32_t other_sets) const;

  std::string path_;
  formats::LayerTable table_;
  std::shared_ptr<LayerImages> images_;  // Shared with the sets, which reload after a move.
  Places in_every_frame_;                // Row numbers, in the table's order.
  Places in_one_frame_;                  // Row numbers, by frame and then in the table's order.
  std::vector<Layer> layer_of_row_;
  std::vector<Layer> frame_;
};

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_LAYER_FILE_H_
