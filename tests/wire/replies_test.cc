// What a client makes of replies that no working node sends.

#include <google/protobuf/text_format.h>
#include <sys/socket.h>

#include <thread>

#include "client/remote/failures.h"
#include "client/remote/grpc_link.h"
#include "proto/codec.h"
#include "tests/support/images.h"
#include "tests/support/status_matchers.h"
#include "tests/wire/fuzz_targets.h"
#include "tests/wire/http2_frames.h"

namespace reticle::test {
namespace {

using namespace std::chrono_literals;

std::string ReplyBytes(const std::string& text) {
  v1::ProcessSceneResponse response;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &response)) << text;
  return GrpcMessage(response.SerializeAsString());
}

std::string OpenedBytes() {
  return ReplyBytes("opened { node { limits { message_bytes: 4096 rects_per_frame: 1 } } }");
}

std::string DataFrame(const std::string& bytes) { return Http2Frame(kData, 0, 1, bytes); }

// A link, and the other end of its socket.
class Replies : public testing::Test {
 protected:
  void Connect(std::chrono::milliseconds timeout) {
    int ends[2] = {};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    server_ = Descriptor(ends[1]);
    link_.emplace(
        std::make_unique<client::Stream>(std::make_unique<client::Socket>(Descriptor(ends[0])), "",
                                         client::CallHeaders{kProcessSceneMethod, "localhost"},
                                         client::IsHeartbeat, ClientOptions{.timeout = timeout}),
        timeout, status_);
  }

