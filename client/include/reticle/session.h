#ifndef RETICLE_SESSION_H_
#define RETICLE_SESSION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reticle/frame.h"
#include "reticle/interpolation.h"
#include "reticle/node.h"
#include "reticle/reticle_set.h"
#include "reticle/stack.h"

namespace reticle {

namespace client {
class SessionState;
}  // namespace client

struct SessionOptions {
  Shape scene;
  // Scenes and stacks may be of any type that this one Holds, and travel in their own. A scene of
  // another type than the last is sent whole.
  PixelType type = PixelType::kFloat32;
  Edge edge = Edge::kError;
  std::string label = {};  // Names the job to the pool's operators. At most 256 bytes of UTF-8.
  // 0 takes the newest that the first node has. Either way, the session keeps it.
  uint32_t numerics_version = 0;
  // Names from NodeInfo::features. The session passes over any node that lacks one.
  std::vector<std::string> required_features = {};
  Missing missing = Missing::kNan;
};

struct SessionStatus {
  // The node that serves the session, or that last did.
  std::string address;
  NodeInfo node;
  uint32_t numerics_version = 0;
  int64_t moves = 0;  // How often the session has changed its member or its connection.

  // The sizes of the messages sent, over all nodes. In place, the pixels copied to the device.
  int64_t frame_bytes = 0;
  int64_t upload_bytes = 0;

  Timings timings;  // The times of the frame whose radiances were last returned.

  // Where the work ran: how many frames each address has answered, those of stacks included. An
  // adjoint's image counts as one.
  std::map<std::string, int64_t> frames_on = {};
};

// One simulation's scene and sets on a server. Made by Client::Open; see reticle.h for errors.
// Destroying it frees them, and forgets any frames not yet collected.
//
// An exception from your own function (on_retry, on_wait, a loader, a stack's reader or `take`), or
// std::bad_alloc, passes to the caller and leaves the session usable. Process, Submit, Compose,
// Adjoint and ProcessStack then withdraw their frames, and have let go of your pixels; Collect
// leaves its frame to be collected; and Attach and Release leave the sets as they were.
class Session {
 public:
  explicit Session(std::unique_ptr<client::SessionState> state);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  // Uploads the set, unless the node already has it from any session of this tenant. With
  // `local:`, that may wait for the first frame that needs the set.
  absl::StatusOr<SetId> Attach(const ReticleSet& set);
  // Has the node make a set from `pattern`, a set of one, which is all that is uploaded.
  absl::StatusOr<SetId> Attach(const ReticleSet& pattern, const Recipe& recipe);
  // Frames already submitted still get their answers.
  absl::Status Release(SetId set);

  // A radiance for each sample.
  absl::StatusOr<std::vector<double>> Process(const Scene& scene, const Samples& samples);

  // Process in two halves, for a caller whose next scene does not wait on this answer. Submit
  // waits only until the node has room for the frame. If it fails, there is nothing
  // to collect. Collect waits for the oldest frame not yet collected. In place there is no wire to
  // hide, and Submit itself does the computing.
  absl::Status Submit(const Scene& scene, const Samples& samples);
  absl::StatusOr<std::vector<double>> Collect();
  int64_t uncollected() const;
  // Whether the oldest frame not yet collected has its answer. It does not wait.
  bool CanCollect();
  // Forgets the newest frames not yet collected, up to so many. The next scene is searched whole.
  void Withdraw(int64_t frames);

  // Many frames under the same samples, many times as fast as one by one. It returns a row of
  // radiances for each frame, with the bits that Process would give. The session's scene, and any
  // frames not yet collected, stay as they were.
  absl::StatusOr<std::vector<double>> ProcessStack(const Stack& frames, const Samples& samples);
  // This form gives the rows to `take` as they come, so memory does not grow with the stack.
  absl::Status ProcessStack(const Stack& frames, const Samples& samples, const TakeRows& take);

  // These two are Process and ProcessStack for pixels on a GPU, with `radiances` in that GPU's
  // memory too. Those are complete on return, and so ready for any stream. Work that is queued on
  // the pixels' stream may still be using either. `progress`, if given, is told the frames done so
  // far, and its error ends the stack.
  absl::Status ProcessOnGpu(const Scene& scene, const Samples& samples,
                            std::span<double> radiances);
  absl::Status ProcessStackOnGpu(const Stack& frames, const Samples& samples,
                                 std::span<double> radiances,
                                 const std::function<absl::Status(int64_t done)>& progress = {});

  // The transpose of Process: the sum of each sample's reticle, times its weight, laid where the
  // sample reads. `weights` is any number of rows, each with a finite weight for every sample. Each
  // row gives an image of the scene's shape, with the bits that it would have alone. The session's
  // scene, and any frames not yet collected, stay as they were.
  absl::StatusOr<std::vector<double>> Adjoint(std::span<const double> weights,
                                              const Samples& samples);
  // This form writes to `images`, which has room for exactly one image for each row, and does not
  // overlap the weights. Bad input leaves them as they were.
  absl::Status Adjoint(std::span<const double> weights, const Samples& samples,
                       std::span<double> images);
  // The same, with both in one GPU's memory. The weights are one image, of any type and strides,
  // with a column for each sample, and not empty. The images are complete on return, as in
  // ProcessOnGpu.
  absl::Status AdjointOnGpu(const GpuImages& weights, const Samples& samples,
                            std::span<double> images);

  // The scene with its layers drawn, row after row, just as samples would read it. The values are
  // those of float32, unless the session's HeldType is float64. For ChangedOnlyIn, it counts as a
  // call.
  absl::StatusOr<std::vector<double>> Compose(const Scene& scene);

  const SessionOptions& options() const;
  const SessionStatus& status() const;

 private:
  std::unique_ptr<client::SessionState> state_;
};

}  // namespace reticle

#endif  // RETICLE_SESSION_H_
