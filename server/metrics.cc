#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "core/numerics/summation.h"
#include "server/log.h"

namespace reticle::server {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::Labels;
using prometheus::Registry;

double Seconds(engine::Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

auto& Counters(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

auto& Gauges(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

// A counter for each status code. All exist from the start, so that a first error shows as a rise.
class ByCode {
 public:
  ByCode(Registry& registry, const char* name, const char* help) {
    auto& family = Counters(registry, name, help);
    for (size_t code = 0; code < counters_.size(); ++code) {
      counters_[code] =
          &family.Add({{"code", absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}});
    }
  }

  void Count(const absl::Status& status, int64_t times = 1) {
    counters_[static_cast<size_t>(status.code())]->Increment(static_cast<double>(times));
  }

 private:
  std::array<Counter*, static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1> counters_{};
};

// Returns the series that are read from the engine and the log at each scrape.
std::vector<prometheus::MetricFamily> CollectGauges(const engine::ServingEngine& engine) {
  Registry registry;
  const auto family = [&](const char* name, const char* help) -> auto& {
    return Gauges(registry, name, help);
  };
  const auto set = [](auto& gauges, auto value, const Labels& labels = {}) {
    gauges.Add(labels).Set(static_cast<double>(value));
  };
  const engine::ServingEngine::Stats stats = engine.stats();
  const NodeInfo& node = engine.node();
  set(family("reticle_info", "Always 1; the labels describe the node."), 1,
      {{"version", node.version},
       {"backend", node.backend},
       {"device", node.device},
       {"numerics_version", absl::StrCat(kNumericsVersion)}});
  set(family("reticle_sessions", "Open streams."), stats.sessions);
  set(family("reticle_sessions_limit", "The most streams allowed."), node.limits.sessions);
  set(family("reticle_busy_sessions", "Sessions, each by the share of its time that it has work."),
      stats.load.busy_sessions);
  set(family("reticle_speed", "How many processor cores the device is worth."), stats.load.speed);
  set(family("reticle_queued_frames", "Frames taken and not yet computed."), stats.queued_frames);
  set(family("reticle_lanes", "Batches that can run at once."), stats.lanes);
  set(family("reticle_sets", "Reticle sets on the device."), stats.store.sets);
  set(family("reticle_set_references", "Sets attached, over all sessions."), stats.store.leases);
  set(family("reticle_cached_bytes", "Device memory in sets that no session is using."),
      stats.store.cached_bytes);
  Counters(registry, "reticle_log_lines_dropped_total", "Lines that standard error did not take.")
      .Add({})
      .Increment(static_cast<double>(DroppedLogLines()));
  auto& used = family("reticle_memory_used_bytes", "Memory reserved, cached sets included.");
  auto& budget = family("reticle_memory_budget_bytes", "Memory that may be reserved.");
  for (const auto& [name, memory] :
       {std::pair("device", stats.device_memory), std::pair("host", stats.host_memory)}) {
    set(used, memory.used, {{"memory", name}});
    set(budget, memory.budget, {{"memory", name}});
  }
  return registry.Collect();
}

class PrometheusMetrics final : public Metrics {
 public:
  std::string Scrape(const engine::ServingEngine& engine) override {
    const auto start = std::chrono::steady_clock::now();
    const prometheus::TextSerializer serializer;
    std::string text =
        serializer.Serialize(registry_.Collect()) + serializer.Serialize(CollectGauges(engine));
    scrapes_.Increment();
    scraped_bytes_.Increment(static_cast<double>(text.size()));
    scrape_micros_.Observe(1e6 * Seconds(std::chrono::steady_clock::now() - start));
    return text;
  }

  void SetCertificateExpiry(absl::Time expiry) override {
    certificate_expiry_.Add({}).Set(static_cast<double>(absl::ToUnixSeconds(expiry)));
  }

  void SetFileRefused(const char* file, bool refused) override {
    file_refused_.Add({{"file", file}}).Set(refused ? 1 : 0);
  }

  void SessionOpened(const engine::Caller& /*caller*/, const SessionInfo& /*session*/) override {
    sessions_opened_.Increment();
  }

  void SessionEnded(const engine::Caller& /*caller*/, const SessionInfo& /*session*/,
                    const absl::Status& status) override {
    streams_.Count(status);
  }

  void SetAttached(const absl::Status& status, bool cached) override {
    attachments_.Count(status);
    if (status.ok()) (cached ? cache_hits_ : cache_misses_).Increment();
  }

  void SetEvicted() override { evictions_.Increment(); }

  void FrameAnswered(const Answer& answer, const engine::WorkDone& work) override {
    frames_.Count(answer.status, work.frames);
    if (work.layers > 0) layers_.Increment(static_cast<double>(work.layers));
    if (work.samples > 0) {
      samples_.Increment(static_cast<double>(work.samples));
      const double flop =
          static_cast<double>(work.sums) * static_cast<double>(2 * work.reticle_pixels - 1);
      flop_.Increment(flop);
      if (work.kept_share > 0) kept_flop_.Increment(flop * work.kept_share);
      if (work.zero_share > 0) zero_flop_.Increment(flop * work.zero_share);
    }
    queue_.Observe(Seconds(answer.timings.queue));
    device_.Observe(Seconds(answer.timings.device));
  }

  void BatchRan(int frames, engine::Duration taken) override {
    batch_frames_.Observe(frames);
    busy_.Increment(Seconds(taken));
  }

  void ReplySent(engine::Duration taken) override { send_.Observe(Seconds(taken)); }
  void BytesReceived(int64_t bytes) override { received_.Increment(static_cast<double>(bytes)); }
  void BytesSent(int64_t bytes) override { sent_.Increment(static_cast<double>(bytes)); }

 private:
  Counter& Count(const char* name, const char* help) {
    return Counters(registry_, name, help).Add({});
  }

  Histogram& Stage(const char* name) {
    return stages_.Add({{"stage", name}},
                       Histogram::BucketBoundaries{1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3,
                                                   2.5e-3, 5e-3, 1e-2, 2.5e-2, 0.1, 0.25, 1, 10});
  }

  Registry registry_;

  ByCode frames_{registry_, "reticle_frames_total", "Frames answered, alone or in stacks."};
  ByCode streams_{registry_, "reticle_streams_ended_total", "Streams ended or refused."};
  ByCode attachments_{registry_, "reticle_attachments_total", "Requests to attach a set."};
  Counter& sessions_opened_ = Count("reticle_sessions_opened_total", "Sessions opened.");
  Counter& samples_ = Count("reticle_samples_total", "Radiances computed.");
  Counter& layers_ = Count("reticle_layers_total", "Layers in the frames answered.");
  Counter& flop_ = Count("reticle_useful_flop_total",
                         "Samples times (2 x reticle pixels - 1). One between pixels counts for "
                         "each of its neighbours.");
  prometheus::Family<Counter>& saved_flop_ = Counters(
      registry_, "reticle_saved_flop_total", "The part of the useful flop that was not computed.");
  Counter& kept_flop_ = saved_flop_.Add({{"shortcut", "kept_sums"}});
  Counter& zero_flop_ = saved_flop_.Add({{"shortcut", "zero_tiles"}});
  Counter& received_ = Count("reticle_received_bytes_total", "Bytes of ProcessScene requests.");
  Counter& sent_ = Count("reticle_sent_bytes_total", "Bytes of ProcessScene responses.");
  Counter& cache_hits_ = Count("reticle_cache_hits_total", "Sets attached that the node had.");
  Counter& cache_misses_ =
      Count("reticle_cache_misses_total", "Sets uploaded or made to be attached.");
  Counter& evictions_ = Count("reticle_cache_evictions_total", "Unused sets dropped to make room.");
  Counter& busy_ = Count("reticle_lane_busy_seconds_total", "Time in batches, over all lanes.");

  prometheus::Family<prometheus::Gauge>& certificate_expiry_ =
      Gauges(registry_, "reticle_certificate_expiry_timestamp_seconds",
             "When the first certificate of the chain in use expires.");
  prometheus::Family<prometheus::Gauge>& file_refused_ =
      Gauges(registry_, "reticle_credential_file_refused",
             "1 while the file is unusable, and its old contents stay.");

  // These describe the scrapes, under the names that prometheus-cpp's own server would give them.
  Counter& scrapes_ = Count("exposer_scrapes_total", "Scrapes served.");
  Counter& scraped_bytes_ = Count("exposer_transferred_bytes_total", "Bytes of scrapes served.");
  prometheus::Summary& scrape_micros_ =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("Microseconds to make a scrape's page.")
          .Register(registry_)
          .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});

  prometheus::Family<Histogram>& stages_ = prometheus::BuildHistogram()
                                               .Name("reticle_stage_seconds")
                                               .Help("Time in each stage of answering.")
                                               .Register(registry_);
  Histogram& queue_ = Stage("queue");
  Histogram& device_ = Stage("device");
  Histogram& send_ = Stage("send");
  Histogram& batch_frames_ = prometheus::BuildHistogram()
                                 .Name("reticle_batch_frames")
                                 .Help("Frames in a batch.")
                                 .Register(registry_)
                                 .Add({}, Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32});
};

}  // namespace

std::unique_ptr<Metrics> Metrics::Create() { return std::make_unique<PrometheusMetrics>(); }

}  // namespace reticle::server
