#ifndef RETICLE_CLIENT_SESSION_ADJOINT_RUN_H_
#define RETICLE_CLIENT_SESSION_ADJOINT_RUN_H_

#include <cstdint>
#include <deque>

#include "absl/status/status.h"
#include "client/session/transport.h"

namespace reticle::client {

// One adjoint on its way through a transport, in parts of the size that the transport takes at that
// moment, several at a time. A part is some whole images, or a region of one.
class AdjointRun {
 public:
  // The arguments are as for StackRun. `whole` has been checked, and its region is the scene.
  AdjointRun(Transport& transport, uint64_t& frames_made, AdjointPart whole, Destination images);
  // Withdraws the parts in flight, which refer to the caller's weights.
  ~AdjointRun();

  absl::Status Run();

  const Timings& timings() const { return timings_; }  // Those of the last part.

 private:
  struct Part {
    int64_t first_row = 0;
    int64_t rows = 0;
    Rect region;
    // It is 0 until the part is first sent. If it is cut again, the pieces keep the id, and so the
    // count of the nodes that died under it.
    uint64_t id = 0;
  };

  // Takes the next part off unsent_.
  Part Cut(int64_t most_numbers);
  absl::Status SendPart(Part part);
  absl::Status ReceivePart();
  double* PlaceOf(const Part& part) const;

  Transport& transport_;
  uint64_t& frames_made_;
  const uint64_t first_id_;
  const Weights weights_;
  const Rect scene_;
  const Destination images_;
  Frame frame_;  // Each part in turn, so that the samples are not copied.
  std::deque<Part> unsent_;
  std::deque<Part> in_flight_;
  Timings timings_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_SESSION_ADJOINT_RUN_H_
