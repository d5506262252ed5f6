#include "client/remote/open_link.h"

#include "client/remote/failures.h"
#include "client/session/set_source.h"
#include "core/model/features.h"
#include "util/status_macros.h"

namespace reticle::client {

absl::Status SessionSet::MakePublic() {
  if (!request.is_private) return absl::OkStatus();
  SetSource source = pixels.source();
  source.is_private = false;
  source.lent = {};
  RETICLE_ASSIGN_OR_RETURN(pixels, HashSet(std::move(source), {}));
  request.digest = pixels.digest();
  request.is_private = false;
  request.lent = {};
  return absl::OkStatus();
}

absl::StatusOr<OpenLink> OpenLink::Open(const Network& network, const Endpoint& endpoint,
                                        const OpenRequest& request, SessionStatus& status,
                                        const std::function<void(Link&)>& prepare) {
  RETICLE_ASSIGN_OR_RETURN(std::unique_ptr<Link> link, network.Connect(endpoint, status));
  if (prepare) prepare(*link);
  RETICLE_ASSIGN_OR_RETURN(Opened opened, link->Open(request));
  RETICLE_RETURN_IF_ERROR(CheckNodeIsCurrent(opened.node));
  return OpenLink{std::move(link), endpoint, std::move(opened)};
}

absl::Status OpenLink::Attach(SessionSet& set) {
  if (sets.contains(set.request.set_id)) return absl::OkStatus();
  if (!endpoint.is_local()) RETICLE_RETURN_IF_ERROR(set.MakePublic());
  RETICLE_ASSIGN_OR_RETURN(const Attachment attachment, link->Attach(set.request, set.pixels));
  if (attachment.status.ok()) sets.insert(set.request.set_id);
  return attachment.status;
}

void OpenLink::NoteAdvice(const Answer& answer) {
  if (!answer.advice) return;
  opened.load = answer.advice->load;
  advice = Advice{opened.load, answer.advice->has_expired || (advice && advice->has_expired)};
}

absl::Status CheckAnswer(const Answer& answer, uint64_t id, int64_t size) {
  if (answer.id == id && (!answer.status.ok() || std::ssize(answer.radiances) == size)) {
    return absl::OkStatus();
  }
  return BadReplyError("the node's answer is not to the frame that was due");
}

}  // namespace reticle::client
