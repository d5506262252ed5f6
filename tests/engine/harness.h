// The engine with a client, a clock and a device that a test controls.
#ifndef RETICLE_TESTS_ENGINE_HARNESS_H_
#define RETICLE_TESTS_ENGINE_HARNESS_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/serving/serving_engine.h"
#include "tests/support/images.h"
#include "tests/support/reference.h"
#include "tests/support/status_matchers.h"

namespace reticle::test {

// Waits for something that another thread is about to make true, and throws if it never does.
void Await(const std::function<bool()>& condition);

// The CPU back end, with a gate before its calls and faults on demand.
class GatedBackend final : public Backend {
 public:
  struct Seen {
    int edits = 0;
    std::vector<int> samples;  // Of each scan.
    int64_t drawn_pixels = 0;
    std::thread::id thread = std::this_thread::get_id();
  };

  GatedBackend();

  enum class Call { kBatch, kAllocate, kFree, kZero, kWrite, kRead, kRender };

  // While it is shut, calls of that kind wait.
  void Shut(Call call = Call::kBatch);
  void Open();
  void AwaitWaiting();
  // Lets the call that waits go, and waits for the next to come.
  void LetOnePass();
  void FailBatches(absl::Status status);
  std::vector<Seen> batches();

  const BackendInfo& info() const override { return settings; }
  std::optional<int64_t> FreeBytes() const override { return std::nullopt; }
  int64_t Footprint(int64_t bytes) const override { return bytes; }
  absl::StatusOr<DeviceMemory> Allocate(int64_t bytes) override;
  absl::Status Zero(std::byte* to, int64_t bytes) override;
  absl::Status Write(std::byte* to, Bytes from) override;
  absl::Status Read(const std::byte* from, std::span<std::byte> to) override;
  absl::Status Render(const Resampling& resampling, int32_t count, int64_t first_row, int64_t rows,
                      float* set) override;
  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override;

  BackendInfo settings;
  std::atomic<int64_t> physical_bytes = INT64_MAX;
  std::atomic<int64_t> allocated_bytes = 0;
  std::atomic<int64_t> most_allocated_bytes = 0;
  std::atomic<int> renders = 0;

 private:
  class GatedLane;

  absl::Status Pass(const Batch& batch);
  void Pass(Call call);

  const std::unique_ptr<Backend> cpu_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Call> shut_;
  int passes_ = 0;  // For calls to go through while it is shut.
  int waiting_ = 0;
  absl::Status failure_;
  std::vector<Seen> seen_;
};

// A client's end of a stream. A write ends only when the test receives it. Destroying it cancels
// the stream. It aborts the program if the session breaks a rule of engine::ClientConnection.
class FakeClient final : private engine::ClientConnection {
 public:
  explicit FakeClient(std::shared_ptr<engine::ServedSession> session);
  ~FakeClient() override;

  // These wait for the session to read, and do nothing if it ends instead.
  void Send(Request request);
  void HalfClose();

  void Cancel();

  // The next reply, or nothing once the stream has ended.
  std::optional<Reply> Next();
  template <typename T>
  T Receive() {
    return std::get<T>(Next().value());
  }
  // Throws if a reply comes first.
  absl::Status AwaitEnd();

  bool reading();
  bool writing();
  bool ended();

  void Open(Shape scene, PixelType type = PixelType::kFloat32, Edge edge = Edge::kError);
  // Uploads if it is asked to.
  absl::Status Attach(uint32_t id, const HostSet& set, std::optional<Recipe> recipe = {});
  // Edits the whole scene, if there is one, and takes a spin scan.
  void SendSpin(uint64_t id, const HostScene* scene, int32_t count, uint32_t set = 1);

 private:
  void Read() override;
  void Write(const Reply& reply) override;
  void End(const absl::Status& status) override;
  bool TakeRead();

  const std::shared_ptr<engine::ServedSession> session_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool reading_ = false;
  std::optional<Reply> written_;
  std::optional<absl::Status> end_;
};

ByteRope Own(Bytes bytes);
AttachRequest AttachRequestFor(uint32_t id, const HostSet& set);
ChunkRequest ChunkOf(const HostSet& set, size_t first = 0, size_t count = std::dynamic_extent);
std::vector<uint64_t> SpinBits(const HostScene& scene, const HostSet& set, int32_t count);

class Rig {
 public:
  // The engine starts at the first Connect, so options may be changed until then.
  Rig();
  ~Rig();

  std::unique_ptr<FakeClient> Connect(const std::string& tenant = "");
  // Opens a scene as large as the reticles, and attaches them as set 1.
  std::unique_ptr<FakeClient> Ready(const HostSet& set, const std::string& tenant = "");

  engine::ServingEngine& engine();
  void Pass(engine::Duration time);
  // Waits for every session to be gone. Then nothing may be held but cached sets.
  bool Settles();

  GatedBackend backend;
  engine::Options options;
  std::atomic<int> device_failures = 0;

 private:
  // A member, so that it is whole for as long as the engine's threads run.
  struct Listener final : engine::Observer {
    explicit Listener(std::atomic<int>& failures) : failures(failures) {}
    void DeviceFailed(const absl::Status& /*cause*/) override { ++failures; }

    std::atomic<int>& failures;
  };

  Listener listener_{device_failures};
  std::atomic<engine::Duration> elapsed_{};
  std::unique_ptr<engine::ServingEngine> engine_;
};

// A rig, with a set and a scene to send it.
class RigTest : public testing::Test, protected Rig {
 protected:
  Random random_{1};
  const HostSet set_ = RandomSet(random_, {{8, 8}, 3});
  const HostScene scene_ = RandomScene(random_, {8, 8}, PixelType::kFloat32);
};

}  // namespace reticle::test

#endif  // RETICLE_TESTS_ENGINE_HARNESS_H_
