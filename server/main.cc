// reticled: one server for one device.

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "server/credential_watch.h"
#include "server/flags.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/metrics_endpoint.h"
#include "server/telemetry.h"
#include "util/host.h"
#include "util/process.h"
#include "util/status_macros.h"
#include "util/text.h"

// jemalloc reads its settings from this. Freed memory goes back to the kernel within a second, even
// if the node has fallen idle. Until then it must serve any thread and any size, or a crowd would
// take the node past its memory bound: hence one arena, and no limit on how loosely an extent fits.
extern "C" {
const char* malloc_conf =
    "background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0,oversize_threshold:33554432,"
    "narenas:1,lg_extent_max_active_fit:64";
}

namespace reticle::server {
namespace {

using namespace std::chrono_literals;

// An exit waits this long at most for the log to be written.
constexpr std::chrono::milliseconds kForcedExitFlushTime = 500ms;
constexpr std::chrono::milliseconds kNormalExitFlushTime = 10s;

// Blocks the signals that Serve waits for. Threads that start later inherit the mask.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Reloads the credential files every second, until one of the signals comes.
void AwaitSignal(const sigset_t& signals, CredentialWatch& credentials) {
  for (const timespec second{.tv_sec = 1}; sigtimedwait(&signals, nullptr, &second) < 0;) {
    credentials.Poll();
  }
}

// Exits without running destructors, since one might wait on the device or a peer for ever.
[[noreturn]] void ExitNow(int code) {
  FlushLog(kForcedExitFlushTime);
  std::_Exit(code);
}

absl::Status Serve(const Flags& flags, const sigset_t& signals) {
  RETICLE_ASSIGN_OR_RETURN(const ChosenBackend chosen, ChooseBackend(flags.backend));
  spdlog::info("reticled {} uses the {} back end ({}), because {}", RETICLE_VERSION,
               chosen.backend->info().name, chosen.backend->info().device, chosen.reason);
  if (const std::string& notice = chosen.backend->info().notice; !notice.empty()) {
    spdlog::warn("{}", notice);
  }

  static std::atomic<bool> device_failed = false;
  const std::unique_ptr<Metrics> metrics = Metrics::Create();
  Telemetry telemetry(*metrics, [] {
    device_failed = true;
    kill(getpid(), SIGTERM);
  });
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  RETICLE_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                           Server::Start(*chosen.backend, flags.server, telemetry));
  const engine::ServingEngine::Stats stats = server->engine().stats();
  spdlog::info("the budgets are {} of device memory and {} of host memory",
               ByteSize(stats.device_memory.budget), ByteSize(stats.host_memory.budget));

  CredentialWatch credentials(*server, *metrics);
  credentials.Poll();

  MetricsEndpoint endpoint;
  if (flags.metrics_listen != "off") {
    const auto make_page = [&] { return metrics->Scrape(server->engine()); };
    RETICLE_ASSIGN_OR_RETURN(endpoint, ServeMetrics(flags.metrics_listen, make_page));
    spdlog::info("metrics on {}", endpoint.address);
  }
  if (!server->health_address().empty()) spdlog::info("health on {}", server->health_address());
  spdlog::info("listening on {}", server->address());

  AwaitSignal(signals, credentials);
  if (device_failed) {
    // Clients fail over as their connections close. The pause lets those who watch the node's
    // health hear of the change.
    server->StopBeingHealthy();
    std::this_thread::sleep_for(200ms);
    ExitNow(kExitDeviceFailed);
  }
  spdlog::info("draining {} sessions", server->engine().stats().sessions);
  // This thread ends the process 2 s after the drain timeout, even if the device, a peer or the
  // log's reader blocks the shutdown. It keeps the logger alive, since it may run during exit.
  std::thread([logger = spdlog::default_logger(), limit = flags.drain_timeout + 2s] {
    std::this_thread::sleep_for(limit - kForcedExitFlushTime);
    logger->warn("stopped without finishing the drain");
    ExitNow(device_failed ? kExitDeviceFailed : 0);
  }).detach();
  if (!server->Drain(flags.drain_timeout)) spdlog::warn("cancelled the sessions that were left");
  if (device_failed) ExitNow(kExitDeviceFailed);
  return absl::OkStatus();
}

}  // namespace
}  // namespace reticle::server

int main(int argc, char** argv) {
  namespace server = reticle::server;
  const std::variant<server::Flags, int> flags = server::ParseFlags(argc, argv);
  if (const int* code = std::get_if<int>(&flags)) return *code;

  std::signal(SIGPIPE, SIG_IGN);
  reticle::PrepareProcess();
  const sigset_t signals = server::BlockStopSignals();
  server::StartLog(std::get<server::Flags>(flags).log_level);

  const absl::Status status = server::Serve(std::get<server::Flags>(flags), signals);
  if (status.ok()) {
    spdlog::info("stopped");
  } else {
    spdlog::critical("{}", std::string(status.message()));
  }
  server::FlushLog(server::kNormalExitFlushTime);
  if (status.ok()) return 0;
  return absl::IsInvalidArgument(status) ? server::kExitUsage : server::kExitCannotStart;
}
