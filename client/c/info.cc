// The C functions on reticle_info, which flattens a status or a survey into named facts.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/c/handles.h"
#include "client/c/limit_names.h"

// NOLINTNEXTLINE(readability-identifier-naming): the header names it.
struct reticle_info {
  struct Fact {
    std::string text;
    std::optional<double> number;
  };

  std::vector<std::string> names;  // In the order in which the facts were added.
  std::map<std::string, Fact, std::less<>> facts;
};

namespace reticle::c {
namespace {

// Adds facts whose names all have one prefix.
class FactWriter {
 public:
  explicit FactWriter(reticle_info& info, std::string prefix = "")
      : info_(info), prefix_(std::move(prefix)) {}

  FactWriter In(const absl::AlphaNum& part) const {
    return FactWriter(info_, absl::StrCat(prefix_, part, "."));
  }

  void Text(const char* name, absl::string_view text) const { Add(name, {std::string(text), {}}); }

  template <typename T>
  void Number(const char* name, T number) const {
    Add(name, {absl::StrCat(number), static_cast<double>(number)});
  }

  void Seconds(const char* name, std::chrono::duration<double> time) const {
    Number(name, time.count());
  }

 private:
  void Add(const char* name, reticle_info::Fact fact) const {
    info_.facts[info_.names.emplace_back(prefix_ + name)] = std::move(fact);
  }

  reticle_info& info_;
  std::string prefix_;
};

void Describe(const FactWriter& out, const NodeInfo& node) {
  out.Text("name", node.name);
  out.Text("version", node.version);
  out.Text("backend", node.backend);
  out.Text("device", node.device);
  out.Text("features", absl::StrJoin(node.features, ","));
  out.Text("instance", absl::StrCat(node.instance));  // A double would round it.
  out.Number("session_device_bytes", node.session_device_bytes);
  ForEachLimit(
      [&](const char* name, auto member) { out.In("limits").Number(name, node.limits.*member); });
}

void Describe(const FactWriter& out, const SessionStatus& status) {
  out.Text("address", status.address);
  out.Number("numerics_version", status.numerics_version);
  out.Number("moves", status.moves);
  out.Number("frame_bytes", status.frame_bytes);
  out.Number("upload_bytes", status.upload_bytes);
  out.In("timings").Seconds("queue", status.timings.queue);
  out.In("timings").Seconds("device", status.timings.device);
  out.In("timings").Number("batch_frames", status.timings.batch_frames);
  Describe(out.In("node"), status.node);
  out.Number("frames_on", status.frames_on.size());
  for (size_t i = 0; const auto& [address, frames] : status.frames_on) {
    const FactWriter member = out.In("frames_on").In(i++);
    member.Text("address", address);
    member.Number("frames", frames);
  }
}

void Describe(const FactWriter& out, const SessionInfo& session) {
  out.Number("id", session.id);
  out.Text("label", session.label);
  out.Text("peer", session.peer);
  out.Number("height", session.scene.height);
  out.Number("width", session.scene.width);
  out.Text("type", ToString(session.type));
  out.Number("sets", session.sets);
  out.Number("frames", session.frames);
  out.Seconds("age", session.age);
}

void Describe(const FactWriter& out, const MemoryUse& memory) {
  out.Number("used", memory.used);
  out.Number("budget", memory.budget);
}

void Describe(const FactWriter& out, const Client::Report& report) {
  out.Text("address", report.address);
  out.Number("code", static_cast<int>(report.info.status().code()));
  out.Text("message", report.info.status().message());
  if (!report.info.ok()) return;
  const ServerInfo& server = *report.info;
  Describe(out.In("node"), server.node);
  out.Text("numerics_versions", absl::StrJoin(server.numerics_versions, ","));
  out.Number("session_count", server.session_count);
  Describe(out.In("device_memory"), server.device_memory);
  Describe(out.In("host_memory"), server.host_memory);
  out.In("load").Number("busy_sessions", server.load.busy_sessions);
  out.In("load").Number("speed", server.load.speed);
  out.In("load").Number("free_places", server.load.free_places);
  out.Text("tenant", server.tenant);
  out.Number("sessions", server.sessions.size());
  for (size_t i = 0; i < server.sessions.size(); ++i) {
    Describe(out.In("sessions").In(i), server.sessions[i]);
  }
}

absl::StatusOr<const reticle_info::Fact*> FindFact(const reticle_info* info, const char* name) {
  RETICLE_REQUIRE(info);
  RETICLE_REQUIRE(name);
  const auto found = info->facts.find(std::string_view(name));
  if (found != info->facts.end()) return &found->second;
  return absl::InvalidArgumentError(
      absl::StrCat("there is no fact ", name, "; reticle_info_name lists them"));
}

}  // namespace

extern "C" {

int reticle_client_survey(const reticle_client* client, reticle_info** info) {
  return Create(info, [&]() -> absl::StatusOr<reticle_info> {
    RETICLE_REQUIRE(client);
    RETICLE_RETURN_IF_ERROR(client->CheckUsable());
    RETICLE_ASSIGN_OR_RETURN(const auto reports, client->client.Survey());
    reticle_info facts;
    const FactWriter out(facts);
    out.Number("nodes", reports.size());
    for (size_t i = 0; i < reports.size(); ++i) Describe(out.In(i), reports[i]);
    return facts;
  });
}

int reticle_session_status(reticle_session* session, reticle_info** info) {
  return Create(info, [&] {
    return Borrow(session, [&]() -> absl::StatusOr<reticle_info> {
      reticle_info facts;
      Describe(FactWriter(facts), session->session.status());
      return facts;
    });
  });
}

void reticle_info_destroy(reticle_info* info) { delete info; }

int reticle_info_size(const reticle_info* info, size_t* size) {
  return Call([&] {
    RETICLE_REQUIRE(info);
    RETICLE_REQUIRE(size);
    *size = info->names.size();
    return absl::OkStatus();
  });
}

int reticle_info_name(const reticle_info* info, size_t index, const char** name) {
  return Call([&] {
    RETICLE_REQUIRE(info);
    RETICLE_REQUIRE(name);
    if (index >= info->names.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no fact ", index, "; there are 0 to ", info->names.size() - 1));
    }
    *name = info->names[index].c_str();
    return absl::OkStatus();
  });
}

int reticle_info_text(const reticle_info* info, const char* name, const char** text) {
  return Call([&] {
    RETICLE_REQUIRE(text);
    RETICLE_ASSIGN_OR_RETURN(const auto* fact, FindFact(info, name));
    *text = fact->text.c_str();
    return absl::OkStatus();
  });
}

int reticle_info_number(const reticle_info* info, const char* name, double* number) {
  return Call([&] {
    RETICLE_REQUIRE(number);
    RETICLE_ASSIGN_OR_RETURN(const auto* fact, FindFact(info, name));
    if (!fact->number)
      return absl::InvalidArgumentError(absl::StrCat(name, " is text, not a number"));
    *number = *fact->number;
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace reticle::c
