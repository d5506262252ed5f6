// Nodes that fail on cue, with no socket: tests/scenarios/README.md has the script's form.
#ifndef RETICLE_TESTS_CLIENT_REMOTE_SCRIPTED_NETWORK_H_
#define RETICLE_TESTS_CLIENT_REMOTE_SCRIPTED_NETWORK_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "client/remote/network.h"
#include "client/remote/placement/router.h"

namespace reticle::test {

// The scene of every scripted session, in uint8. It is poisonous if its last pixel is not 0.
inline constexpr Shape kScriptedScene{1, 256};

// What a scenario's THROW throws.
struct Thrown : std::bad_alloc {};

absl::StatusCode CodeNamed(const std::string& name);

// All that a scenario changes, and what it has seen. The links of a dealt stack hold the mutex.
struct ScriptedWorld {
  struct Process {
    uint64_t instance = 0;
    double up_at = 0;
  };

  // What one connection was sent.
  struct Link {
    uint32_t numerics_asked = 0;
    std::set<uint32_t> sets;
    int frames = 0;
    int most_in_flight = 0;
  };

  explicit ScriptedWorld(nlohmann::json script);

  // A router whose pauses, in whole ticks, move `seconds`, and whose shuffles follow the seed.
  client::Router NewRouter(const client::Network& network);

  // The scenario's value for one address, from the list with this key.
  double At(const char* key, int address, double otherwise) const;
  NodeLoad LoadOf(int address) const;

  const nlohmann::json scenario;
  const std::shared_ptr<client::RecentFailures> failures =
      std::make_shared<client::RecentFailures>();
  std::recursive_mutex mutex;
  std::atomic<double> seconds = 0;
  std::map<int, int> sessions;  // The client's, at each address. The local member is -1.
  int places_given_up = 0;      // How often it closed its only link that worked.
  std::vector<std::list<Process>> addresses;  // Those behind each, the next to serve at the front.
  Process this_process = {999};
  int lookups = 0;
  int tokens_renewed = 0;

  std::string dialled;
  std::deque<Link> links;
  int deaths = 0;
  // By the id of a frame: how many processes died while they held it, and how many it killed.
  std::map<uint64_t, int> deaths_under;
  std::map<uint64_t, int> kills;
};

class ScriptedNetwork final : public client::Network {
 public:
  // The world must outlive it.
  ScriptedNetwork(ClientOptions options, ScriptedWorld& world)
      : Network(std::move(options)), world_(world) {}

  client::EndpointList Endpoints() const override;
  std::future<client::EndpointList> EndpointsLater() const override;
  absl::StatusOr<bool> HasLocal() const override { return world_.scenario.contains("local"); }
  client::Inquiry Ask(const client::Endpoint& endpoint) const override;
  absl::StatusOr<std::string> Credentials() const override;
  absl::StatusOr<std::unique_ptr<client::Link>> Connect(const client::Endpoint& endpoint,
                                                        SessionStatus& status) const override;
  absl::Status CheckFitsMessage(const Frame& frame, const Limits& limits) const override;

 private:
  ScriptedWorld& world_;
};

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CLIENT_REMOTE_SCRIPTED_NETWORK_H_
