// Opens the files to which `reticle run` writes its signal and its plot.
#ifndef RETICLE_CLI_COMMANDS_RUN_OUTPUTS_H_
#define RETICLE_CLI_COMMANDS_RUN_OUTPUTS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands/commands.h"
#include "cli/commands/sampler.h"
#include "cli/commands/schedule.h"
#include "formats/output/signal_writer.h"

namespace reticle::cli {

using Writers = std::vector<std::unique_ptr<formats::SignalWriter>>;

// An output that is also one of the inputs is refused.
absl::StatusOr<Writers> OpenWriters(const RunOptions& options, const Scenes& scenes,
                                    const Sampler& sampler, const Schedule& schedule);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_RUN_OUTPUTS_H_
