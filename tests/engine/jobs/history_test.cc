// Random histories, played with the shortcuts on and off, in place and through the scheduler. Every
// answer must have the same bits.

#include "cpu/cpu_backend.h"
#include "engine/direct/direct_session.h"
#include "gpu/cuda_backend.h"
#include "tests/engine/harness.h"
#include "tests/support/every_backend.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

// It has enough tiles for either back end to keep their sums, and partial ones each way.
constexpr Shape kHistoryReticle{250, 133};
constexpr Shape kHistoryScene{256, 150};
constexpr uint32_t kHistorySets = 2;
constexpr uint32_t kHistoryImages = 3;  // A set of small ones, for layers.

// One way to have a history's requests served.
class Way {
 public:
  virtual ~Way() = default;
  virtual void Attach(uint32_t id, const HostSet& set) = 0;
  virtual void Release(uint32_t id) = 0;
  // `changed` is all that differs from the previous scene. A caller may keep that to itself.
  virtual void Send(const HostScene& scene, const std::vector<Rect>& changed, bool tell,
                    const SampleList& samples, const LayerList& layers) = 0;
  virtual void SendStack(const StackPixels& stack, const SampleList& samples) = 0;
  // Has another session ask for all the device's memory, for a moment.
  virtual void Squeeze() = 0;
  // The answers so far. A frame that failed has no radiances.
  virtual const std::vector<std::vector<uint64_t>>& Answers() = 0;
};

// A set of zeros that no budget here has room for beside a scene, so that its pixels are not
// needed.
AttachRequest GreedyRequest(const engine::Options& options) {
  return {1, {{1024, 256}, static_cast<int32_t>(options.device_bytes >> 20)}, Digest{}};
}

class InPlace final : public Way {
 public:
  InPlace(std::unique_ptr<Backend> backend, const engine::Options& options, const OpenRequest& open)
      : options_(options),
        engine_(std::make_shared<engine::DirectEngine>(std::move(backend), options)),
        session_(Must(engine::DirectSession::Open(engine_, open))) {}

  void Attach(uint32_t id, const HostSet& set) override {
    if (!Must(session_->Attach(AttachRequestFor(id, set))).send_pixels) return;
    Must(Must(session_->Upload(ChunkOf(set).pixels)).status);
  }
  void Release(uint32_t id) override { session_->Release(id); }
  void Send(const HostScene& scene, const std::vector<Rect>& changed, bool tell,
            const SampleList& samples, const LayerList& layers) override {
    const std::vector<std::byte> pixels = scene.Pack(scene.whole());
    // With no shortcuts it is told nothing, and so draws all the layers afresh.
    Process({1,
             SceneView{pixels.data(), tell && options_.shortcuts ? std::optional(std::span(changed))
                                                                 : std::nullopt},
             samples, layers});
  }
  void SendStack(const StackPixels& stack, const SampleList& samples) override {
    Process({1, {}, SampledStack{stack, samples}});
  }
  void Squeeze() override {
    const auto other = Must(engine::DirectSession::Open(engine_, {{1, 1}}));
    EXPECT_FALSE(Must(other->Attach(GreedyRequest(options_))).status.ok());
  }
  const std::vector<std::vector<uint64_t>>& Answers() override { return answers_; }

  int64_t kept_tiles() const { return session_->kept_tiles(); }

 private:
  void Process(const Frame& frame) {
    answers_.push_back(Bits(session_->Process(frame).value_or(Answer{}).radiances));
  }

  const engine::Options options_;
  const std::shared_ptr<engine::DirectEngine> engine_;
  const std::unique_ptr<engine::DirectSession> session_;
  std::vector<std::vector<uint64_t>> answers_;
};

// It leaves frames in flight, so that several of them meet in one batch.
class Scheduled final : public Way, private engine::Observer {
 public:
  Scheduled(std::unique_ptr<Backend> backend, const engine::Options& options,
            const OpenRequest& open)
      : backend_(std::move(backend)),
        options_(options),
        engine_(Must(engine::ServingEngine::Create(*backend_, options, *this))),
        client_(Must(engine_->NewSession({}))) {
    client_.Send(open);
    client_.Receive<Opened>();
  }

