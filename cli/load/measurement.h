// Measures one kind of work for one number of clients, with repeats and checks of the answers.
#ifndef RETICLE_CLI_LOAD_MEASUREMENT_H_
#define RETICLE_CLI_LOAD_MEASUREMENT_H_

#include <cstdint>

#include "cli/load/simulation.h"
#include "cli/load/statistics.h"
#include "cli/load/trial.h"
#include "reticle/client.h"

namespace reticle::load {

struct Case {
  Work work;
  Pace pace;
  int clients = 1;
  int repeats = 1;
  double precision = 0;  // If not 0, repeats stop when the rate is known to this fraction.
  int verify = 0;  // How many answers each repeat checks. Every client has at least one checked.
};

struct Measurement {
  Case of;
  Tally total;
  // Each repeat adds one value to each of these three means.
  RunningMean rates;
  RunningMean p50s;
  RunningMean p99s;

  int64_t verified = 0;
  int64_t mismatches = 0;
  int64_t moves = 0;
  SessionStatus session;  // The first client's, but with the frames_on of all clients and repeats.
};

// Each repeat opens new sessions.
absl::StatusOr<Measurement> Measure(const Client& client, const Case& what);

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_MEASUREMENT_H_
