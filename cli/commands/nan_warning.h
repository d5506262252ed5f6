// Why a radiance is NaN. A dead pixel spoils every window that covers it, even behind an opaque
// part of the reticle, and few people expect that.
#ifndef RETICLE_CLI_COMMANDS_NAN_WARNING_H_
#define RETICLE_CLI_COMMANDS_NAN_WARNING_H_

#include <cstdint>
#include <string>

#include "cli/commands/scenes.h"
#include "cli/commands/schedule.h"
#include "reticle/session.h"

namespace reticle::cli {

// Names a pixel that is not finite under that sample's window, and what can be done. It reads the
// frame again, so call it once the run's frames have all been answered.
std::string ExplainNan(const Schedule::Step& step, int64_t sample, Scenes& scenes,
                       Session& session);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_NAN_WARNING_H_
