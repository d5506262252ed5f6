#include "cli/commands/attach.h"

#include <memory>
#include <string>

#include "cli/progress_bar.h"
#include "reticle/set_check.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// A bar for each pass over a set's images.
class PassProgress {
 public:
  PassProgress(int32_t count, const char* unit) : count_(count), unit_(unit) {}

  void set_title(std::string title) { title_ = std::move(title); }

  void Show(int32_t index) {
    if (index == 0) bar_.emplace(title_, unit_);
    if (bar_) bar_->Show(static_cast<double>(index) / count_, index);
  }

 private:
  const int32_t count_;
  const char* const unit_;
  std::string title_;
  std::optional<Progress> bar_;
};

}  // namespace

absl::StatusOr<SetId> AttachSet(MakeSet make, int32_t count, const char* unit,
                                const std::optional<Recipe>& recipe, Connection& connection) {
  Session& session = connection.session();
  const auto progress = std::make_shared<PassProgress>(count, unit);
  // The set outlives this call, and is read again if the session moves. The frames have the bar
  // then.
  const auto show = [weak = std::weak_ptr(progress)](int32_t index) {
    if (const auto shown = weak.lock()) shown->Show(index);
  };
  progress->set_title("reading ");
  RETICLE_ASSIGN_OR_RETURN(const ReticleSet set,
                           make(FitsPool(connection.client(), session), show));
  const bool in_place = session.status().address == kEmbeddedAddress;
  progress->set_title(in_place ? "loading " : "uploading ");
  absl::StatusOr<SetId> id = recipe ? session.Attach(set, *recipe) : session.Attach(set);
  // A full GPU or pool is worth another try. On the CPU in place, it is this process that is full.
  if (in_place && session.status().node.backend == "cpu" && absl::IsUnavailable(id.status())) {
    return absl::ResourceExhaustedError("out of memory: " + std::string(id.status().message()));
  }
  return id;
}

}  // namespace reticle::cli
