#include "cli/load/trial.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <latch>
#include <random>
#include <thread>

#include "cli/progress_bar.h"
#include "util/status_macros.h"

namespace reticle::load {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Says when one client's frames are due.
class Timetable {
 public:
  Timetable(const Pace& pace, Clock::time_point start, int client)
      : pace_(pace), start_(start), random_(client) {
    // Clients are out of step with each other, as separate simulations would be.
    if (pace.rate > 0) offset_ = std::uniform_real_distribution(0.0, 1 / pace.rate)(random_);
  }

  Clock::time_point Next() {
    if (pace_.rate == 0) return Clock::now() + pace_.think;
    const double gap =
        pace_.poisson ? std::exponential_distribution(pace_.rate)(random_) : 1 / pace_.rate;
    return start_ + std::chrono::duration_cast<Clock::duration>(
                        Seconds(std::exchange(offset_, offset_ + gap)));
  }

 private:
  const Pace& pace_;
  const Clock::time_point start_;
  std::mt19937_64 random_;
  double offset_ = 0;
};

class TimedClient {
 public:
  explicit TimedClient(const Pace& pace) : pace_(pace) {}

  absl::Status Join(const NewSimulatedClient& new_client, int client) {
    RETICLE_ASSIGN_OR_RETURN(simulated_, new_client(client));
    simulated_->Prepare();
    return simulated_->Exchange().status();
  }

  // A frame counts if it is answered after the warm-up. The last may be answered after the end, and
  // counts too, or a stall across the end would go unseen.
  absl::Status Play(Clock::time_point start, int client) {
    prctl(PR_SET_TIMERSLACK, 1UL);  // By default every sleep overruns by 50 microseconds.
    measure_from_ = last_answer_ = start + pace_.warm_up;
    Timetable timetable(pace_, start, client);
    while (true) {
      simulated_->Prepare();
      Clock::time_point due = timetable.Next();
      const bool over =
          pace_.frames > 0
              ? tally.frames() > 0 && tally.frames() + std::ssize(in_flight_) >= pace_.frames
              : std::max(due, Clock::now()) >= measure_from_ + pace_.duration;
      if (over) break;
      std::this_thread::sleep_until(due);
      if (pace_.rate == 0) due = Clock::now();
      RETICLE_RETURN_IF_ERROR(SendFrame(due));
    }
    while (!in_flight_.empty()) RETICLE_RETURN_IF_ERROR(RecordAnswer(simulated_->Receive()));
    return absl::OkStatus();
  }

  double Elapsed() const {
    const Seconds until_last = last_answer_ - measure_from_;
    return (pace_.frames > 0 ? until_last : std::max<Seconds>(until_last, pace_.duration)).count();
  }

  Tally tally;
  // A copy of tally.frames() that the progress bar's thread may read.
  std::atomic<int64_t> shown = 0;

 private:
  struct SentFrame {
    Clock::time_point due;
    int64_t bytes = 0;
  };

  absl::Status SendFrame(Clock::time_point due) {
    const int64_t before = simulated_->sent_bytes();
    if (pace_.depth == 1) {
      const absl::StatusOr<Timings> timings = simulated_->Exchange();
      in_flight_.push_back({due, simulated_->sent_bytes() - before});
      return RecordAnswer(timings);
    }
    RETICLE_RETURN_IF_ERROR(simulated_->Send());
    in_flight_.push_back({due, simulated_->sent_bytes() - before});
    return std::ssize(in_flight_) < pace_.depth ? absl::OkStatus()
                                                : RecordAnswer(simulated_->Receive());
  }

  absl::Status RecordAnswer(const absl::StatusOr<Timings>& timings) {
    RETICLE_RETURN_IF_ERROR(timings.status());
    const Clock::time_point now = Clock::now();
    const SentFrame sent = in_flight_.front();
    in_flight_.pop_front();
    if (now < measure_from_ || (pace_.frames > 0 && tally.frames() == pace_.frames))
      return absl::OkStatus();
    last_answer_ = now;
    tally.latencies.Add(now - sent.due);
    tally.latency += now - sent.due;
    tally.queue += timings->queue;
    tally.device += timings->device;
    tally.batch_frames += timings->batch_frames;
    tally.sent_bytes += sent.bytes;
    shown.store(tally.frames(), std::memory_order_relaxed);
    return absl::OkStatus();
  }

  const Pace& pace_;
  std::shared_ptr<SimulatedClient> simulated_;
  std::deque<SentFrame> in_flight_;
  Clock::time_point measure_from_;
  Clock::time_point last_answer_;
};

}  // namespace

void Tally::Add(const Tally& other) {
  latencies.Merge(other.latencies);
  latency += other.latency;
  queue += other.queue;
  device += other.device;
  batch_frames += other.batch_frames;
  sent_bytes += other.sent_bytes;
  errors += other.errors;
  first_error.Update(other.first_error);
}

absl::StatusOr<Tally> RunTrial(int clients, const Pace& pace, const NewSimulatedClient& new_client,
                               const std::string& title) {
  std::deque<TimedClient> runners;
  std::latch joined(clients);
  // `starter` gives the threads the start time, or nullopt if the trial is called off.
  std::promise<std::optional<Clock::time_point>> starter;
  std::vector<std::future<void>> threads;
  const auto signal = starter.get_future().share();
  for (int client = 0; client < clients; ++client) {
    TimedClient& runner = runners.emplace_back(pace);
    threads.push_back(std::async(std::launch::async, [&, signal, client] {
      runner.tally.first_error = runner.Join(new_client, client);
      joined.count_down();
      if (!signal.get()) return;
      runner.tally.first_error = runner.Play(*signal.get(), client);
      runner.tally.errors = runner.tally.first_error.ok() ? 0 : 1;
    }));
  }
  joined.wait();
  absl::Status refused;
  for (const TimedClient& runner : runners) refused.Update(runner.tally.first_error);
  const Clock::time_point start = Clock::now();
  starter.set_value(refused.ok() ? std::optional(start) : std::nullopt);
  RETICLE_RETURN_IF_ERROR(refused);

  cli::ProgressBar progress(title);
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready) {
      int64_t frames = 0;
      for (const TimedClient& runner : runners)
        frames += runner.shown.load(std::memory_order_relaxed);
      progress.ShowFraction(
          pace.frames > 0 ? static_cast<double>(frames) / static_cast<double>(pace.frames * clients)
                          : Seconds(Clock::now() - start) / (pace.warm_up + pace.duration),
          frames);
    }
  }

  Tally total;
  for (TimedClient& runner : runners) {
    runner.tally.seconds = runner.Elapsed();
    total.Add(runner.tally);
    total.seconds = std::max(total.seconds, runner.tally.seconds);
  }
  const auto rate = [](const TimedClient& runner) { return runner.tally.rate(); };
  total.slowest_client = rate(*std::ranges::min_element(runners, {}, rate));
  return total;
}

}  // namespace reticle::load
