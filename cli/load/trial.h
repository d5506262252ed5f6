// Times one run of many clients, each on a thread of its own.
#ifndef RETICLE_CLI_LOAD_TRIAL_H_
#define RETICLE_CLI_LOAD_TRIAL_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/load/statistics.h"
#include "reticle/node.h"

namespace reticle::load {

struct Pace {
  std::chrono::nanoseconds warm_up = std::chrono::milliseconds(500);
  std::chrono::nanoseconds duration = std::chrono::seconds(5);
  int64_t frames = 0;  // If not 0, each client measures this many frames, however long they take.

  // With a rate, frames are due on a timetable that does not wait for answers, and one that is sent
  // late is charged the delay. With no rate, each frame is sent `think` after an answer.
  double rate = 0;
  bool poisson = false;
  std::chrono::nanoseconds think{};
  int depth = 1;  // How many frames each client keeps in flight.
};

// One simulated client. Implementations decide what it sends, and to what.
class SimulatedClient {
 public:
  virtual ~SimulatedClient() = default;

  // Makes the next frame. The time that this takes is not measured.
  virtual void Prepare() = 0;
  // Sends the prepared frame and waits for its answer.
  virtual absl::StatusOr<Timings> Exchange() = 0;
  // Send and Receive are the two halves of Exchange, for a depth of more than 1.
  virtual absl::Status Send() = 0;
  virtual absl::StatusOr<Timings> Receive() = 0;

  virtual int64_t sent_bytes() const = 0;
};

struct Tally {
  Latencies latencies;
  double seconds = 0;
  double slowest_client = 0;  // The slowest client's rate, in frames a second.
  // These five fields are sums over the measured frames.
  Microseconds latency{};
  Microseconds queue{};
  Microseconds device{};
  int64_t batch_frames = 0;
  int64_t sent_bytes = 0;
  // A client stops at its first error, measured or not.
  int64_t errors = 0;
  absl::Status first_error;

  int64_t frames() const { return latencies.count(); }
  double rate() const { return seconds > 0 ? static_cast<double>(frames()) / seconds : 0; }
  // Adds every field of `other` except `seconds` and `slowest_client`.
  void Add(const Tally& other);
};

using NewSimulatedClient =
    std::function<absl::StatusOr<std::shared_ptr<SimulatedClient>>(int client)>;

// The clock starts when every client has had its first answer. The trial fails only if a client
// does not get that far. Later errors are counted in the tally.
absl::StatusOr<Tally> RunTrial(int clients, const Pace& pace, const NewSimulatedClient& new_client,
                               const std::string& title);

}  // namespace reticle::load

#endif  // RETICLE_CLI_LOAD_TRIAL_H_