  void Attach(uint32_t id, const HostSet& set) override {
    Answers();
    Must(client_.Attach(id, set));
  }
  void Release(uint32_t id) override {
    Answers();
    client_.Send(ReleaseRequest{id});
    client_.Receive<Released>();
  }
  void Send(const HostScene& scene, const std::vector<Rect>& changed, bool /*tell*/,
            const SampleList& samples, const LayerList& layers) override {
    std::vector<std::byte> pixels;
    for (const Rect& rect : changed)
      std::ranges::copy(scene.Pack(rect), std::back_inserter(pixels));
    Submit({1, Edits{changed, Own(pixels)}, samples, layers});
  }
  void SendStack(const StackPixels& stack, const SampleList& samples) override {
    Submit({1, {}, SampledStack{stack, samples}});
  }
  void Squeeze() override {
    FakeClient other(Must(engine_->NewSession({})));
    other.Open({1, 1});
    other.Send(GreedyRequest(options_));
    EXPECT_FALSE(other.Receive<Attachment>().status.ok());
  }
  const std::vector<std::vector<uint64_t>>& Answers() override {
    for (; in_flight_ > 0; --in_flight_)
      answers_.push_back(Bits(client_.Receive<Answer>().radiances));
    return answers_;
  }

  std::atomic<int> frames_with_kept_sums = 0;

 private:
  void FrameAnswered(const Answer& /*answer*/, const engine::WorkDone& work) override {
    if (work.kept_share > 0) ++frames_with_kept_sums;
  }

  void Submit(Frame frame) {
    if (in_flight_ == 8) Answers();
    client_.Send(std::move(frame));
    ++in_flight_;
  }

  const std::unique_ptr<Backend> backend_;
  const engine::Options options_;
  const std::unique_ptr<engine::ServingEngine> engine_;
  FakeClient client_;
  int in_flight_ = 0;
  std::vector<std::vector<uint64_t>> answers_;
};

// Plays one history, which depends on its seed alone.
class History {
 public:
  // If `described`, it also has layers, and offsets between pixels.
  History(uint64_t seed, PixelType type, bool described, std::span<Way* const> ways)
      : random_(seed),
        scene_(FlatScene(kHistoryScene, type, 0)),
        described_(described),
        ways_(ways) {
    if (described) AttachNewSet(kHistoryImages);
    for (uint32_t id = 1; id <= kHistorySets; ++id) AttachNewSet(id);
  }

  void Step() {
    const int what = random_.Between(0, 39);
    const auto id = static_cast<uint32_t>(random_.Between(1, kHistorySets));
    if (what == 0) {
      for (Way* way : ways_) way->Release(id);
      AttachNewSet(id);
    } else if (what == 1) {
      for (Way* way : ways_) way->Squeeze();
    } else if (what == 3 && described_) {
      for (Way* way : ways_) way->Release(kHistoryImages);
      AttachNewSet(kHistoryImages);
    } else if (what == 2) {
      const HostScene frames =
          RandomScene(random_, {3 * kHistoryScene.height, kHistoryScene.width}, scene_.type);
      const SampleList samples = RandomSamples(id);
      for (Way* way : ways_) way->SendStack({3, Own(frames.Pack(frames.whole()))}, samples);
    } else {
      const std::vector<Rect> changed = Edit();
      const SampleList samples = RandomSamples(id);
      if (random_.OneIn(10)) tell_ = !tell_;
      const LayerList layers = described_ ? NextLayers() : LayerList();
      for (Way* way : ways_) way->Send(scene_, changed, tell_, samples, layers);
    }
  }

 private:
  void AttachNewSet(uint32_t id) {
    const HostSet set = id == kHistoryImages ? RandomSet(random_, {{5, 7}, 5})
                                             : SparseSet(random_, {kHistoryReticle, 5},
                                                         kEncodings[random_.Between(0, 2)]);
    for (Way* way : ways_) way->Attach(id, set);
  }

  // Mostly one small layer comes, goes or changes. A few frames have none, or one that is bad.
  LayerList NextLayers() {
    const int what = random_.Between(0, 9);
    const int64_t place = random_.Between(0, static_cast<int32_t>(layers_.size()));
    const bool exists = place < std::ssize(layers_);
    if (what < 2 || layers_.size() < 3) {
      layers_.insert(layers_.begin() + place, {random_.OneIn(8) ? 1 : kHistoryImages,
                                               random_.Signed() * 90, random_.Signed() * 140, 1});
    } else if (what < 4 && exists) {
      layers_.erase(layers_.begin() + place);
    } else if (what < 7 && exists) {
      (what == 6 ? layers_[place].gain : layers_[place].dx) += random_.Signed() * 3;
    } else if (what == 7 && exists) {
      std::swap(layers_[place], layers_[0]);
    }
    LayerList list;
    for (const Sprite& layer : random_.OneIn(10) ? std::span<Sprite>() : layers_) {
      list.set_ids.push_back(layer.set);
      list.dx.push_back(layer.dx);
      list.dy.push_back(layer.dy);
      list.gains.push_back(layer.gain);
      list.modes.push_back(layer.dy > 0 ? LayerMode::kAdd : LayerMode::kOcclude);
    }
    if (random_.OneIn(30)) list.indices.assign(list.count(), 5);
    return list;
  }

