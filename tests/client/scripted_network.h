// Nodes that fail on cue, with no socket: tests/scenarios/README.md has the script's form.
#ifndef RETICLE_TESTS_CLIENT_SCRIPTED_NETWORK_H_
#define RETICLE_TESTS_CLIENT_SCRIPTED_NETWORK_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "client/grpc/network.h"

namespace reticle::test {

// The scene of every scripted session, in uint8.
inline constexpr Shape kScriptedScene{1, 256};

absl::StatusCode CodeNamed(const std::string& name);

class ScriptedNetwork final : public client::Network {
 public:
  // What one connection was sent.
  struct Record {
    uint32_t numerics_asked = 0;
    std::set<uint32_t> sets;
    int frames = 0;
    int most_in_flight = 0;
  };

  ScriptedNetwork(ClientOptions options, nlohmann::json scenario)
      : Network(std::move(options)), scenario_(std::move(scenario)) {}

  absl::StatusOr<std::vector<client::Endpoint>> Endpoints() const override;
  absl::StatusOr<std::unique_ptr<client::Transport>> Connect(const client::Endpoint& endpoint,
                                                             SessionStatus& status) const override;
  absl::Status CheckFitsMessage(const SampleList& samples, const Limits& limits) const override;

  const std::deque<Record>& links() const { return links_; }

 private:
  const nlohmann::json scenario_;
  mutable int lookups_ = 0;
  mutable std::deque<Record> links_;
};

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CLIENT_SCRIPTED_NETWORK_H_
