#ifndef RETICLE_CLIENT_REMOTE_PLACEMENT_LOCAL_TRIALS_H_
#define RETICLE_CLIENT_REMOTE_PLACEMENT_LOCAL_TRIALS_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/remote/waiting.h"

namespace reticle::client {

// Decides whether a session's frames run in this process or on a node, by timing them on each. A
// trial of the other side is begun only when it is a small share of the time since the last. It has
// no clock, and moves nothing itself.
class LocalTrials {
 public:
  // The caller has spent this long in the calls for one frame, which ran on that side.
  void Record(bool was_local, Seconds taken);

  // Whether the session should now change sides. `guess_cost` gives that of a first trial.
  bool WantsOtherSide(absl::FunctionRef<Seconds()> guess_cost) const;
  bool is_in_trial() const { return rival_.has_value(); }
  // The session has changed sides, which took this long.
  void Moved(Seconds taken);
  // The other side has not taken the session, which cost this long.
  void Stayed(Seconds taken);

 private:
  Seconds Median() const;
  void Judge();
  void EndTrial();

  bool is_local_ = true;
  int frames_here_ = 0;
  std::vector<Seconds> times_;  // Of the latest frames on this side, once they have warmed up.

  std::optional<Seconds> rival_;  // During a trial, a frame's time on the side that was left.
  bool has_lost_ = false;         // The trial is over, and the session has yet to go back.
  Seconds trial_cost_{};

  Seconds spent_{};             // In frames, since the last trial.
  std::optional<Seconds> due_;  // What spent_ must reach before the next trial, after a first.
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_PLACEMENT_LOCAL_TRIALS_H_
