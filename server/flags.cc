#include "server/flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/str_cat.h"
#include "core/model/limit_checks.h"
#include "proto/address.h"
#include "server/rpc/framing.h"
#include "util/number_flags.h"

namespace reticle::server {
namespace {

using namespace std::chrono_literals;

template <typename T>
CLI::Option* AddBytes(CLI::App& app, const char* name, T& value, const char* help) {
  return app.add_option(name, value, help)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 50).description(""))
      ->type_name("BYTES");
}

void AddLimits(CLI::App& app, engine::Options& options) {
  app.option_defaults()->group("Limits (BYTES may be written as 512MiB or 20GiB)");
  const Limits widest = WidestLimits();
  const auto add = [&]<typename T>(const char* name, T Limits::* limit, const char* help) {
    AddCount(app, name, options.limits.*limit, 1, widest.*limit, help);
  };
  add("--max-scene-pixels", &Limits::scene_pixels, "Pixels in a scene, or in a sparse reticle");
  add("--max-reticle-pixels", &Limits::reticle_pixels, "Pixels in a dense reticle or a template");
  add("--max-side", &Limits::side, "Height or width of any image");
  add("--max-reticles-per-set", &Limits::reticles_per_set, "Reticles in a set");
  add("--max-sets-per-session", &Limits::sets_per_session, "Sets that a session has attached");
  add("--max-samples-per-frame", &Limits::samples_per_frame, "Samples in a frame");
  add("--max-rects-per-frame", &Limits::rects_per_frame, "Rectangles that a frame edits");
  add("--max-layers-per-frame", &Limits::layers_per_frame, "Layers in a frame");
  add("--max-layer-scale", &Limits::layer_scale,
      "How many times a layer may be magnified or shrunk");
  add("--max-sessions", &Limits::sessions, "Sessions on this node");
  add("--max-frames-in-flight", &Limits::frames_in_flight, "Frames read ahead in a session");
  AddBytes(app, "--max-bytes-in-flight", options.limits.bytes_in_flight,
           "Bytes read ahead in a session")
      ->check(CLI::Range(int64_t{1}, widest.bytes_in_flight).description(""));
  AddBytes(app, "--max-message-bytes", options.limits.message_bytes, "One request")
      ->check(CLI::Range(4096, widest.message_bytes).description(""));
  AddBytes(app, "--device-memory", options.device_bytes,
           "For sets and scenes; 0 is 90% of the GPU's free memory, or half the host's on the CPU");
  AddBytes(app, "--host-memory", options.host_bytes,
           "For frames in flight; 0 is 40% of the host's memory or of its control group's limit");
  AddCount(app, "--max-tenant-sessions", options.tenant_sessions, 0, widest.sessions,
           "Sessions of one tenant; 0 is no bound");
  AddBytes(app, "--max-tenant-memory", options.tenant_device_bytes,
           "Device memory of one tenant; 0 is no bound");
}

void AddSecurity(CLI::App& app, Options& options) {
  app.option_defaults()->group("Security (each file is read again as it changes)");
  const auto file = [&](const char* name, std::string& path, const char* help) {
    app.add_option(name, path, help)->check(CLI::ExistingFile)->type_name("");
  };
  file("--tls-cert", options.tls.certificate, "The server's certificate chain, in PEM");
  file("--tls-key", options.tls.key, "Its private key");
  file("--tls-client-ca", options.tls.client_ca,
       "Accept client certificates from this CA; the common name is the tenant");
  file("--token-file", options.token_file, "Accept these bearer tokens; each line is TENANT TOKEN");
  app.add_flag("--insecure", options.insecure,
               "Allow listening beyond loopback without TLS and a way to authenticate");
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags{.server = {.listen = absl::StrCat("127.0.0.1:", kDefaultPort),
                         .keepalive = kDefaultKeepalive,
                         .engine = {.max_session_age = 10min}},
              .metrics_listen = absl::StrCat("127.0.0.1:", kDefaultPort + 1),
              .drain_timeout = 10s,
              .log_level = "info"};
  Options& server = flags.server;

  CLI::App app("The Reticle server: radiances behind moving masks, over gRPC.", "reticled");
  app.set_version_flag("--version", RETICLE_VERSION);
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", server.listen, "Or unix:PATH; port 0 takes a free one")
      ->type_name("HOST:PORT");
  app.add_option("--metrics-listen", flags.metrics_listen, "Prometheus metrics; \"off\" for none")
      ->type_name("HOST:PORT");
  app.add_option("--health-listen", server.health_listen, "A plain-text port with health alone")
      ->type_name("HOST:PORT");
  app.add_option("--backend", flags.backend.name, "Where to compute")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  AddCount(app, "--device", flags.backend.device, 0, 1024, "The CUDA device");
  AddCount(app, "--threads", flags.backend.threads, 0, 1024,
           "For the CPU back end; 0 is every core, or OMP_NUM_THREADS if that is less");
  AddCount(app, "--lanes", server.engine.lanes, 0, 64,
           "Batches at once; 0 is the back end's choice");
  app.add_option("--log-level", flags.log_level, "The least that is logged")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));

  app.option_defaults()->group("Times");
  AddSeconds(app, "--max-session-age", server.engine.max_session_age, 0,
             "A busy session chooses its node again after 75% to 100% of this; 0 is never");
  AddSeconds(app, "--drain-timeout", flags.drain_timeout, 0,
             "After SIGTERM, cancel the sessions that have not ended in this time");
  AddSeconds(app, "--hang-timeout", server.engine.hang_timeout, 0.001,
             "End the process if a batch, or any other call to the device, runs for longer");
  AddSeconds(app, "--upload-patience", server.engine.upload_patience, 0.001,
             "Stop waiting for another's upload that falls so far behind 50 MiB/s");
  AddSeconds(app, "--upload-timeout", server.engine.upload_timeout, 0.001,
             "End a session whose upload falls so far behind 64 KiB/s");
  AddSeconds(app, "--keepalive", server.keepalive, 0.1,
             "Ping a silent client this often, and drop it after two thirds more");
  AddSecurity(app, server);
  AddLimits(app, server.engine);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  return flags;
}

}  // namespace reticle::server
