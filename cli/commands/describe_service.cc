#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/commands/commands.h"
#include "cli/standard_output.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::cli {
namespace {

void Print(const std::string& address, const ServerInfo& info) {
  const NodeInfo& node = info.node;
  const Limits& limits = node.limits;
  Line("address", address);
  Line("node", node.name, ", reticled ", node.version);
  Line("back end", node.backend, ", ", node.device);
  Line("numerics", absl::StrJoin(info.numerics_versions, ", "));
  Line("features", absl::StrJoin(node.features, ", "));
  for (const auto& [name, memory] : {std::pair("device memory", info.device_memory),
                                     std::pair("host memory", info.host_memory)}) {
    Line(name, ByteSize(memory.used), " of ", ByteSize(memory.budget));
  }
  Line("a session", "up to ", ByteSize(node.session_device_bytes), " of device memory");
  Line("limits", limits.scene_pixels, " pixels a scene, ", limits.reticle_pixels, " a reticle, ",
       limits.side, " a side");
  Line("", limits.reticles_per_set, " reticles a set, ", limits.sets_per_session,
       " sets a session");
  Line("", limits.samples_per_frame, " samples and ", limits.rects_per_frame,
       " rectangles a frame, ", ByteSize(limits.message_bytes), " a message");
  Line("", limits.layers_per_frame, " layers a frame, at scales from 1/", limits.layer_scale,
       " to ", limits.layer_scale);
  Line("sessions", info.session_count, " of ", limits.sessions);
  if (!info.tenant.empty()) Line("tenant", Quoted(info.tenant));
  for (const SessionInfo& session : info.sessions) {
    std::cout << absl::StrFormat("  %d %s from %s: %s %s, sets %d, frames %d, %.0f s old\n",
                                 session.id, Quoted(session.label), Quoted(session.peer),
                                 ToString(session.scene), ToString(session.type), session.sets,
                                 session.frames, session.age.count());
  }
}

}  // namespace

absl::Status DescribeService(const ServiceOptions& options) {
  RETICLE_ASSIGN_OR_RETURN(const Client client, Connect(options));
  RETICLE_ASSIGN_OR_RETURN(const std::vector<Client::Report> reports, client.Survey());
  absl::Status first_error;
  bool any = false;
  for (const auto& [address, info] : reports) {
    if (info.ok()) {
      if (std::exchange(any, true)) std::cout << '\n';
      Print(address, *info);
      continue;
    }
    const std::string message = absl::StrCat(address, ": ", info.status().message());
    if (reports.size() > 1) std::cerr << "reticle: " << message << '\n';
    first_error.Update({info.status().code(), reports.size() > 1 ? "no node answered" : message});
  }
  // A name such as localhost may have an address on which nothing is meant to listen.
  return any ? absl::OkStatus() : first_error;
}

}  // namespace reticle::cli
