#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <limits>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "core/limit_checks.h"
#include "formats/image_stack.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::cli {
namespace {

// The shortest digits that read back as the same number.
std::string Digits(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

template <typename... Parts>
void Line(const char* name, const Parts&... parts) {
  std::cout << absl::StrFormat("%-15s", name);
  (std::cout << ... << parts) << '\n';
}

struct Summary {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  long double sum = 0;
  int64_t not_finite = 0;

  void Add(double pixel) {
    if (!std::isfinite(pixel)) {
      ++not_finite;
      return;
    }
    least = std::min(least, pixel);
    greatest = std::max(greatest, pixel);
    sum += pixel;
  }
};

absl::StatusOr<Summary> Summarize(formats::ImageStack& stack) {
  const formats::StackInfo& info = stack.info();
  return WithPixelType(info.scene_type, [&]<typename T>(T /*pixel*/) -> absl::StatusOr<Summary> {
    Progress progress;
    Summary summary;
    std::vector<T> pixels(info.shape.pixels());
    for (int64_t frame = 0; frame < info.frames; ++frame) {
      RETICLE_RETURN_IF_ERROR(stack.ReadScene(frame, std::as_writable_bytes(std::span(pixels))));
      for (const T pixel : pixels) summary.Add(pixel);
      progress.Show(static_cast<double>(frame) / static_cast<double>(info.frames), frame);
    }
    return summary;
  });
}

void Print(const std::string& address, const ServerInfo& info) {
  const NodeInfo& node = info.node;
  const Limits& limits = node.limits;
  Line("address", address);
  Line("node", node.name, ", reticled ", node.version);
  Line("back end", node.backend, ", ", node.device);
  Line("numerics", absl::StrJoin(info.numerics_versions, ", "));
  if (!node.features.empty()) Line("features", absl::StrJoin(node.features, ", "));
  for (const auto& [name, memory] : {std::pair("device memory", info.device_memory),
                                     std::pair("host memory", info.host_memory)}) {
    Line(name, ByteSize(memory.used), " of ", ByteSize(memory.budget));
  }
  if (node.session_device_bytes > 0) {
    Line("a session", "up to ", ByteSize(node.session_device_bytes), " of device memory");
  }
  Line("limits", limits.scene_pixels, " pixels a scene, ", limits.reticle_pixels, " a reticle, ",
       limits.side, " a side");
  Line("", limits.reticles_per_set, " reticles a set, ", limits.sets_per_session,
       " sets a session");
  Line("", limits.samples_per_frame, " samples and ", limits.rects_per_frame,
       " rectangles a frame, ", ByteSize(limits.message_bytes), " a message");
  if (limits.layers_per_frame > 0) {
    Line("", limits.layers_per_frame, " layers a frame, at scales from 1/", limits.layer_scale,
         " to ", limits.layer_scale);
  }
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

absl::Status DescribeFile(const std::string& path) {
  RETICLE_ASSIGN_OR_RETURN(const auto stack, formats::OpenImageStack(path));
  const formats::StackInfo& info = stack->info();
  Line("format", info.format);
  Line("frames", info.frames);
  Line("shape", ToString(info.shape));
  Line("type", info.stored_type, ", as a scene ", ToString(info.scene_type));
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(info.shape, Limits{}));
  RETICLE_ASSIGN_OR_RETURN(const Summary summary, Summarize(*stack));
  if (summary.least <= summary.greatest) {
    Line("range", Digits(summary.least), " to ", Digits(summary.greatest));
  }
  Line("sum", Digits(static_cast<double>(summary.sum)));
  if (summary.not_finite > 0) {
    Line("not finite", summary.not_finite, " pixels, left out of the range and the sum");
  }
  return absl::OkStatus();
}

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
