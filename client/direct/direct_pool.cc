#include "client/direct/direct_pool.h"

#include <deque>

#include "client/session/on_throw.h"
#include "client/session/set_source.h"
#include "engine/direct/direct_session.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

class DirectTransport final : public Transport {
 public:
  DirectTransport(std::shared_ptr<engine::DirectEngine> engine, std::function<void()> between_steps,
                  SessionStatus& status)
      : engine_(std::move(engine)), between_steps_(std::move(between_steps)), status_(status) {}

  absl::Status Open(const OpenRequest& request) override {
    const auto check = [this] {
      CheckInterrupt();
      return absl::OkStatus();
    };
    RETICLE_ASSIGN_OR_RETURN(session_, engine::DirectSession::Open(engine_, request, check));
    status_.node = session_->opened().node;
    status_.numerics_version = session_->opened().numerics_version;
    return absl::OkStatus();
  }

  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override {
    const auto guard = OnThrow([&] { session_->Release(request.set_id); });
    absl::StatusOr<Attachment> reply = session_->Attach(request);
    if (!reply.ok() || !reply->send_pixels) return reply;
    const absl::Status loaded =
        ForEachChunk(pixels.source(), kChunkBytes, [&](const ByteRope& chunk) {
          CheckInterrupt();
          status_.upload_bytes += chunk.size();
          reply = session_->Upload(chunk);
          return reply.ok();
        });
    if (loaded.ok() && reply.ok()) return reply;
    session_->Release(request.set_id);
    return loaded.ok() ? reply.status() : loaded;
  }

  absl::Status Release(uint32_t set_id) override {
    session_->Release(set_id);
    return absl::OkStatus();
  }

  absl::Status Send(const Frame& frame, Wait /*wait*/, Destination radiances) override {
    RETICLE_ASSIGN_OR_RETURN(Answer answer, session_->Process(frame, radiances));
    status_.frame_bytes = session_->copied_bytes();
    status_.frames_on[address_] += frame.scene_count();
    answers_.push_back(std::move(answer));
    return absl::OkStatus();
  }

  PartLimits PlanParts(const StackOutlook& stack) override {
    return {.frames = session_->TakesStacks(stack.layout.type, stack.on_gpu) ? INT32_MAX : 0};
  }

  std::optional<int> gpu() const override { return session_->gpu(); }
  void BetweenParts() override { CheckInterrupt(); }
  bool TakesColumns() const override { return true; }
  bool CanReceive() override { return true; }

  Answer Receive() override {
    Answer answer = std::move(answers_.front());
    answers_.pop_front();
    return answer;
  }

  void Withdraw(uint64_t first_id) override {
    while (!answers_.empty() && answers_.back().id >= first_id) answers_.pop_back();
  }

 private:
  // The caller's function may throw.
  void CheckInterrupt() const {
    if (between_steps_) between_steps_();
  }

  const std::shared_ptr<engine::DirectEngine> engine_;
  const std::function<void()> between_steps_;
  SessionStatus& status_;
  const std::string address_ = kEmbeddedAddress;
  std::unique_ptr<engine::DirectSession> session_;
  std::deque<Answer> answers_;
};

class DirectPool final : public Pool {
 public:
  DirectPool(std::shared_ptr<engine::DirectEngine> engine, std::function<void()> between_steps)
      : engine_(std::move(engine)), between_steps_(std::move(between_steps)) {}

  std::unique_ptr<Transport> NewTransport(SessionStatus& status) const override {
    status.address = kEmbeddedAddress;
    return std::make_unique<DirectTransport>(engine_, between_steps_, status);
  }

  absl::StatusOr<std::vector<Client::Report>> Survey() const override {
    return std::vector<Client::Report>{{kEmbeddedAddress, engine_->Info()}};
  }

 private:
  const std::shared_ptr<engine::DirectEngine> engine_;
  const std::function<void()> between_steps_;
};

}  // namespace

std::shared_ptr<const Pool> NewDirectPool(std::shared_ptr<engine::DirectEngine> engine,
                                          std::function<void()> between_steps) {
  return std::make_shared<DirectPool>(std::move(engine), std::move(between_steps));
}

}  // namespace reticle::client
