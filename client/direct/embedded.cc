#include "reticle/embedded.h"

#include "backends/choose.h"
#include "client/direct/direct_pool.h"
#include "util/status_macros.h"

namespace reticle {

absl::StatusOr<Client> StartEmbedded(const EmbeddedOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(ChosenBackend chosen,
                           ChooseBackend({options.backend, options.device, options.threads}));
  // A node has its device to itself, but here the memory is the caller's.
  constexpr int64_t kUnusedSetBytes = 256 << 20;
  auto engine = std::make_shared<engine::DirectEngine>(
      std::move(chosen.backend),
      engine::Options{.limits = options.limits, .unused_set_bytes = kUnusedSetBytes});
  return Client(client::NewDirectPool(std::move(engine), options.between_steps));
}

absl::StatusOr<Client> ConnectOrEmbed(const ClientOptions& options,
                                      const EmbeddedOptions& embedded) {
  if (options.WithEnvironment().target.empty()) return StartEmbedded(embedded);
  return Client(options);
}

}  // namespace reticle
