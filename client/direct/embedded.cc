#include "reticle/embedded.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "backends/choose.h"
#include "client/direct/direct_pool.h"
#include "util/fork_guard.h"
#include "util/status_macros.h"

namespace reticle {
namespace {

absl::StatusOr<std::shared_ptr<engine::DirectEngine>> StartEngine(const EmbeddedOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(ChosenBackend chosen,
                           ChooseBackend({options.backend, options.device, options.threads}));
  // A node has its device to itself, but here the memory is the caller's.
  constexpr int64_t kUnusedSetBytes = 256 << 20;
  return std::make_shared<engine::DirectEngine>(
      std::move(chosen.backend),
      engine::Options{.limits = options.limits, .unused_set_bytes = kUnusedSetBytes});
}

// Starts an engine at its first use in each process.
class EngineOnDemand final : public client::LocalEngine {
 public:
  explicit EngineOnDemand(EmbeddedOptions options) : options_(std::move(options)) {}

  // An engine that a fork has left with no threads is never destroyed, since that would wait for
  // them.
  ~EngineOnDemand() override {
    if (IsOfThisProcess(started_)) delete started_.load();
  }

  absl::StatusOr<std::unique_ptr<client::Transport>> NewTransport(
      SessionStatus& status, std::function<void()> between_steps) const override {
    RETICLE_ASSIGN_OR_RETURN(auto engine, Engine());
    return client::NewDirectPool(std::move(engine), std::move(between_steps))->NewTransport(status);
  }

  absl::StatusOr<ServerInfo> Info() const override {
    RETICLE_ASSIGN_OR_RETURN(const auto engine, Engine());
    return engine->Info();
  }

  void BetweenSteps() const override {
    if (options_.between_steps) options_.between_steps();
  }

 private:
  struct Started {
    std::shared_ptr<engine::DirectEngine> engine;
    int generation = ForkGuard::generation();
  };

  static bool IsOfThisProcess(const Started* started) {
    return started != nullptr && started->generation == ForkGuard::generation();
  }

  // Racing threads all take the first engine. There is no lock, which a fork could leave held.
  absl::StatusOr<std::shared_ptr<engine::DirectEngine>> Engine() const {
    const Started* present = started_;
    if (IsOfThisProcess(present)) return present->engine;
    auto engine = StartEngine(options_);
    if (!engine.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the engine for local: did not start: ", engine.status().message()));
    }
    auto made = std::make_unique<Started>(Started{*std::move(engine)});
    if (started_.compare_exchange_strong(present, made.get())) present = made.release();
    return present->engine;
  }

  const EmbeddedOptions options_;
  mutable std::atomic<const Started*> started_ = nullptr;
};

}  // namespace

GpuImages OnGpu(PixelType type, Shape shape, ImageStrides strides, void* stream) {
  return {type, shape, std::move(strides), stream, &MemoryOfGpus()};
}

absl::StatusOr<Client> StartEmbedded(const EmbeddedOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(auto engine, StartEngine(options));
  return Client(client::NewDirectPool(std::move(engine), options.between_steps));
}

absl::StatusOr<Client> ConnectOrEmbed(const ClientOptions& options,
                                      const EmbeddedOptions& embedded) {
  if (options.WithEnvironment().target.empty()) return StartEmbedded(embedded);
  return Client(client::NewRemotePool(options, std::make_shared<EngineOnDemand>(embedded)));
}

}  // namespace reticle
