// Scenes, stacks and masks in a GPU's memory. On a host with no GPU, its own memory plays that
// part, which tests the way that they take to a pool or to the CPU.

#include <cstring>

#include "absl/strings/str_cat.h"
#include "client/session/gpu_input.h"
#include "core/gpu_memory.h"
#include "core/model/strides.h"
#include "gpu/cuda_backend.h"
#include "tests/client/session/session_test.h"
#include "tests/support/sparse.h"

namespace reticle::test {
namespace {

// Arrays in a real GPU's memory, or else in a pretended one's. They last as long as it does.
class SomeGpu final : public GpuMemory {
 public:
  GpuImages Describe(PixelType type, Shape shape, ImageStrides strides) const {
    GpuImages images = OnGpu(type, shape, std::move(strides));
    if (!real_.ok()) images.memory = this;
    return images;
  }

  std::byte* Copy(Bytes bytes) {
    if (real_.ok()) {
      std::byte* memory = owned_.emplace_back(Must((*real_)->Allocate(std::ssize(bytes)))).get();
      Must((*real_)->Write(memory, bytes));
      return memory;
    }
    return pretended_.emplace_back(bytes.begin(), bytes.end()).data();
  }

  std::span<double> Room(size_t count) {
    const std::vector<double> unwritten(count, -1);
    return {reinterpret_cast<double*>(Copy(std::as_bytes(std::span(unwritten)))), count};
  }

  std::vector<uint64_t> BitsOf(std::span<const double> radiances) const {
    if (!real_.ok()) return Bits(radiances);
    std::vector<double> copy(radiances.size());
    Must((*real_)->Read(std::as_bytes(radiances).data(), std::as_writable_bytes(std::span(copy))));
    return Bits(copy);
  }

  absl::StatusOr<std::optional<int>> Locate(Bytes memory) const override {
    const auto has = [&](const std::vector<std::byte>& array) {
      return std::less_equal()(array.data(), memory.data()) &&
             std::less_equal()(&memory.back(), &array.back());
    };
    return std::ranges::any_of(pretended_, has) ? std::optional(0) : std::nullopt;
  }
  absl::Status Await(int /*gpu*/, void* /*stream*/) const override { return absl::OkStatus(); }
  absl::Status Read(int /*gpu*/, const GpuImages& images, int64_t first,
                    std::span<std::byte> to) const override {
    const int64_t bytes = PixelBytes(images.type);
    for (int64_t i = 0; i < std::ssize(to) / bytes; ++i) {
      const std::byte* corner = nullptr;
      FindCorners(images.strides, first + i / images.shape.pixels(), {&corner, 1});
      const int64_t row = i / images.shape.width % images.shape.height;
      std::memcpy(
          &to[i * bytes],
          corner + row * images.strides.row + i % images.shape.width * images.strides.column,
          bytes);
    }
    return absl::OkStatus();
  }
  absl::Status Write(int /*gpu*/, Bytes from, std::byte* to) const override {
    std::ranges::copy(from, to);
    return absl::OkStatus();
  }
  // The library then looks for itself.
  absl::StatusOr<bool> AreFinite(int /*gpu*/, const GpuImages& /*image*/) const override {
    return false;
  }
  absl::StatusOr<MaskSurvey> Survey(int /*gpu*/, Bytes /*pixels*/,
                                    PixelType /*type*/) const override {
    return absl::UnimplementedError("only Python lends masks");
  }

