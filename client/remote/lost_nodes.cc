#include "client/remote/lost_nodes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/remote/failures.h"

namespace reticle::client {
namespace {

// A load balancer may give another node at each visit. The search there ends when one comes round
// again, or after this many.
constexpr size_t kMostVisits = 16;

bool IsOutOfReach(const absl::Status& status) { return IsBreak(status) || IsSilence(status); }

}  // namespace

void LostNodes::Add(const Endpoint& endpoint, uint64_t instance, std::span<const uint64_t> held,
                    uint64_t oldest_id, const absl::Status& cause) {
  std::erase_if(lost_, [&](const Lost& lost) { return *lost.held.rbegin() < oldest_id; });
  if (held.empty()) return;
  last_cause_ = absl::StrCat(endpoint.address, ": ", cause.message());
  const auto known = std::ranges::find(lost_, instance, &Lost::instance);
  if (known == lost_.end())
    return lost_.push_back({instance, endpoint, {held.begin(), held.end()}});
  known->held.insert(held.begin(), held.end());
}

void LostNodes::FoundAlive(uint64_t instance) {
  std::erase_if(lost_, [&](const Lost& lost) { return lost.instance == instance; });
}

void LostNodes::SearchFor(uint64_t id, const std::string& in_use,
                          absl::FunctionRef<absl::StatusOr<Opened>(const Endpoint&)> visit) {
  std::set<std::string> visited;
  for (const Lost& lost : std::vector(lost_)) {
    const Endpoint& endpoint = lost.endpoint;
    if (!lost.held.contains(id) || !visited.insert(endpoint.address).second) continue;
    for (std::set<uint64_t> met; IsPoison(id) && met.size() < kMostVisits;) {
      const absl::StatusOr<Opened> opened = visit(endpoint);
      if (!opened.ok()) {
        // A node that is full or draining is alive, but does not say which it is. Unless another is
        // known to be there, it is taken for the one that was lost.
        if (!IsOutOfReach(opened.status()) && met.empty() && endpoint.address != in_use) {
          FoundAlive(lost.instance);
        }
        break;
      }
      FoundAlive(opened->node.instance);
      if (!met.insert(opened->node.instance).second) break;
    }
  }
}

int64_t LostNodes::CountUnder(uint64_t id) const {
  return std::ranges::count_if(lost_, [&](const Lost& lost) { return lost.held.contains(id); });
}

}  // namespace reticle::client
