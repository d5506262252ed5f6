// The yardstick for the service: gRPC with nothing behind it.
//
//   wire_bench sink                                 serves on loopback until it is signalled
//   wire_bench drive ADDRESS CLIENTS BYTES SECONDS  prints its figures as JSON
//
// Both ends are gRPC's own library. The sink copies each message once, out of gRPC's buffers, and
// returns 40 zeros. The driver lends gRPC its buffers. Both use the node's transport settings, and
// the driver has the load tester's threads and clock.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <iostream>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/load/simulation.h"
#include "cli/load/trial.h"
#include "proto/codec.h"
#include "server/rpc/framing.h"
#include "util/process.h"
#include "util/status_macros.h"

namespace reticle::bench {
namespace {

constexpr int kSamples = 40;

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

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : TransportArguments(kDefaultKeepalive, kDefaultKeepalive)) {
    arguments.SetInt(name, value);
  }
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // A connection for each client.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // They would hold on to every message.
  return grpc::CreateCustomChannel("ipv4:" + address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

// One frame at a time. A read is always under way, so that no reply waits for one.
class Driver final : public load::SimulatedClient {
 public:
  Driver(const std::string& address, std::shared_ptr<const load::Backgrounds> images, int64_t bytes,
         int client)
      : stub_(NewChannel(address)),
        call_(stub_.PrepareCall(&context_, kProcessSceneMethod, &queue_)),
        images_(std::move(images)),
        bytes_(bytes),
        next_(client) {
    v1::ProcessSceneRequest request;
    request.mutable_frame();
    std::string head;
    EncodeUpToPixels(request, bytes, head);
    slices_[0] = grpc::Slice(head);
    call_->StartCall(this);
    Await(1);
    call_->Read(&reply_, this);
  }

  ~Driver() override {
    context_.TryCancel();
    queue_.Shutdown();
    Await(INT32_MAX);
  }

  void Prepare() override {
    slices_[1] = grpc::Slice((*images_)[next_++].data(), bytes_, grpc::Slice::STATIC_SLICE);
  }

  absl::StatusOr<Timings> Exchange() override {
    RETICLE_RETURN_IF_ERROR(Send());
    return Receive();
  }

  absl::Status Send() override {
    call_->Write(grpc::ByteBuffer(slices_, 2), this);
    sent_ += bytes_;
    return absl::OkStatus();
  }

  absl::StatusOr<Timings> Receive() override {
    if (!Await(2)) return absl::UnavailableError("the stream ended");
    grpc::Slice reply;
    (void)reply_.DumpToSingleSlice(&reply);
    call_->Read(&reply_, this);
    v1::ProcessSceneResponse response;
    if (response.ParseFromArray(reply.begin(), static_cast<int>(reply.size())) &&
        response.answer().radiances_size() == kSamples) {
      return Timings{};
    }
    return absl::DataLossError("a short answer");
  }

  int64_t sent_bytes() const override { return sent_; }

 private:
  // Returns whether that many operations ended, and all of them well.
  bool Await(int operations) {
    bool all_well = true;
    for (void* tag = nullptr; operations > 0; --operations) {
      bool well = false;
      if (!queue_.Next(&tag, &well)) return false;
      all_well = all_well && well;
    }
    return all_well;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  const std::shared_ptr<const load::Backgrounds> images_;
  const int64_t bytes_;
  int64_t next_;
  grpc::Slice slices_[2];  // A request up to its pixels, and those.
  grpc::ByteBuffer reply_;
  int64_t sent_ = 0;
};

absl::Status Drive(const std::string& address, int clients, int bytes, int seconds) {
  const auto images =
      std::make_shared<const load::Backgrounds>(load::Work{.reticle = {1, bytes / 4 + 1}});
  const auto new_driver =
      [&](int client) -> absl::StatusOr<std::shared_ptr<load::SimulatedClient>> {
    return std::make_shared<Driver>(address, images, bytes, client);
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
