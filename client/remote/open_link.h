#ifndef RETICLE_CLIENT_REMOTE_OPEN_LINK_H_
#define RETICLE_CLIENT_REMOTE_OPEN_LINK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "client/remote/network.h"
#include "client/session/set_source.h"

namespace reticle::client {

// One of a session's sets, as any member can be given it.
struct SessionSet {
  AttachRequest request;
  ReticleSet pixels;

  // Gives a private set the digest that a node needs, by reading all of it. Until then only the
  // local member can take it, which is quicker.
  absl::Status MakePublic();

  // What has to be sent to a member that lacks it.
  int64_t sent_bytes() const { return request.sent_bytes(); }
  // Of the set that frames sample.
  SharedOutline outline() const { return pixels.source().SampledOutline(request); }
  // About what it takes on a device.
  int64_t held_bytes() const {
    return request.nonzero_pixels ? sent_bytes() : request.sampled_shape().bytes();
  }
};

// A link whose member has opened the session, and what that member has been given so far.
struct OpenLink {
  enum class SceneState { kDark, kCurrent, kUnknown };

  // Connects, and opens the session. A node that is older than this client is UNAVAILABLE. `status`
  // is as in Network::Connect, and `prepare`, if given, sees the link before it is opened.
  static absl::StatusOr<OpenLink> Open(const Network& network, const Endpoint& endpoint,
                                       const OpenRequest& request, SessionStatus& status,
                                       const std::function<void(Link&)>& prepare = {});

  // Does nothing if the member has the set. Its refusal is returned as the link's failures are.
  absl::Status Attach(SessionSet& set);

  // Keeps the answer's advice, if it has any, and the load that comes with that.
  void NoteAdvice(const Answer& answer);

  std::unique_ptr<Link> link;
  Endpoint endpoint;
  Opened opened;
  std::set<uint32_t> sets = {};
  std::optional<Advice> advice = {};  // The latest, until it is acted on.
  SceneState scene = SceneState::kDark;
  // Failover numbers each change of link, and this is the number of its last change to this one. It
  // is 0 for a link that the session has never used.
  int64_t arrival = 0;
};

// Fails unless the answer has this id, and has either an error or this many radiances.
absl::Status CheckAnswer(const Answer& answer, uint64_t id, int64_t size);

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_OPEN_LINK_H_
