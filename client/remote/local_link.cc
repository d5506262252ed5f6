#include "client/remote/local_link.h"

#include <deque>
#include <tuple>
#include <utility>
#include <vector>

#include "client/remote/edits.h"
#include "client/remote/failures.h"
#include "util/fork_guard.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

class LocalLink final : public Link {
 public:
  LocalLink(std::shared_ptr<const LocalEngine> engine, SessionStatus& status)
      : engine_(std::move(engine)), sessions_status_(status) {}

  ~LocalLink() override { LocalLink::Close(); }

  absl::Status Start() {
    const auto between_steps = [this] {
      borrower_ != nullptr ? borrower_->waiter.on_wait(kEmbeddedAddress, {})
                           : engine_->BetweenSteps();
    };
    RETICLE_ASSIGN_OR_RETURN(transport_, engine_->NewTransport(own_status_, between_steps));
    return absl::OkStatus();
  }

  absl::StatusOr<Opened> Open(const OpenRequest& request) override {
    RETICLE_RETURN_IF_ERROR(transport_->Open(request));
    RETICLE_ASSIGN_OR_RETURN(const ServerInfo info, engine_->Info());
    layout_ = {request.scene, request.type};
    return Opened{own_status_.numerics_version, own_status_.node, 0, info.load};
  }

  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override {
    RETICLE_RETURN_IF_ERROR(CheckUsable());
    absl::StatusOr<Attachment> attachment = transport_->Attach(request, pixels);
    status().upload_bytes += std::exchange(own_status_.upload_bytes, 0);
    return attachment;
  }

  absl::Status Release(uint32_t set_id) override {
    RETICLE_RETURN_IF_ERROR(CheckUsable());
    return transport_->Release(set_id);
  }

  absl::Status Send(const Frame& frame) override {
    RETICLE_RETURN_IF_ERROR(CheckUsable());
    if (!frame.has_scene()) return Compute(frame);
    const Edits* edits = std::get_if<Edits>(&frame.scene);
    // A list of changes is of use only if the engine's last frame was of the same scene.
    const LastScene last = std::exchange(last_scene_, LastScene::kUnknown);
    const LastScene scene = edits != nullptr ? LastScene::kEdited : LastScene::kCallers;
    SceneView view;
    if (edits != nullptr) {
      // After a change of type, the sender takes no part of the scene to be here.
      layout_.type = edits->type.value_or(layout_.type);
      edited_.resize(layout_.bytes());
      Apply(layout_, *edits, edited_.data());
      if (!frame.has_result()) return absl::OkStatus();
      view = {edited_.data(), edits->rects, layout_.type};
    } else {
      view = std::get<SceneView>(frame.scene);
    }
    if (last != scene) view.changed.reset();
    // The usual frame is passed on as it is, which saves copying its samples.
    absl::Status status = edits == nullptr && last == scene
                              ? Compute(frame)
                              : Compute({frame.id, view, frame.operation, frame.layers});
    if (status.ok() && answers_.back().status.ok()) last_scene_ = scene;
    return status;
  }

  absl::StatusOr<Answer> Receive() override {
    if (answers_.empty()) return failure_;
    Answer answer = std::move(answers_.front());
    answers_.pop_front();
    return answer;
  }

  bool CanReceive() override { return true; }
  void WithdrawAll() override { answers_.clear(); }
  void SetBorrower(Borrower* borrower) override { borrower_ = borrower; }

  void Close() override {
    // A forked child has none of the engine's threads, and would wait for them for ever.
    if (is_inherited()) std::ignore = transport_.release();
    transport_.reset();
  }

 private:
  enum class LastScene { kUnknown, kCallers, kEdited };

  bool is_inherited() const { return generation_ != ForkGuard::generation(); }
  SessionStatus& status() { return borrower_ != nullptr ? borrower_->status : sessions_status_; }

  absl::Status CheckUsable() {
    if (is_inherited()) {
      failure_ = absl::AbortedError("the engine belongs to the process that this was forked from");
    }
    return failure_;
  }

  absl::Status Compute(const Frame& frame) {
    const int64_t copied = own_status_.frame_bytes;
    absl::Status sent = transport_->Send(frame, Transport::Wait::kNow, {});
    status().frame_bytes += own_status_.frame_bytes - copied;
    if (IsTransient(sent)) return failure_ = sent;
    answers_.push_back(sent.ok() ? transport_->Receive() : Answer{frame.id, std::move(sent)});
    return absl::OkStatus();
  }

  const std::shared_ptr<const LocalEngine> engine_;
  const int generation_ = ForkGuard::generation();
  SessionStatus& sessions_status_;
  Borrower* borrower_ = nullptr;

  SessionStatus own_status_;  // The transport's.
  std::unique_ptr<Transport> transport_;
  SceneLayout layout_;             // That of edited_.
  std::vector<std::byte> edited_;  // The scene of the frames that come as edits, if any have.
  LastScene last_scene_ = LastScene::kUnknown;
  std::deque<Answer> answers_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Link>> NewLocalLink(std::shared_ptr<const LocalEngine> engine,
                                                   SessionStatus& status) {
  auto link = std::make_unique<LocalLink>(std::move(engine), status);
  RETICLE_RETURN_IF_ERROR(link->Start());
  return link;
}

}  // namespace reticle::client