  void Say(const std::string& bytes) const {
    send(server_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  // How an Open ends, if the server says this once it has the request, and then closes.
  absl::Status OpenWith(const std::string& bytes) {
    Connect(1min);
    const std::jthread server([&] {
      for (char byte = 0; recv(server_.get(), &byte, 1, 0) != 1 || byte != '~';) {
        std::this_thread::yield();
      }
      Say(bytes);
      shutdown(server_.get(), SHUT_WR);
    });
    return link_->Open({.scene = {1, 1}, .label = "~"}).status();
  }

  SessionStatus status_;
  std::optional<client::GrpcLink> link_;
  Descriptor server_;
};

TEST_F(Replies, FaultyOneIsTheNodesFailureAndNoDeath) {
  const std::string start = ResponseStart();
  const std::string opened = OpenedBytes();
  const std::pair<std::string, const char*> cases[] = {
      {start + DataFrame("\1" + opened.substr(1)), "compressed"},
      {start + DataFrame(opened.substr(0, 8)) + Trailers("0"), "cut short"},
      {start + DataFrame(opened.substr(0, 3)) + Trailers("0"), "cut short"},
      {start + DataFrame(BigEndian(UINT32_MAX, 5)), "4294967295 bytes"},
      {start + DataFrame(GrpcMessage("\xFF\xFF")), "not a ProcessSceneResponse"},
      {start + DataFrame(GrpcMessage("")), "unknown kind"},
      {start + DataFrame(ReplyBytes("answer {}")), "not to the request"},
      {start + DataFrame(ReplyBytes("opened {}")), "no room for a frame"},
      {start + Trailers("99"), "none of gRPC's"},
      {ResponseStart("200", "text/html") + DataFrame("<html>"), "does not speak gRPC"},
      {ResponseStart("2x0"), "not valid HTTP/2"},
      {"HTTP/1.1 400 Bad Request\r\n\r\n", "not valid HTTP/2"},
      {start + Http2Frame(kPing, 0, 0, "short"), "not valid HTTP/2"}};
  for (const auto& [bytes, message] : cases) {
    const absl::Status status = OpenWith(bytes);
    EXPECT_TRUE(Fails(status, absl::StatusCode::kInternal, message));
    EXPECT_TRUE(client::IsTransient(status) && !client::IsBreak(status)) << message;
  }
}

TEST_F(Replies, EveryWayToEndHasItsStatus) {
  using enum absl::StatusCode;
  const std::string settings = Http2Frame(kSettings, 0, 0, "");
  const auto reset = [](int error) { return Http2Frame(kReset, 0, 1, BigEndian(error, 4)); };
  const auto go_away = [](int last, int error) {
    return Http2Frame(kGoAway, 0, 0, BigEndian(last, 4) + BigEndian(error, 4) + "why\n");
  };
  const std::tuple<std::string, absl::StatusCode, const char*> cases[] = {
      {ResponseStart() + Trailers("8", "caf%C3%A9 100%"), kResourceExhausted, "café 100%"},
      {ResponseStart() + Trailers("0"), kUnavailable, "the stream ended"},
      {ResponseStart() + DataFrame(OpenedBytes().substr(0, 8)), kUnavailable, "closed"},
      {ResponseStart("503", "text/html") + DataFrame("<html>"), kUnavailable, "HTTP status 503"},
      {ResponseStart("401") + Http2Frame(kData, kEndStream, 1, ""), kUnauthenticated, "401"},
      {ResponseStart("404") + DataFrame("?"), kUnimplemented, "404"},
      {ResponseStart("500") + DataFrame("?"), kUnknown, "500"},
      {settings + reset(7), kUnavailable, "REFUSED_STREAM"},
      {ResponseStart() + reset(8), kCancelled, "CANCEL"},
      {settings + go_away(0, 0), kUnavailable, "REFUSED_STREAM"},
      {settings + go_away(1, 11), kUnavailable, R"(ENHANCE_YOUR_CALM "why\n")"}};
  for (const auto& [bytes, code, message] : cases) {
    EXPECT_TRUE(Fails(OpenWith(bytes), code, message));
  }
  // A call that the server has taken goes on after a graceful GOAWAY.
  Must(OpenWith(ResponseStart() + go_away(1, 0) + DataFrame(ReplyBytes("heartbeat {}")) +
                DataFrame(OpenedBytes())));
}

TEST_F(Replies, OneThatNoRequestAskedForIsNotKept) {
  Must(OpenWith(ResponseStart() + DataFrame(OpenedBytes() + ReplyBytes("released {}"))));
  EXPECT_TRUE(Fails(link_->Release(1), absl::StatusCode::kInternal, "to no request"));
}

TEST_F(Replies, PingsAreNoSignOfLife) {
  Connect(200ms);
  Say(Http2Frame(kSettings, 0, 0, ""));
  const std::jthread pinger([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(5ms)) {
      Say(Http2Frame(kPing, 0, 0, "12345678"));
    }
  });
  EXPECT_TRUE(client::IsSilence(link_->Open({.scene = {1, 1}}).status()));
}

TEST(RepliesFuzzed, NoDamageCrashesOrHangsTheClient) {
  const std::string body = OpenedBytes() + ReplyBytes("attachment { state: STATE_SEND_PIXELS }") +
                           ReplyBytes("heartbeat {}") +
                           ReplyBytes("attachment { state: STATE_READY }") +
                           ReplyBytes("answer {}") + ReplyBytes("answer { id: 1 radiances: 2 }");
  const std::string seeds[] = {"0" + body,
                               "1" + ResponseStart() + DataFrame(body) + Trailers("10")};
  Random random(1);
  int answered = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string input = seeds[trial % 2];
    for (int n = trial < 2 ? 0 : random.Between(1, 3); n > 0; --n) {
      input[random.Between(1, static_cast<int32_t>(input.size()) - 1)] =
          static_cast<char>(random.Between(0, 255));
    }
    answered += FuzzReplies(std::as_bytes(std::span(input)));
    ASSERT_TRUE(trial >= 2 || answered == trial + 1) << "a seed must get its answer";
  }
  EXPECT_GT(answered, kTrials / 100);
  EXPECT_LT(answered, kTrials / 2);
}

}  // namespace
}  // namespace reticle::test
