// Implements `reticle info`, which describes a file or the nodes of a service.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/commands/commands.h"
#include "cli/commands/messages.h"
#include "cli/progress_bar.h"
#include "core/model/limit_checks.h"
#include "formats/images/image_file.h"
#include "formats/images/image_stack.h"
#include "util/status_macros.h"
#include "util/text.h"

namespace reticle::cli {
namespace {

// Prints a line of a description, with `name` in a column of its own.
template <typename... Parts>
void Line(const char* name, const Parts&... entries) {
  std::cout << absl::StrFormat("%-15s", name);
  (std::cout << ... << entries) << '\n';
}

// Returns the shortest digits that read back as the same number.
std::string Digits(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

struct Summary {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  long double sum = 0;
  int64_t not_finite = 0;
  int64_t stored = 0;  // The pixels of a sparse array that are not 0.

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

absl::StatusOr<Summary> SummarizeSparse(formats::ImageStack& stack) {
  Summary summary;
  const auto add = [&](int64_t /*frame*/, int64_t /*pixel*/, double value) {
    summary.Add(value);
    ++summary.stored;
  };
  RETICLE_RETURN_IF_ERROR(stack.ReadNonzero(/*as_masks=*/false, add));
  if (summary.stored < stack.info().frames * stack.info().shape.pixels()) summary.Add(0);
  return summary;
}

absl::StatusOr<Summary> Summarize(formats::ImageStack& stack) {
  const formats::StackInfo& info = stack.info();
  if (info.is_sparse) return SummarizeSparse(stack);
  RETICLE_RETURN_IF_ERROR(CheckSceneShape(info.shape, Limits{}));
  return WithPixelType(info.scene_type, [&]<typename T>(T /*pixel*/) -> absl::StatusOr<Summary> {
    ProgressBar progress;
    Summary summary;
    std::vector<T> pixels(info.shape.pixels());
    for (int64_t frame = 0; frame < info.frames; ++frame) {
      RETICLE_RETURN_IF_ERROR(stack.ReadScene(frame, std::as_writable_bytes(std::span(pixels))));
      for (const T pixel : pixels) summary.Add(pixel);
      progress.Show(frame, info.frames);
    }
    return summary;
  });
}

// Returns text that a shell takes as one word, whatever is in it.
std::string ShellWord(const std::string& text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+./:=,@", c);
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  if (std::ranges::none_of(text, absl::ascii_iscntrl)) {
    return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
  }
  return absl::StrCat("$'", absl::Utf8SafeCEscape(text), "'");
}

// Prints each of a file's arrays, with the argument that selects it.
void ListEntries(const std::filesystem::path& file, std::span<const formats::ArrayEntry> entries) {
  constexpr size_t kWidestColumn = 60;
  std::vector<std::string> arguments;
  size_t width = 0;
  for (const formats::ArrayEntry& entry : entries) {
    arguments.push_back(ShellWord(absl::StrCat(file.native(), ":", entry.name)));
    width = std::clamp(arguments.back().size(), width, kWidestColumn);
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    Line(i == 0 ? "holds" : "", absl::StrFormat("%-*s  ", width, arguments[i]),
         Describe(entries[i]));
  }
}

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
  Line("load", absl::StrFormat("%.1f sessions busy, on a device worth %.1f cores",
                               info.load.busy_sessions, info.load.speed));
  if (!info.tenant.empty()) Line("tenant", Quoted(info.tenant));
  for (const SessionInfo& session : info.sessions) {
    std::cout << absl::StrFormat("  %d %s from %s: %s %s, sets %d, frames %d, %.0f s old\n",
                                 session.id, Quoted(session.label), Quoted(session.peer),
                                 ToString(session.scene), ToString(session.type), session.sets,
                                 session.frames, session.age.count());
  }
}

}  // namespace

absl::Status DescribeFile(const std::string& name) {
  RETICLE_ASSIGN_OR_RETURN(const formats::ImageName parsed,
                           formats::Within(name, formats::ParseImageName(name)));
  formats::FileContents contents;
  if (std::error_code ignored;
      parsed.array.empty() && !std::filesystem::is_directory(parsed.path, ignored)) {
    RETICLE_ASSIGN_OR_RETURN(contents, formats::ListContents(parsed));
  }
  if (!contents.entries.empty()) {
    Line("format", contents.format);
    ListEntries(parsed.path, contents.entries);
    if (contents.needs_name) return absl::OkStatus();
  }
  auto opened = formats::OpenImageStack(name, OpenOptionsFor(formats::ImageRole::kAny));
  if (absl::EndsWith(opened.status().message(), formats::kFlatImagesHint)) {
    Line("shape", "unknown", formats::kFlatImagesHint);
    return absl::OkStatus();
  }
  RETICLE_ASSIGN_OR_RETURN(const auto stack, std::move(opened));
  const formats::StackInfo& info = stack->info();
  if (contents.entries.empty()) Line("format", info.format);
  Line("frames", info.frames,
       info.leading_axes.size() > 1 ? ", as " + absl::StrJoin(info.leading_axes, " x ") : "");
  Line("shape", ToString(info.shape));
  Line("type", info.stored_type, ", as a scene ", ToString(info.scene_type));
  RETICLE_ASSIGN_OR_RETURN(const Summary summary, Summarize(*stack));
  if (info.is_sparse) Line("not 0", Counted(summary.stored, "pixel"));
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
