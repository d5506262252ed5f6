// Where the signal of `reticle run` goes.
#ifndef RETICLE_CLI_COMMANDS_RUN_OUTPUTS_H_
#define RETICLE_CLI_COMMANDS_RUN_OUTPUTS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands/commands.h"
#include "cli/commands/mask_file.h"
#include "cli/commands/schedule.h"
#include "formats/output/signal_writer.h"

namespace reticle::cli {

using Writers = std::vector<std::unique_ptr<formats::SignalWriter>>;

// It refuses an output that is one of the inputs.
absl::StatusOr<Writers> OpenWriters(const RunOptions& options, const RunBounds& bounds,
                                    const MaskFile& masks, const Schedule& schedule);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_RUN_OUTPUTS_H_
