#include <sys/socket.h>

#include <string>

#include "client/remote/failures.h"
#include "client/remote/grpc_link.h"
#include "proto/codec.h"
#include "tests/support/insist.h"
#include "tests/wire/fuzz_targets.h"
#include "tests/wire/http2_frames.h"

namespace reticle::test {
namespace {

// It takes all that is written. Each read gives one more byte of the script, but only when poll()
// has been called since the last, so the client goes on as soon as it has a whole reply.
class ScriptedSocket final : public client::Socket {
 public:
  ScriptedSocket(Descriptor descriptor, std::string script)
      : Socket(std::move(descriptor)), script_(std::move(script)) {}

  absl::StatusOr<size_t> Write(std::span<const iovec> pieces) override {
    return pieces.empty() ? 0 : pieces[0].iov_len;
  }

  absl::StatusOr<size_t> Read(std::span<std::byte> buffer) override {
    if (reads_++ % 2 == 1) return 0;
    if (next_ == script_.size()) return absl::UnavailableError("the script has ended");
    buffer[0] = static_cast<std::byte>(script_[next_++]);
    return 1;
  }

 private:
  const std::string script_;
  size_t next_ = 0;
  int64_t reads_ = 0;
};

}  // namespace

int FuzzReplies(Bytes input) {
  if (input.empty() || input.size() > 1 << 16) return 0;
  std::string bytes(reinterpret_cast<const char*>(input.data() + 1), input.size() - 1);
  if (static_cast<int>(input[0]) % 2 == 0) bytes = ResponseStart() + Http2Frame(kData, 0, 1, bytes);

  int ends[2] = {};
  Insist(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "there are sockets");
  const Descriptor server(ends[1]);
  SessionStatus status;
  const ClientOptions options{.timeout = std::chrono::minutes(1)};
  client::GrpcLink link(
      std::make_unique<client::Stream>(std::make_unique<ScriptedSocket>(Descriptor(ends[0]), bytes),
                                       "", client::CallHeaders{kProcessSceneMethod, "localhost"},
                                       client::IsHeartbeat, options),
      options.timeout, status);
  shutdown(server.get(), SHUT_WR);  // So that poll() never waits.

  const auto is_well = [](const absl::Status& outcome) {
    Insist(!client::IsSilence(outcome), "it notices the end of the connection");
    return outcome.ok();
  };
  static const ReticleSet set = *ReticleSet::FromPixels({4, 4}, std::vector<float>(16));
  if (!is_well(link.Open({.scene = {4, 4}, .type = PixelType::kUint8}).status()) ||
      !is_well(link.Attach({1, {{4, 4}, 1}, set.digest()}, set).status())) {
    return 0;
  }
  const std::byte pixels[2] = {};
  for (int answers = 0;; ++answers) {
    const Frame frame{1, Edits{{{0, 0, 1, 1}, {2, 2, 1, 1}}, ByteRope({pixels})},
                      SampleList{1, Range{0, 1}}};
    link.Send(frame).IgnoreError();
    if (!is_well(link.Receive().status())) return answers;
  }
}

}  // namespace reticle::test
