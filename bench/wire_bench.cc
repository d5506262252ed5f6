// The yardstick for the service: gRPC with nothing behind it.
//
//   wire_bench sink                                 serves on loopback until it is signalled
//   wire_bench drive ADDRESS CLIENTS BYTES SECONDS  prints its figures as JSON
//
// The sink copies each message once, out of gRPC's own buffers, and returns 40 zeros. The driver
// lends gRPC its buffers. Both use the service's transport settings, and the driver has the load
// tester's threads and clock, so all that the service adds is what is compared.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <iostream>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/load/simulation.h"
#include "cli/load/trial.h"
#include "client/grpc/grpc_network.h"
#include "client/grpc/stream.h"
#include "proto/framing.h"
#include "util/process.h"
#include "util/status_macros.h"

namespace reticle::bench {
namespace {

constexpr int kSamples = 40;
constexpr std::chrono::seconds kTimeout{60};

class SinkReactor final : public grpc::ServerGenericBidiReactor {
 public:
  SinkReactor() {
    v1::ProcessSceneResponse response;
    for (int i = 0; i < kSamples; ++i) response.mutable_answer()->add_radiances(0);
    response_ = EncodeResponse(response);
    StartRead(&request_);
  }

  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    static thread_local std::vector<std::byte> copy;
    const ByteRope message = ToRope(request_);
    request_.Clear();
    copy.resize(std::max<size_t>(copy.size(), message.size()));
    RopeReader(message).CopyTo(copy.data(), message.size());
    StartWrite(&response_);
  }
  void OnWriteDone(bool ok) override {
    ok ? StartRead(&request_) : Finish(grpc::Status::CANCELLED);
  }
  void OnDone() override { delete this; }

 private:
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
};

class Sink final : public grpc::CallbackGenericService {
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    return new SinkReactor;
  }
};

void Serve() {
  Sink sink;
  int port = 0;
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : TransportArguments(kDefaultKeepalive, kDefaultKeepalive)) {
    builder.AddChannelArgument(name, value);
  }
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.RegisterCallbackGenericService(&sink);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  std::cerr << "listening on 127.0.0.1:" << port << '\n';
  server->Wait();
}

class Driver final : public load::Player {
 public:
  Driver(std::shared_ptr<grpc::Channel> channel, std::shared_ptr<const load::Backgrounds> images,
         int64_t bytes, int client)
      : stream_(std::move(channel), ""), images_(std::move(images)), bytes_(bytes), next_(client) {
    request_.mutable_frame();
  }

  void Prepare() override { pixels_ = ByteRope({(*images_)[next_++].first(bytes_)}, images_); }

  absl::StatusOr<Timings> Exchange() override {
    RETICLE_RETURN_IF_ERROR(Send());
    return Receive();
  }

  absl::Status Send() override {
    sent_ += stream_.Send(request_, pixels_, kTimeout);
    return absl::OkStatus();
  }

  absl::StatusOr<Timings> Receive() override {
    RETICLE_ASSIGN_OR_RETURN(const v1::ProcessSceneResponse response, stream_.Receive(kTimeout));
    if (response.answer().radiances_size() != kSamples)
      return absl::DataLossError("a short answer");
    return Timings{};
  }

  int64_t sent_bytes() const override { return sent_; }

 private:
  client::Stream stream_;
  const std::shared_ptr<const load::Backgrounds> images_;
  const int64_t bytes_;
  int64_t next_;
  v1::ProcessSceneRequest request_;
  ByteRope pixels_;
  int64_t sent_ = 0;
};

absl::Status Drive(const std::string& address, int clients, int bytes, int seconds) {
  const client::GrpcNetwork network({.target = address});
  RETICLE_ASSIGN_OR_RETURN(const std::vector<client::Endpoint> endpoints, network.Endpoints());
  const auto images =
      std::make_shared<const load::Backgrounds>(load::Work{.reticle = {1, bytes / 4 + 1}});
  const auto new_driver = [&](int client) -> absl::StatusOr<std::shared_ptr<load::Player>> {
    RETICLE_ASSIGN_OR_RETURN(auto channel, network.NewChannel(endpoints[0]));
    return std::make_shared<Driver>(std::move(channel), images, bytes, client);
  };
  RETICLE_ASSIGN_OR_RETURN(
      const load::Tally tally,
      load::RunTrial(clients, {.duration = std::chrono::seconds(seconds)}, new_driver, ""));
  std::cout << absl::StrFormat(
      R"({"frames_per_second": %.1f, "latency_us": {"p50": %.1f, "p99": %.1f}})"
      "\n",
      tally.rate(), tally.latencies.Quantile(0.5).count(), tally.latencies.Quantile(0.99).count());
  return tally.first_error;
}

}  // namespace
}  // namespace reticle::bench

int main(int argc, char** argv) {
  reticle::PrepareProcess();
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words == std::vector<std::string>{"sink"}) {
    reticle::bench::Serve();
    return 0;
  }
  int numbers[3] = {};
  bool good = words.size() == 5 && words[0] == "drive";
  for (int i = 0; i < 3; ++i)
    good = good && absl::SimpleAtoi(words[i + 2], &numbers[i]) && numbers[i] > 0;
  if (!good) {
    std::cerr << "Usage: wire_bench sink | drive ADDRESS CLIENTS BYTES SECONDS\n";
    return 2;
  }
  const absl::Status status = reticle::bench::Drive(words[1], numbers[0], numbers[1], numbers[2]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
