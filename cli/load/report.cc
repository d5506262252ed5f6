#include "cli/load/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace reticle::load {
namespace {

using Object = nlohmann::ordered_json;

// The figures that the table and the JSON both report.
struct Figures {
  explicit Figures(const Measurement& measurement)
      : rate(measurement.rates.estimate()), total(measurement.total) {
    const Work& work = measurement.of.work;
    gigaflops = rate.mean * work.samples * static_cast<double>(2 * work.reticle.pixels() - 1) / 1e9;
    const auto frames = static_cast<double>(std::max<int64_t>(total.frames(), 1));
    bytes = static_cast<double>(total.sent_bytes) / frames;
    batch = static_cast<double>(total.batch_frames) / frames;
    queue = total.queue.count() / frames;
    device = total.device.count() / frames;
    network = total.latency.count() / frames - queue - device;
  }

  double Latency(double share) const { return total.latencies.Quantile(share).count(); }

  Estimate rate;
  const Tally& total;
  double gigaflops, bytes, batch, queue, device, network;
};

Object Interval(const RunningMean& values) {
  const Estimate estimate = values.estimate();
  if (!estimate.margin) return nullptr;
  return {estimate.mean - *estimate.margin, estimate.mean + *estimate.margin};
}

Object ToJson(const Measurement& measurement) {
  const Work& work = measurement.of.work;
  const Figures figures(measurement);
  const Tally& total = measurement.total;
  return {{"backend", measurement.session.node.backend},
          {"device", measurement.session.node.device},
          {"clients", measurement.of.clients},
          {"size", {work.reticle.height, work.reticle.width}},
          {"scan", ToString(work.scan)},
          {"update", ToString(work.update)},
          {"type", ToString(work.type)},
          {"samples", work.samples},
          {"repeats", measurement.rates.count()},
          {"seconds", total.seconds},
          {"frames", total.frames()},
          {"frames_per_second", figures.rate.mean},
          {"slowest_client_frames_per_second", total.slowest_client},
          {"useful_gflop_per_second", figures.gigaflops},
          {"latency_us",
           {{"p50", figures.Latency(0.5)},
            {"p90", figures.Latency(0.9)},
            {"p99", figures.Latency(0.99)},
            {"max", total.latencies.max().count()}}},
          {"mean_us",
           {{"queue", figures.queue}, {"device", figures.device}, {"network", figures.network}}},
          {"confidence_90",
           {{"frames_per_second", Interval(measurement.rates)},
            {"p50_us", Interval(measurement.p50s)},
            {"p99_us", Interval(measurement.p99s)}}},
          {"sent_bytes_per_frame", figures.bytes},
          {"batch_frames", figures.batch},
          {"moves", measurement.moves},
          {"frames_on", measurement.session.frames_on},
          {"errors", total.errors},
          {"verified", measurement.verified},
          {"mismatches", measurement.mismatches}};
}

}  // namespace

std::string ReportHeader() {
  return absl::StrFormat("%60s%-32s%16s%s\n", "", "  latency, us", "", "  mean, us") +
         absl::StrFormat("%-9s %-7s %-8s %7s %9s %6s %8s%8s%8s%8s%8s %9s %5s%8s%8s%8s\n", "size",
                         "scan", "update", "clients", "frames/s", "90% CI", "GFLOP/s", "p50", "p90",
                         "p99", "max", "B/frame", "batch", "queue", "device", "network");
}

std::string ReportRow(const Measurement& measurement) {
  const Work& work = measurement.of.work;
  const Figures f(measurement);
  const bool margin = f.rate.margin && f.rate.mean > 0;
  return absl::StrFormat(
      "%-9s %-7s %-8s %7d %9.1f %6s %8.1f%8.0f%8.0f%8.0f%8.0f %9.0f %5.1f%8.0f%8.0f%8.0f\n",
      absl::StrCat(work.reticle.height, "x", work.reticle.width), ToString(work.scan),
      ToString(work.update), measurement.of.clients, f.rate.mean,
      margin ? absl::StrFormat("%.1f%%", 100 * *f.rate.margin / f.rate.mean) : "-", f.gigaflops,
      f.Latency(0.5), f.Latency(0.9), f.Latency(0.99), f.total.latencies.max().count(), f.bytes,
      f.batch, f.queue, f.device, f.network);
}

std::string Json(const Measurement& headline, std::span<const Measurement> all,
                 std::optional<int> capacity) {
  Object object = ToJson(headline);
  if (capacity) object["capacity"] = *capacity;
  if (all.size() > 1) {
    for (const Measurement& measurement : all) object["cases"].push_back(ToJson(measurement));
    for (const char* count : {"frames", "errors", "verified", "mismatches"}) {
      int64_t sum = 0;
      for (const Object& one : object["cases"]) sum += one[count].get<int64_t>();
      object[count] = sum;
    }
  }
  return object.dump(2, ' ', /*ensure_ascii=*/false, Object::error_handler_t::replace) + "\n";
}

}  // namespace reticle::load
