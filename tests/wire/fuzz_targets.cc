#include "tests/wire/fuzz_targets.h"

#include <openssl/crypto.h>

#include <condition_variable>
#include <mutex>

#include "cpu/cpu_backend.h"
#include "engine/serving/serving_engine.h"
#include "proto/codec.h"
#include "server/rpc/deliver.h"
#include "server/rpc/framing.h"
#include "tests/support/insist.h"

namespace reticle::test {
namespace {

// Each piece is an allocation of its own, so that a sanitizer sees a read past any of them.
ByteRope Cut(Bytes bytes, size_t piece_size) {
  const auto copies = std::make_shared<std::vector<std::vector<std::byte>>>();
  for (size_t at = 0; at < bytes.size(); at += piece_size) {
    const Bytes piece = bytes.subspan(at, std::min(piece_size, bytes.size() - at));
    copies->emplace_back(piece.begin(), piece.end());
  }
  return ByteRope({copies->begin(), copies->end()}, copies);
}

class Player final : public engine::ClientConnection {
 public:
  int Play(engine::ServedSession& session, Bytes input) {
    session.Start(*this);
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return reading_ || writing_ || ended_; });
      if (ended_) return answered_;
      const bool write = std::exchange(writing_, false);
      if (!write) reading_ = false;
      lock.unlock();
      if (write) {
        session.OnWritten(true);
      } else if (input.empty()) {
        session.OnEndOfRequests();
      } else {
        const size_t size = std::min(static_cast<size_t>(input[0]), input.size() - 1);
        rpc::Deliver(Cut(input.subspan(1, size), 7), session);
        input = input.subspan(1 + size);
      }
    }
  }

 private:
  void Read() override { Raise(reading_); }
  void End(const absl::Status& /*status*/) override { Raise(ended_); }
  void Write(const Reply& reply) override {
    const v1::Answer answer = ToProto(reply).answer();
    answered_ += answer.radiances_size() > 0 || !answer.rows().empty() ? 1 : 0;
    Raise(writing_);
  }

  void Raise(bool& flag) {
    const std::lock_guard lock(mutex_);
    Insist(!ended_ && !flag, "one of each operation at a time, and none after the end");
    flag = true;
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool reading_ = false;
  bool writing_ = false;
  bool ended_ = false;
  int answered_ = 0;
};

struct Node {
  const std::unique_ptr<Backend> backend = cpu::NewBackend(1);
  engine::Observer observer;
  const std::unique_ptr<engine::ServingEngine> engine = *engine::ServingEngine::Create(
      *backend,
      {.limits = {.scene_pixels = 1 << 14, .reticle_pixels = 1 << 10, .samples_per_frame = 200},
       .device_bytes = 1 << 18,
       .host_bytes = 1 << 20},
      observer);
};

}  // namespace

bool FuzzFraming(Bytes input) {
  v1::ProcessSceneRequest stock;
  const bool valid = stock.ParseFromArray(input.data(), static_cast<int>(input.size()));
  for (const size_t piece_size : {1, 5, 1 << 20}) {
    v1::ProcessSceneRequest ours;
    const absl::StatusOr<ByteRope> pixels = DecodeRequest(Cut(input, piece_size), ours);
    Insist(pixels.ok() == valid, "both parsers accept the same messages");
    if (!valid) continue;
    Insist(ours.pixels().empty(), "the pixels are only in the rope");
    std::string text(pixels->size(), '\0');
    RopeReader(*pixels).CopyTo(reinterpret_cast<std::byte*>(text.data()), pixels->size());
    ours.set_pixels(text);
    Insist(ours.SerializeAsString() == stock.SerializeAsString(), "both find the same message");
  }
  return valid;
}

int FuzzSession(Bytes input) {
  // OpenSSL frees a thread's state only if the thread ends before OpenSSL's exit handler runs. So
  // that handler is registered before the node's destructor.
  OPENSSL_init_crypto(OPENSSL_INIT_ADD_ALL_DIGESTS, nullptr);
  static const Node node;
  const int answered = Player().Play(**node.engine->NewSession({}), input);
  Insist(node.engine->AwaitNoSessions(std::chrono::steady_clock::now() + std::chrono::minutes(1)),
         "the session goes");
  const engine::ServingEngine::Stats stats = node.engine->stats();
  Insist(stats.store.leases == 0 && stats.host_memory.used == 0 &&
             stats.device_memory.used == stats.store.cached_bytes,
         "it leaves nothing held");
  return answered;
}

}  // namespace reticle::test
