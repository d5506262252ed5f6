#ifndef RETICLE_CLI_COMMANDS_ATTACH_H_
#define RETICLE_CLI_COMMANDS_ATTACH_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/functional/function_ref.h"
#include "cli/commands/connection.h"
#include "reticle/reticle_set.h"

namespace reticle::cli {

// Makes a set under `check`. The set tells `on_read` of each image that it loads.
using OnRead = std::function<void(int32_t index)>;
using MakeSet =
    absl::FunctionRef<absl::StatusOr<ReticleSet>(const SetCheck& check, const OnRead& on_read)>;

// Attaches a set of `count` images, or with a recipe a template, and shows the progress in `unit`.
// One that the pool could never take is refused as soon as that is certain.
absl::StatusOr<SetId> AttachSet(MakeSet make, int32_t count, const char* unit,
                                const std::optional<Recipe>& recipe, Connection& connection);

}  // namespace reticle::cli

#endif  // RETICLE_CLI_COMMANDS_ATTACH_H_
