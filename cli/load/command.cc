#include "cli/load/command.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/load/report.h"
#include "cli/standard_output.h"
#include "util/status_macros.h"

namespace reticle::load {
namespace {

// The slowest client must reach this share of its rate, since a short run cuts off a frame or two.
constexpr double kHoldsRate = 0.98;

std::vector<Work> WorkToMeasure(const LoadOptions& options) {
  if (!options.study) return {options.work};
  std::vector<Work> all;
  for (const int32_t side : {128, 256, 512}) {
    for (const ScanKind scan : {ScanKind::kSpin, ScanKind::kConical}) {
      for (const Update update : {Update::kStatic, Update::kPoint, Update::kChanging}) {
        Work& work = all.emplace_back(options.work);
        work.reticle = {side, side};
        work.scan = scan;
        work.update = update;
      }
    }
  }
  return all;
}

absl::Status ReportTotals(std::span<const Measurement> all) {
  Tally total;
  int64_t verified = 0;
  int64_t mismatches = 0;
  SessionStatus where = all.back().session;
  where.frames_on.clear();
  for (const Measurement& measurement : all) {
    for (const auto& [address, frames] : measurement.session.frames_on)
      where.frames_on[address] += frames;
    total.Add(measurement.total);
    verified += measurement.verified;
    mismatches += measurement.mismatches;
  }
  std::cerr << absl::StrCat("reticle: ", total.frames(), " frames, ", total.errors, " errors, ",
                            verified, " answers checked, ", mismatches, " mismatches, ",
                            cli::DescribeLocation(where), "\n");
  if (mismatches > 0) return absl::DataLossError("the service gave wrong answers");
  return total.first_error;
}

}  // namespace

absl::StatusOr<int> FindGreatest(int most, const std::function<absl::StatusOr<bool>(int)>& holds) {
  int good = 0;
  for (int bad = most + 1; bad - good > 1;) {
    const int count = bad > most ? std::clamp(2 * good, 1, most) : (good + bad) / 2;
    RETICLE_ASSIGN_OR_RETURN(const bool held, holds(count));
    (held ? good : bad) = count;
  }
  return good;
}

absl::Status Run(const LoadOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(const Client client, cli::Connect(options.service));
  std::vector<Measurement> all;
  const auto measure = [&](const Work& work, int clients) -> absl::Status {
    RETICLE_ASSIGN_OR_RETURN(Measurement measurement,
                             Measure(client, {work, options.pace, clients, options.repeats,
                                              options.precision, options.verify}));
    if (!options.json) {
      std::cout << (all.empty() ? ReportHeader() : "") << ReportRow(measurement);
      RETICLE_RETURN_IF_ERROR(cli::FlushStandardOutput());
    }
    all.push_back(std::move(measurement));
    return absl::OkStatus();
  };

  std::optional<int> capacity;
  if (options.capacity) {
    const auto holds = [&](int clients) -> absl::StatusOr<bool> {
      const absl::Status status = measure(options.work, clients);
      if (absl::IsUnavailable(status) && !all.empty()) return false;  // The pool is full.
      RETICLE_RETURN_IF_ERROR(status);
      const Tally& total = all.back().total;
      // How many frames a Poisson client sends is random, so it is judged by its latency alone.
      return total.errors == 0 && total.latencies.Quantile(0.99) < options.p99_under &&
             (options.pace.poisson || total.slowest_client >= kHoldsRate * options.pace.rate);
    };
    RETICLE_ASSIGN_OR_RETURN(capacity, FindGreatest(options.clients.back(), holds));
  } else {
    for (const Work& work : WorkToMeasure(options)) {
      for (const int clients : options.clients) RETICLE_RETURN_IF_ERROR(measure(work, clients));
    }
  }

  if (options.json) {
    const auto best = std::ranges::find(all, capacity, [](const auto& m) { return m.of.clients; });
    std::cout << Json(best != all.end() ? *best : all.back(), all, capacity);
  } else if (capacity) {
    std::cout << absl::StrCat(*capacity, " clients each hold ", options.pace.rate,
                              " frames/s with p99 under ",
                              Microseconds(options.p99_under).count() / 1000, " ms\n");
  }
  std::cout.flush();
  return ReportTotals(all);
}

}  // namespace reticle::load
