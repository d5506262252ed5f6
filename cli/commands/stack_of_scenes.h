// Sends frames of image files through a session as one stack.
#ifndef RETICLE_CLI_COMMANDS_STACK_OF_SCENES_H_
#define RETICLE_CLI_COMMANDS_STACK_OF_SCENES_H_

#include "cli/commands/frame_stacks.h"
#include "formats/images/image_stack.h"
#include "reticle/session.h"

namespace reticle::cli {

// Errors from `images` or `take` are returned unchanged, and any other names the frame. `in_place`
// says that the session has no target. `take` is given the frames' numbers in `images`.
absl::Status ProcessImages(formats::ImageStack& images, Session& session, const FrameStack& stack,
                           bool in_place, const TakeRows& take);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_STACK_OF_SCENES_H_
