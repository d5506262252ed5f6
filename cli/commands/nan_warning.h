// Explains why a radiance is NaN. One dead pixel spoils every sample that sees it, and few people
// expect that.
#ifndef RETICLE_CLI_COMMANDS_NAN_WARNING_H_
#define RETICLE_CLI_COMMANDS_NAN_WARNING_H_

#include <cstdint>
#include <string>

#include "cli/commands/scenes.h"
#include "cli/commands/schedule.h"
#include "reticle/session.h"

namespace reticle::cli {

// Names a pixel that is not finite under the sample's window, and what can be done. The frame is
// read again, so call this only once the run's frames have all been answered.
std::string ExplainNan(const ScheduledFrame& step, int64_t sample, Scenes& scenes,
                       Session& session);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_NAN_WARNING_H_
