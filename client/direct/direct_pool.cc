#include "client/direct/direct_pool.h"

#include <deque>
#include <locale>

#include "client/on_throw.h"
#include "engine/local_session.h"
#include "util/status_macros.h"

namespace reticle::client {
namespace {

// A label that a server would refuse is refused here too, so that a program can move to a pool.
bool IsUtf8(const std::string& text) {
  const auto* first = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  return utf8.length(state, first, first + text.size(), text.size()) == std::ssize(text);
}

class DirectTransport final : public Transport {
 public:
  DirectTransport(std::shared_ptr<engine::LocalEngine> engine, SessionStatus& status)
      : engine_(std::move(engine)), status_(status) {}

  absl::StatusOr<Opened> Open(const OpenRequest& request) override {
    if (!IsUtf8(request.label)) return absl::InvalidArgumentError("the label is not UTF-8");
    RETICLE_ASSIGN_OR_RETURN(session_, engine::LocalSession::Open(engine_, request));
    status_.node = session_->opened().node;
    status_.numerics_version = session_->opened().numerics_version;
    return session_->opened();
  }

  absl::StatusOr<Attachment> Attach(const AttachRequest& request,
                                    const ReticleSet& pixels) override {
    absl::StatusOr<Attachment> reply = session_->Attach(request);
    if (!reply.ok() || !reply->send_pixels) return reply;
    const auto guard = OnThrow([&] { session_->Release(request.set_id); });
    const absl::Status loaded = ForEachChunk(pixels, kChunkBytes, [&](const ByteRope& chunk) {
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

  absl::Status Send(const Frame& frame, Wait /*wait*/) override {
    RETICLE_ASSIGN_OR_RETURN(Answer answer, session_->Process(frame));
    status_.frame_bytes = session_->copied_bytes();
    if (frame.has_result()) answers_.push_back(std::move(answer));
    return absl::OkStatus();
  }

  StackTerms TermsFor(const SampleList& /*samples*/) const override {
    return {.frames = INT32_MAX};
  }

  bool TakesColumns() const override { return true; }

  absl::StatusOr<Answer> Receive() override {
    Answer answer = std::move(answers_.front());
    answers_.pop_front();
    return answer;
  }

  void Withdraw(uint64_t first_id) override {
    while (!answers_.empty() && answers_.back().id >= first_id) answers_.pop_back();
  }

 private:
  const std::shared_ptr<engine::LocalEngine> engine_;
  SessionStatus& status_;
  std::unique_ptr<engine::LocalSession> session_;
  std::deque<Answer> answers_;
};

class DirectPool final : public Pool {
 public:
  DirectPool(std::shared_ptr<engine::LocalEngine> engine, std::string address)
      : engine_(std::move(engine)), address_(std::move(address)) {}

  std::unique_ptr<Transport> NewTransport(SessionStatus& status) const override {
    status.address = address_;
    return std::make_unique<DirectTransport>(engine_, status);
  }

  absl::StatusOr<std::vector<Client::Report>> Survey() const override {
    return std::vector<Client::Report>{{address_, engine_->Info()}};
  }

 private:
  const std::shared_ptr<engine::LocalEngine> engine_;
  const std::string address_;
};

}  // namespace

std::shared_ptr<const Pool> NewDirectPool(std::shared_ptr<engine::LocalEngine> engine,
                                          std::string address) {
  return std::make_shared<DirectPool>(std::move(engine), std::move(address));
}

}  // namespace reticle::client
