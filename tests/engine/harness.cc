#include "tests/engine/harness.h"

#include "core/model/set_hasher.h"
#include "cpu/cpu_backend.h"
#include "tests/support/insist.h"
#include "util/status_macros.h"

namespace reticle::test {
namespace {

// Only a failing test waits so long.
constexpr std::chrono::seconds kForever{60};

template <typename Condition>
void AwaitChange(std::unique_lock<std::mutex>& lock, std::condition_variable& changed,
                 const Condition& condition) {
  if (!changed.wait_for(lock, kForever, condition)) throw std::runtime_error("it never happened");
}

}  // namespace

void Await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kForever;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("it never happened");
    std::this_thread::yield();
  }
}

class GatedBackend::GatedLane final : public Lane {
 public:
  GatedLane(GatedBackend& gate, std::unique_ptr<Lane> lane) : gate_(gate), lane_(std::move(lane)) {}

  absl::Status Run(const Batch& batch) override {
    RETICLE_RETURN_IF_ERROR(gate_.Pass(batch));
    return lane_->Run(batch);
  }

 private:
  GatedBackend& gate_;
  const std::unique_ptr<Lane> lane_;
};

GatedBackend::GatedBackend()
    : settings{"gated", "a test", 1, 1 << 24, 1 << 26}, cpu_(cpu::NewBackend(2)) {}

void GatedBackend::Shut(Call call) {
  const std::lock_guard lock(mutex_);
  shut_ = call;
}

void GatedBackend::Open() {
  const std::lock_guard lock(mutex_);
  shut_.reset();
  changed_.notify_all();
}

void GatedBackend::AwaitWaiting() {
  std::unique_lock lock(mutex_);
  AwaitChange(lock, changed_, [&] { return waiting_ > 0; });
}

void GatedBackend::LetOnePass() {
  std::unique_lock lock(mutex_);
  passes_ = 1;
  changed_.notify_all();
  AwaitChange(lock, changed_, [&] { return passes_ == 0 && waiting_ > 0; });
}

void GatedBackend::FailBatches(absl::Status status) {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(status);
}

std::vector<GatedBackend::Seen> GatedBackend::batches() {
  const std::lock_guard lock(mutex_);
  return seen_;
}

absl::Status GatedBackend::Pass(const Batch& batch) {
  std::unique_lock lock(mutex_);
  Seen& seen = seen_.emplace_back(Seen{static_cast<int>(batch.edits.size())});
  for (const Scan& scan : batch.scans)
    seen.samples.push_back(static_cast<int>(scan.placements.size()));
  for (const Drawing& drawing : batch.drawings) {
    for (const Strip& strip : drawing.strips) seen.drawn_pixels += strip.rect.pixels();
  }
  lock.unlock();
  Pass(Call::kBatch);
  lock.lock();
  return failure_;
}

void GatedBackend::Pass(Call call) {
  std::unique_lock lock(mutex_);
  if (shut_ != call) return;
  ++waiting_;
  changed_.notify_all();
  changed_.wait_for(lock, kForever, [&] { return shut_ != call || passes_ > 0; });
  passes_ = 0;
  --waiting_;
}

absl::Status GatedBackend::Zero(std::byte* to, int64_t bytes) {
  Pass(Call::kZero);
  return cpu_->Zero(to, bytes);
}

absl::Status GatedBackend::Write(std::byte* to, Bytes from) {
  Pass(Call::kWrite);
  return cpu_->Write(to, from);
}

absl::Status GatedBackend::Read(const std::byte* from, std::span<std::byte> to) {
  Pass(Call::kRead);
  return cpu_->Read(from, to);
}

absl::StatusOr<DeviceMemory> GatedBackend::Allocate(int64_t bytes) {
  Pass(Call::kAllocate);
  if (allocated_bytes + bytes > physical_bytes)
    return absl::ResourceExhaustedError("out of memory");
  RETICLE_ASSIGN_OR_RETURN(DeviceMemory memory, cpu_->Allocate(bytes));
  most_allocated_bytes = std::max<int64_t>(most_allocated_bytes, allocated_bytes += bytes);
  return DeviceMemory(memory.get(), [this, memory, bytes](std::byte*) {
    Pass(Call::kFree);
    allocated_bytes -= bytes;
  });
}

absl::Status GatedBackend::Render(const Resampling& resampling, int32_t count, int64_t first_row,
                                  int64_t rows, float* set) {
  Pass(Call::kRender);
  ++renders;
  return cpu_->Render(resampling, count, first_row, rows, set);
}

absl::StatusOr<std::unique_ptr<Lane>> GatedBackend::NewLane() {
  return std::make_unique<GatedLane>(*this, Must(cpu_->NewLane()));
}

FakeClient::FakeClient(std::shared_ptr<engine::ServedSession> session)
    : session_(std::move(session)) {
  session_->Start(*this);
}

FakeClient::~FakeClient() { Cancel(); }

void FakeClient::Read() {
  const std::lock_guard lock(mutex_);
  Insist(!reading_ && !end_, "one read at a time, and none after the end");
  reading_ = true;
  changed_.notify_all();
}

void FakeClient::Write(const Reply& reply) {
  const std::lock_guard lock(mutex_);
  Insist(!written_ && !end_, "one write at a time, and none after the end");
  written_ = reply;
  changed_.notify_all();
}