  // The pixels that are not finite come, and a few frames later go.
  std::vector<Rect> Edit() {
    std::vector<Rect> changed;
    if (random_.OneIn(30))
      changed.push_back(random_.OneIn(2) ? scene_.whole() : RandomRect(random_, kHistoryScene));
    for (int spots = random_.Between(-1, 2); spots > 0; --spots) {
      const Rect anywhere = RandomRect(random_, kHistoryScene);
      changed.push_back({anywhere.top, anywhere.left,
                         std::min(anywhere.height, random_.Between(1, 9)),
                         std::min(anywhere.width, random_.Between(1, 9))});
    }
    if (spoilt_ && random_.OneIn(2)) changed.push_back(*std::exchange(spoilt_, std::nullopt));
    for (const Rect& rect : changed) scene_.Scramble(random_, rect);
    if (!spoilt_ && !changed.empty() && random_.OneIn(5))
      Spoil(random_, scene_, *(spoilt_ = changed[0]));
    return changed;
  }

  // They may repeat, hang over the edge, or fail.
  SampleList RandomSamples(uint32_t id) {
    constexpr Offset kOffsets[] = {{0, 0}, {0, 0}, {0, 0}, {5, -3}, {-20, 9}};
    const int count = random_.Between(9, 13);
    SampleList samples{id, Range{random_.OneIn(40) ? 5 : random_.Between(0, 4), count}};
    const bool conical = random_.OneIn(3);
    Offset offset = kOffsets[random_.Between(0, 4)];
    const double between = described_ && random_.OneIn(3) ? 0.5 + random_.Signed() / 4 : 0;
    for (int i = 0; i < count; ++i) {
      if (conical)
        offset =
            random_.OneIn(4) ? Offset{random_.Between(-9, 9), 1} : kOffsets[random_.Between(0, 4)];
      samples.dx.push_back(offset.dx + between);
      samples.dy.push_back(offset.dy - (offset.dx == 5 ? 0 : between));
    }
    return samples;
  }

  struct Sprite {
    uint32_t set;
    double dx, dy, gain;
  };

  Random random_;
  HostScene scene_;
  const bool described_;
  std::vector<Sprite> layers_;
  const std::span<Way* const> ways_;
  std::optional<Rect> spoilt_;
  bool tell_ = false;
};

class Histories : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const auto backend = NewBackend(); !backend.ok()) ReportNoGpu(backend.status().ToString());
  }

  static absl::StatusOr<std::unique_ptr<Backend>> NewBackend() {
    if (GetParam() == "cuda") return gpu::NewBackend(0);
    return cpu::NewBackend(2);
  }
};

INSTANTIATE_TEST_SUITE_P(, Histories, testing::Values("cuda", "cpu"),
                         [](const auto& test) { return test.param; });

TEST_P(Histories, HaveTheSameBitsWithTheShortcutsOnAndOff) {
#ifdef __SANITIZE_THREAD__
  constexpr int kFirstSeed = 6;  // Each takes half a minute there, and all use threads alike.
#else
  constexpr int kFirstSeed = 0;
#endif
  for (int seed = kFirstSeed; seed < 7; ++seed) {
    SCOPED_TRACE(seed);
    const PixelType type = kPixelTypes[3 - seed % 4];
    const OpenRequest open{.scene = kHistoryScene,
                           .type = type,
                           .edge = Edge::kZero,
                           .missing = seed == 5 ? Missing::kSkip : Missing::kNan};
    const engine::Options on{.device_bytes = 16 << 20};
    const engine::Options off{.device_bytes = 16 << 20, .shortcuts = false};
    InPlace plain(cpu::NewBackend(1), off, open);
    InPlace in_place(Must(NewBackend()), on, open);
    Scheduled scheduled(Must(NewBackend()), on, open);
    Way* const ways[] = {&plain, &in_place, &scheduled};
    History history(seed, type, seed >= 4, ways);
    for (int step = 0; step < 150; ++step) history.Step();

    for (Way* way : ways) {
      ASSERT_EQ(way->Answers().size(), plain.Answers().size());
      for (size_t i = 0; i < plain.Answers().size(); ++i)
        ASSERT_EQ(way->Answers()[i], plain.Answers()[i]) << "answer " << i;
    }
    EXPECT_EQ(plain.kept_tiles(), 0);
    EXPECT_GT(in_place.kept_tiles(), 5000);
    EXPECT_GT(scheduled.frames_with_kept_sums, 30);
  }
}

}  // namespace
}  // namespace reticle::test
