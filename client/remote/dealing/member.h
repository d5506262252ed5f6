#ifndef RETICLE_CLIENT_REMOTE_DEALING_MEMBER_H_
#define RETICLE_CLIENT_REMOTE_DEALING_MEMBER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <thread>
#include <vector>

#include "client/remote/dealing/table.h"
#include "client/remote/scene_copy.h"
#include "util/descriptor.h"

namespace reticle::client {

// One link's share in a dealt stack. Its thread opens the session, attaches the set, and then sends
// the parts that the deal gives it. Nothing is tried twice: after a failure the member is gone, and
// its parts go to the others.
class Member {
 public:
  enum class Role {
    kHome,    // It has the session's own link.
    kHelper,  // It stays only on a node that has no member yet, and that is not crowded.
    kExtra,   // It adds a connection, and so an HTTP/2 window, to a distant node that has a member.
  };

  // What the caller's thread sees of a member. The table's mutex guards it.
  struct State {
    enum class Stage { kOpening, kAttaching, kSeated, kGone };

    // Some of the set, which only the caller's thread may load.
    struct Errand {
      int32_t first = 0;
      int32_t most = 0;
      std::vector<std::byte>* bytes = nullptr;
      bool is_done = false;
    };

    Stage stage = Stage::kOpening;
    std::optional<Errand> errand;
    absl::Status errand_status;
    std::optional<Clock::time_point> holding_up_since;  // The oldest part waits for it to let go.
    std::optional<int64_t> part_in_use;                 // Its pixels are being read.
    int connections_wanted = 1;  // To this node, for the path not to bound it.
    bool has_news = false;       // That number has grown since the caller last looked.
    // If its upload will pay only in the stacks that are likely to follow, the last rows of this
    // one wait for it until then.
    std::optional<Clock::time_point> awaited_until;
  };

  // The table must outlive it. Only a home member is given a link.
  Member(Table& table, Role role, Endpoint endpoint, std::optional<OpenLink> link);
  // Stops the thread and waits for it, so the table's mutex must not be held.
  ~Member();

  // If there is no thread or descriptor to be had, the member is gone at once.
  void Start();
  // The member will soon be gone. That breaks its link, unless it was idle or awaiting an answer.
  void Stop();
  // Makes it let go of part_in_use. That too breaks a node's link. It needs the table's mutex.
  void AbandonPart();

  const Endpoint& endpoint() const { return endpoint_; }
  Role role() const { return role_; }
  // How long its node has shown no sign of life.
  Clock::duration silence() const { return Clock::duration(silence_); }

  State state;

  // What a member leaves behind.
  struct Remains {
    std::optional<OpenLink> link;  // If it still works.
    absl::Status failure;          // OK if it was stopped, or found itself of no use.
    uint64_t instance = 0;         // 0 if it never opened.
    std::vector<uint64_t> held;    // The ids of the frames that its node had not answered.
    bool was_seated = false;
    int64_t radiances = 0;  // How many it answered.
    int64_t frame_bytes = 0;
    int64_t upload_bytes = 0;
  };
  // Waits for the thread, which must be gone or stopped. Call it once, without the table's mutex.
  Remains Join();

 private:
  struct Interrupted {};
  // A part that the node has been sent, or a piece of one if the node asks for smaller parts.
  struct Sent {
    int64_t number = 0;
    int64_t answer_size = 0;
    bool ends_part = true;
  };

  void Run();
  absl::Status Serve();
  // Returns false if the stack or the node is better off without this member.
  bool Introduce() ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
  absl::Status AttachSet();
  Deal::Seat TakeSeat();
  bool UploadPays();
  absl::StatusOr<Bytes> ReadOnCallersThread(int32_t first, int32_t most,
                                            std::vector<std::byte>& bytes);
  absl::Status ComputeParts(Deal::Seat seat);
  // Has the member leave, if the stack can do without it.
  void TryStepDown(Deal::Seat seat) ABSL_EXCLUSIVE_LOCKS_REQUIRED(table_.mutex);
  // Waits for a part, unless the member holds some. Returns false if there is none to send now.
  bool TakeAndSendPart(Deal::Seat seat);
  void SendPart(int64_t number, const Frame& frame);
  void SendPiece(int64_t number, const Frame& frame, bool ends_part);
  // What the node needs of a frame that is too large for a part.
  Edits FindEdits(const Frame& frame);
  absl::Status ReceivePart(Deal::Seat seat);
  void Leave();

  Table& table_;
  const Role role_;
  const Endpoint endpoint_;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> abandons_part_ = false;
  std::atomic<Clock::rep> silence_ = 0;
  Descriptor wake_;

  // These belong to the thread while it runs.
  Link::Borrower borrower_;
  std::optional<OpenLink> link_;
  Presence presence_;
  std::optional<Deal::Seat> seat_;
  std::deque<Sent> sent_;
  std::vector<uint64_t> held_;  // The ids of the parts that those belong to.
  std::vector<double> rows_;    // Of the oldest part, from the pieces that have been answered.
  std::optional<SceneCopy> scene_;
  int64_t radiances_ = 0;
  bool steps_down_ = false;  // The stack or the node is better off without it.
  bool can_send_ = true;
  bool link_works_ = true;
  absl::Status failure_;

  std::thread thread_;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_DEALING_MEMBER_H_