void FakeClient::End(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  Insist(!written_ && !end_, "one end, with no write under way");
  end_ = status;
  changed_.notify_all();
}

bool FakeClient::TakeRead() {
  std::unique_lock lock(mutex_);
  AwaitChange(lock, changed_, [&] { return reading_ || end_; });
  return std::exchange(reading_, false);
}

void FakeClient::Send(Request request) {
  const Frame* frame = std::get_if<Frame>(&request);
  const Edits* edits = frame != nullptr ? std::get_if<Edits>(&frame->scene) : nullptr;
  const int64_t bytes = edits != nullptr ? edits->pixels.size() : 0;
  if (TakeRead()) session_->OnRequest(std::move(request), bytes);
}

void FakeClient::HalfClose() {
  if (TakeRead()) session_->OnEndOfRequests();
}

void FakeClient::Cancel() {
  session_->OnCancelled();
  std::unique_lock lock(mutex_);
  const bool was_writing = std::exchange(written_, std::nullopt).has_value();
  lock.unlock();
  if (was_writing) session_->OnWritten(false);
  Insist(ended(), "a cancelled stream ends at once");
}

std::optional<Reply> FakeClient::Next() {
  std::unique_lock lock(mutex_);
  AwaitChange(lock, changed_, [&] { return written_ || end_; });
  std::optional<Reply> reply = std::exchange(written_, std::nullopt);
  lock.unlock();
  if (reply) session_->OnWritten(true);
  return reply;
}

absl::Status FakeClient::AwaitEnd() {
  if (Next()) throw std::runtime_error("a reply came before the end");
  const std::lock_guard lock(mutex_);
  return *end_;
}

bool FakeClient::reading() {
  const std::lock_guard lock(mutex_);
  return reading_;
}

bool FakeClient::writing() {
  const std::lock_guard lock(mutex_);
  return written_.has_value();
}

bool FakeClient::ended() {
  const std::lock_guard lock(mutex_);
  return end_.has_value();
}

void FakeClient::Open(Shape scene, PixelType type, Edge edge) {
  Send(OpenRequest{scene, type, edge, "a test"});
  Receive<Opened>();
}

absl::Status FakeClient::Attach(uint32_t id, const HostSet& set, std::optional<Recipe> recipe) {
  AttachRequest request = AttachRequestFor(id, set);
  request.recipe = recipe;
  Send(request);
  const auto first = Receive<Attachment>();
  if (!first.send_pixels) return first.status;
  Send(ChunkOf(set));
  return Receive<Attachment>().status;
}

void FakeClient::SendSpin(uint64_t id, const HostScene* scene, int32_t count, uint32_t set) {
  const ByteRope pixels = scene != nullptr ? Own(scene->Pack(scene->whole())) : ByteRope();
  Send(Frame{id, Edits{.pixels = pixels}, SampleList{set, Range{0, count}}});
}

ByteRope Own(Bytes bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return ByteRope({Bytes(*copy)}, copy);
}

AttachRequest AttachRequestFor(uint32_t id, const HostSet& set) {
  SetHasher hasher(set.shape);
  hasher.Add(std::as_bytes(std::span(set.pixels)));
  return {id, set.shape, hasher.Finish()};
}

ChunkRequest ChunkOf(const HostSet& set, size_t first, size_t count) {
  return {Own(std::as_bytes(std::span(set.pixels).subspan(first, count)))};
}

std::vector<uint64_t> SpinBits(const HostScene& scene, const HostSet& set, int32_t count) {
  std::vector<Placement> placements(count);
  for (int32_t i = 0; i < count; ++i) placements[i].reticle = i % set.shape.count;
  return Bits(DefinedRadiances(scene, set, placements));
}

Rig::Rig() {
  options.device_bytes = options.host_bytes = 1 << 30;
  options.now = [this] { return engine::Time() + elapsed_.load(); };
}

Rig::~Rig() { backend.Open(); }

engine::ServingEngine& Rig::engine() {
  if (engine_ == nullptr)
    engine_ = Must(engine::ServingEngine::Create(backend, options, listener_));
  return *engine_;
}

std::unique_ptr<FakeClient> Rig::Connect(const std::string& tenant) {
  return std::make_unique<FakeClient>(Must(engine().NewSession({tenant, "here"})));
}

std::unique_ptr<FakeClient> Rig::Ready(const HostSet& set, const std::string& tenant) {
  auto client = Connect(tenant);
  client->Open(set.shape.reticle);
  Must(client->Attach(1, set));
  return client;
}

void Rig::Pass(engine::Duration time) {
  elapsed_ = elapsed_.load() + time;
  engine().Tick();
}

bool Rig::Settles() {
  if (!engine().AwaitNoSessions(std::chrono::steady_clock::now() + kForever)) return false;
  Await([&] { return engine().stats().queued_frames == 0; });
  const engine::ServingEngine::Stats stats = engine().stats();
  return stats.sessions == 0 && stats.store.leases == 0 && stats.host_memory.used == 0 &&
         stats.device_memory.used == stats.store.cached_bytes &&
         backend.allocated_bytes == stats.store.cached_bytes;
}

}  // namespace reticle::test