 private:
  const absl::StatusOr<std::unique_ptr<Backend>> real_ = gpu::NewBackend(0);
  std::vector<DeviceMemory> owned_;
  std::deque<std::vector<std::byte>> pretended_;
};

// Some frames, as packed bytes on the host, and on the GPU with random strides.
struct Twins {
  std::vector<std::byte> packed;
  GpuImages on_gpu;
};

Twins RandomTwins(Random& random, SomeGpu& gpu, Shape scan, Shape shape, PixelType type) {
  const int64_t bytes = PixelBytes(type);
  ImageStrides::Axis axes[] = {{scan.height}, {scan.width}, {shape.height}, {shape.width}};
  int order[] = {3, 2, 1, 0};  // From the fastest axis in memory.
  const bool is_packed = random.OneIn(3);
  if (!is_packed && random.OneIn(2)) std::swap(order[random.Between(0, 3)], order[0]);
  int64_t size = bytes;
  int64_t first = 0;
  for (const int axis : order) {
    if (!is_packed && random.OneIn(3)) size += bytes * random.Between(1, 3);
    const bool is_reversed = !is_packed && random.OneIn(4);
    axes[axis].stride = is_reversed ? -size : size;
    if (is_reversed) first += (axes[axis].length - 1) * size;
    size *= axes[axis].length;
  }
  Twins twins;
  std::vector<std::byte> memory(size, std::byte{0xFF});
  for (int64_t frame = 0; frame < scan.pixels(); ++frame) {
    HostScene scene = RandomScene(random, shape, type);
    if (random.OneIn(4)) Spoil(random, scene);
    const std::vector<std::byte> pixels = scene.Pack(scene.whole());
    for (int64_t i = 0; i < shape.pixels(); ++i) {
      const int64_t at = first + frame / scan.width * axes[0].stride +
                         frame % scan.width * axes[1].stride + i / shape.width * axes[2].stride +
                         i % shape.width * axes[3].stride;
      std::copy_n(&pixels[i * bytes], bytes, &memory[at]);
    }
    twins.packed.insert(twins.packed.end(), pixels.begin(), pixels.end());
  }
  twins.on_gpu = gpu.Describe(
      type, shape, {gpu.Copy(memory) + first, {axes[0], axes[1]}, axes[2].stride, axes[3].stride});
  return twins;
}

// Whole offsets, which a GPU finishes by itself; offsets between pixels; and one for each sample.
Samples RandomSamples(Random& random, SetId set, int32_t count) {
  const Samples samples = Samples::Spin(set, random.Between(0, 3), count);
  const int kind = random.Between(0, 3);
  if (kind < 2) return kind == 0 ? samples : samples.At(0.25, -1);
  std::vector<SubpixelOffset> offsets(count, {2, 1});
  for (int32_t i = 0; i < count; i += kind == 2 ? count : 1) offsets[i] = {-1.0 * (i % 5), 3};
  return samples.At(offsets);
}

TEST_P(Sessions, StacksOnAGpuHaveTheBitsOfThoseOnTheHost) {
  Random random(1);
  SomeGpu gpu;
  const Client client = Start();
  const Shape shape{12, 37};
  for (int trial = 0; trial < 32; ++trial) {
    const PixelType type = kAllPixelTypes[trial % 16];
    SCOPED_TRACE(absl::StrCat("trial ", trial, ", ", ToString(type)));
    Session session =
        Must(client.Open({.scene = shape,
                          .type = type,
                          .edge = Edge::kZero,
                          .missing = random.OneIn(3) ? Missing::kSkip : Missing::kNan}));
    const HostSet set = SparseSet(random, {{10, 35}, 40}, kEncodings[trial % 3]);
    const int32_t count = random.OneIn(2) ? 5 : 70;
    const Samples samples = RandomSamples(random, Attach(session, set), count);
    const Shape scan{random.Between(1, 9), random.Between(1, 12)};
    const Twins twins = RandomTwins(random, gpu, scan, shape, type);
    const std::vector<uint64_t> expected =
        Bits(Must(session.ProcessStack(Stack(type, Bytes(twins.packed)), samples)));

    const std::span<double> radiances = gpu.Room(expected.size());
    int64_t done = 0;
    Must(session.ProcessStackOnGpu(twins.on_gpu, samples, radiances, [&](int64_t frames) {
      done = frames;
      return absl::OkStatus();
    }));
    EXPECT_EQ(gpu.BitsOf(radiances), expected);
    EXPECT_EQ(done, scan.pixels());
    EXPECT_EQ(Bits(Must(session.ProcessStack(twins.on_gpu, samples))), expected);
  }
}

TEST_P(Sessions, ScenesOnAGpuAndOnTheHostMayTakeTurns) {
  Random random(2);
  SomeGpu gpu;
  const Shape shape{24, 140};
  const Client client = Start();
  const HostSet set = RandomSet(random, {{20, 133}, 5});
  for (const Missing missing : {Missing::kNan, Missing::kSkip}) {
    const SessionOptions options{
        .scene = shape, .type = PixelType::kFloat64, .edge = Edge::kZero, .missing = missing};
    Session session = Must(client.Open(options));
    Session witness = Must(client.Open(options));
    const SetId own = Attach(session, set);
    const SetId witnesses = Attach(witness, set);
    for (int turn = 0; turn < 32; ++turn) {
      const PixelType type = kAllPixelTypes[random.OneIn(2) ? turn % 4 : turn % 16];
      SCOPED_TRACE(absl::StrCat("turn ", turn, ", ", ToString(type)));
      const Twins twins = RandomTwins(random, gpu, {1, 1}, shape, type);
      std::vector<Layer> layers(random.Between(0, 1), {.set = witnesses, .index = 2, .dx = 30.5});
      Samples samples = RandomSamples(random, witnesses, 9);
      const Scene on_host = Scene(type, twins.packed).With(layers);
      const std::vector<uint64_t> expected = Bits(Must(witness.Process(on_host, samples)));
      const std::vector<uint64_t> composed = Bits(Must(witness.Compose(on_host)));

      samples.set = own;
      for (Layer& layer : layers) layer.set = own;
      const Scene on_gpu = Scene(twins.on_gpu).With(layers);
      const std::span<double> radiances = gpu.Room(9);
      if (random.OneIn(2)) Must(session.Process(Scene::Dark(), samples));
      Must(session.ProcessOnGpu(on_gpu, samples, radiances));
      EXPECT_EQ(gpu.BitsOf(radiances), expected);
      // The promise is true, though the last scene was never in the session's own memory.
      EXPECT_EQ(Bits(Must(session.Process(on_host.ChangedOnlyIn({}), samples))), expected);
      Must(session.Submit(on_gpu.ChangedOnlyIn({}), samples));
      EXPECT_EQ(Bits(Must(session.Collect())), expected);
      EXPECT_EQ(Bits(Must(session.Compose(on_gpu))), composed);
    }
  }
}

TEST_P(Sessions, FramesOnAGpuMayBeTooLargeForAPart) {
  Random random(3);
  SomeGpu gpu;
  const Shape shape{1030, 1024};
  Session session = Open({.scene = shape, .type = PixelType::kFloat64});
  const Samples samples = Samples::Spin(Attach(session, RandomSet(random, {{3, 40}, 9})), 0, 9);
  const std::vector<double> pixels = random.Pixels<double>(2 * shape.pixels());
  const std::byte* first = gpu.Copy(std::as_bytes(std::span(pixels)));
  // Rows can be read where they lie, and columns go one frame at a time.
  for (const auto& [row, column] : {std::pair(8 * 1024, 8), {8, 8 * 1030}}) {
    ImageStrides strides{pixels.data(), {{2, 8 * shape.pixels()}}, row, column};
    const std::vector<double> expected =
        Must(session.ProcessStack(Stack(PixelType::kFloat64, strides), samples));
    strides.first_pixel = first;
    const std::span<double> radiances = gpu.Room(18);
    Must(session.ProcessStackOnGpu(gpu.Describe(PixelType::kFloat64, shape, strides), samples,
                                   radiances));
    EXPECT_EQ(gpu.BitsOf(radiances), Bits(expected));
  }
}

TEST(SetsFromAGpu, HaveTheDigestsOfThoseFromTheHost) {
  SomeGpu gpu;
  const std::vector<uint8_t> bytes = {0, 255, 255, 0, 0, 0, 255, 0};
  const GpuImages masks = gpu.Describe(PixelType::kUint8, {2, 2},
                                       {gpu.Copy(std::as_bytes(std::span(bytes))), {{2, 4}}, 2, 1});
  EXPECT_EQ(Must(ReticleSet::FromGpu(masks, 255)).digest(),
            Must(ReticleSet::FromBytes({2, 2}, bytes, 255)).digest());

  const std::vector<int16_t> words = {1, -2, 3, 4};
  GpuImages columns = gpu.Describe(PixelType::kInt16, {2, 2},
                                   {gpu.Copy(std::as_bytes(std::span(words))), {}, 2, 4});
  EXPECT_EQ(Must(ReticleSet::FromGpu(columns, 2)).digest(),
            Must(ReticleSet::FromPixels({2, 2}, std::vector<float>{0.5, 1.5, -1, 2})).digest());
  EXPECT_TRUE(Fails(ReticleSet::FromGpu(columns, 0), kInvalid, "finite"));
}

TEST(ArraysOnAGpu, AreRefusedByAnEngineOnAnother) {
  SomeGpu gpu;
  const std::byte pixel{};
  const GpuImages image =
      gpu.Describe(PixelType::kUint8, {1, 1}, {gpu.Copy({&pixel, 1}), {}, 1, 1});
  const int own = Must(client::GpuInput::Of(image)).gpu();
  Must(client::GpuInput::Of(image, own));
  EXPECT_TRUE(Fails(client::GpuInput::Of(image, own + 1), kInvalid,
                    absl::StrCat("device ", own, ", but the engine computes on device ", own + 1)));
}

TEST_P(Sessions, WrongArraysOnAGpuAreRefusedByName) {
  SomeGpu gpu;
  Session session = Open({.scene = {2, 2}});
  const Samples samples = Samples::Spin(Attach(session, FlatSet({{2, 2}, 1}, 1)), 0, 1);
  const std::vector<float> pixels = {1, 2, 3, 4};
  const std::byte* first = gpu.Copy(std::as_bytes(std::span(pixels)));
  const std::span<double> room = gpu.Room(2);
  const auto run = [&](const ImageStrides& strides, std::span<double> radiances,
                       Shape shape = {2, 2}, PixelType type = PixelType::kFloat32) {
    const GpuImages images = gpu.Describe(type, shape, strides);
    absl::Status status = session.ProcessStackOnGpu(images, samples, radiances);
    EXPECT_EQ(session.ProcessOnGpu(images, samples, radiances), status);
    return status;
  };
  const ImageStrides right{first, {}, 8, 4};
  const std::span<double> one = room.first(1);
  double on_host = 0;
  EXPECT_TRUE(Fails(run({pixels.data(), {}, 8, 4}, one), kInvalid, "the pixels were said to be"));
  EXPECT_TRUE(Fails(run(right, {&on_host, 1}), kInvalid, "the radiances were said to be"));
  EXPECT_TRUE(Fails(run({first, {}, int64_t{1} << 42, 4}, one), kInvalid, "too small an array"));
  EXPECT_TRUE(Fails(run({first, {}, INT64_MIN, 4}, one), kInvalid, "range of addresses"));
  EXPECT_TRUE(Fails(run({first, {}, 6, 4}, one), kInvalid, "multiples of 4"));
  EXPECT_TRUE(Fails(run(right, room), kInvalid, "room for 2 radiances, and not 1"));
  EXPECT_TRUE(Fails(run(right, one, {1, 4}), kInvalid, "are 1 x 4 of float32"));
  EXPECT_TRUE(Fails(run(right, one, {2, 2}, PixelType::kInt32), kInvalid, "of int32"));
  EXPECT_TRUE(Fails(session.ProcessOnGpu(pixels, samples, one), kInvalid, "a scene on a GPU"));
  EXPECT_TRUE(Fails(
      session.Process(gpu.Describe(PixelType::kFloat32, {2, 2}, {first, {{3, 0}}, 8, 4}), samples),
      kInvalid, "one image, and not 3"));
  Must(run(right, one));
  EXPECT_EQ(gpu.BitsOf(room), Bits(std::vector<double>{10, -1}));
}

TEST_P(Sessions, AdjointOnAGpuHasTheBitsOfThatOnTheHost) {
  Random random(9);
  SomeGpu gpu;
  constexpr Shape kScene{13, 50};
  Session session = Open({kScene, PixelType::kUint8, Edge::kZero});
  const SetId set = Attach(session, RandomSet(random, {{9, 40}, 4}));
  for (int trial = 0; trial < 16; ++trial) {
    constexpr PixelType kTypes[] = {PixelType::kFloat64, PixelType::kFloat32, PixelType::kFloat16,
                                    PixelType::kInt32};
    const int32_t rows = trial % 3 == 0 ? 1 : random.Between(2, 40);
    HostScene weights = RandomScene(random, {rows, random.Between(1, 300)}, kTypes[trial % 4]);
    const Samples samples = RandomSamples(random, set, weights.shape.width);
    // The GPU has them column by column.
    const auto on_gpu = [&] {
      std::vector<std::byte> columns;
      for (int32_t column = 0; column < weights.shape.width; ++column)
        std::ranges::copy(weights.Pack({0, column, rows, 1}), std::back_inserter(columns));
      const int64_t bytes = PixelBytes(weights.type);
      return gpu.Describe(weights.type, weights.shape,
                          {gpu.Copy(columns), {}, bytes, rows * bytes});
    };
    const std::span<double> images = gpu.Room(rows * kScene.pixels());
    Must(session.AdjointOnGpu(on_gpu(), samples, images));
    const std::vector<uint64_t> expected = Bits(Must(session.Adjoint(weights.values, samples)));
    ASSERT_EQ(gpu.BitsOf(images), expected) << trial;

    EXPECT_TRUE(Fails(session.AdjointOnGpu(on_gpu(), Samples::Spin(set, 0, 301), images), kInvalid,
                      "for 301 samples"));
    EXPECT_TRUE(
        Fails(session.AdjointOnGpu(on_gpu(), samples, images.subspan(1)), kInvalid, "room"));
    if (!IsFloat(weights.type)) continue;
    weights.values.back() = INFINITY;
    EXPECT_TRUE(Fails(session.AdjointOnGpu(on_gpu(), samples, images), kInvalid,
                      absl::StrCat("row ", rows - 1, ": the weight of sample ",
                                   weights.shape.width - 1, " is inf")));
    EXPECT_EQ(gpu.BitsOf(images), expected);
  }
}

}  // namespace
}  // namespace reticle::test
