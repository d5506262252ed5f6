#ifndef RETICLE_CLI_COMMANDS_STACK_OF_SCENES_H_
#define RETICLE_CLI_COMMANDS_STACK_OF_SCENES_H_

#include "formats/images/image_stack.h"
#include "reticle/session.h"

namespace reticle::cli {

// Session::ProcessStack on all the frames of files. An error of theirs, or of `take`, comes back as
// it is, and any other names the frame.
absl::Status ProcessImages(formats::ImageStack& images, Session& session, const Samples& samples,
                           const TakeRows& take);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_STACK_OF_SCENES_H_
