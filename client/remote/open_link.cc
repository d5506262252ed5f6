#include "client/remote/open_link.h"

#include "client/remote/failures.h"
#include "core/model/features.h"
#include "util/status_macros.h"

namespace reticle::client {

absl::StatusOr<OpenLink> OpenLink::Open(const Network& network, const Endpoint& endpoint,
                                        const OpenRequest& request, SessionStatus& status,
                                        const std::function<void(Link&)>& prepare) {
  RETICLE_ASSIGN_OR_RETURN(std::unique_ptr<Link> link, network.Connect(endpoint, status));
  if (prepare) prepare(*link);
  RETICLE_ASSIGN_OR_RETURN(Opened opened, link->Open(request));
  RETICLE_RETURN_IF_ERROR(CheckNodeIsCurrent(opened.node));
  return OpenLink{std::move(link), endpoint, std::move(opened)};
}

absl::Status OpenLink::Attach(const SessionSet& set) {
  if (sets.contains(set.request.set_id)) return absl::OkStatus();
  RETICLE_ASSIGN_OR_RETURN(const Attachment attachment, link->Attach(set.request, set.pixels));
  if (attachment.status.ok()) sets.insert(set.request.set_id);
  return attachment.status;
}

absl::Status CheckAnswer(const Answer& answer, uint64_t id, int64_t size) {
  if (answer.id == id && (!answer.status.ok() || std::ssize(answer.radiances) == size)) {
    return absl::OkStatus();
  }
  return BadReplyError("the node's answer is not to the frame that was due");
}

}  // namespace reticle::client
