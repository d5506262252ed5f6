#include "cli/commands/connection.h"

#include <memory>
#include <string>

#include "cli/progress_bar.h"
#include "reticle/set_check.h"
#include "util/status_macros.h"

namespace reticle::cli {

absl::Status Connection::Open() {
  if (client_ || !failure_.ok()) return failure_;
  return failure_ = [&]() -> absl::Status {
    RETICLE_ASSIGN_OR_RETURN(client_, Connect(service_));
    RETICLE_ASSIGN_OR_RETURN(session_, client_->Open(options_));
    return absl::OkStatus();
  }();
}

absl::StatusOr<SetId> Connection::Attach(MakeSet make, int32_t count, const char* unit,
                                         const std::optional<Recipe>& recipe) {
  struct CurrentPass {
    std::string title = "reading ";
    std::optional<ProgressBar> bar;
  };
  Session& session = *session_;
  const auto current = std::make_shared<CurrentPass>();
  // Each pass over the images gets a new bar. The set outlives this call, and is read again if the
  // session moves, but by then the bar for frames has the terminal.
  const auto show = [weak = std::weak_ptr(current), count, unit](int32_t index) {
    const auto pass = weak.lock();
    if (pass && index == 0) pass->bar.emplace(pass->title, unit);
    if (pass && pass->bar) pass->bar->Show(index, count);
  };
  RETICLE_ASSIGN_OR_RETURN(const ReticleSet set, make(FitsPool(*client_, session), show));
  const bool in_place = session.status().address == kEmbeddedAddress;
  current->title = in_place ? "loading " : "uploading ";
  absl::StatusOr<SetId> id = recipe ? session.Attach(set, *recipe) : session.Attach(set);
  // A full GPU or pool is worth another try. With the CPU in place, this process is out of memory.
  if (in_place && session.status().node.backend == "cpu" && absl::IsUnavailable(id.status())) {
    return absl::ResourceExhaustedError("out of memory: " + std::string(id.status().message()));
  }
  return id;
}

}  // namespace reticle::cli
