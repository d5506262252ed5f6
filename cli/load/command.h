// Implements `reticle load`, which measures a service under simulated clients.
#ifndef RETICLE_CLI_LOAD_COMMAND_H_
#define RETICLE_CLI_LOAD_COMMAND_H_

#include <chrono>
#include <functional>
#include <vector>

#include "cli/load/simulation.h"
#include "cli/load/trial.h"
#include "cli/service.h"

namespace reticle::load {

struct LoadOptions {
  Work work;
  Pace pace;
  std::vector<int> clients = {1};
  int repeats = 1;
  double precision = 0;
  int verify = 64;
  bool json = false;
  bool study = false;
  bool capacity = false;
  std::chrono::nanoseconds p99_under = std::chrono::milliseconds(4);
  cli::ServiceOptions service;
};

// Prints the report, and then fails if any measurement had an error or a wrong answer.
absl::Status Run(const LoadOptions& options);

// Returns the greatest count up to `most` that `holds`, or 0, by doubling and then bisection.
absl::StatusOr<int> FindGreatest(int most, const std::function<absl::StatusOr<bool>(int)>& holds);

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_COMMAND_H_
