// The fixture's uploads and runs, on whichever back end is under test.
#include "tests/contract/contract.h"
#include "core/model/sparse_builder.h"

#include <set>

namespace reticle::test {

RETICLE_INSTANTIATE(Contract, EveryKernel());

void Contract::SetUp() {
  BackendTest::SetUp();
  if (backend_ != nullptr) lane_ = Must(backend_->NewLane());
}

std::byte* Contract::Allocate(int64_t bytes) {
  return memory_.emplace_back(Must(backend_->Allocate(bytes))).get();
}

DeviceScene Contract::Upload(const HostScene& scene) {
  return {Copy(scene.Pack(scene.whole())), scene.shape, scene.type};
}

DeviceSet Contract::Upload(const HostSet& set) { return {Copy(set.pixels), set.shape}; }

DeviceSet Contract::Upload(const HostSet& set, Encoding encoding, bool with_zero_tiles) {
  DeviceSet uploaded{encoding == Encoding::kFloats ? Copy(set.pixels) : nullptr, set.shape,
                     encoding};
  if (with_zero_tiles) uploaded.zero_tiles = Copy(ZeroTilesOf(set));
  if (encoding == Encoding::kFloats) return uploaded;

  const std::set<float> distinct(set.pixels.begin(), set.pixels.end());
  std::vector<float> values(distinct.begin(), distinct.end());
  if (encoding == Encoding::kBytes) uploaded.steps = FindEvenSteps(values);
  values.resize(encoding == Encoding::kBits ? 2 : 256, values.back());
  for (int code = 0; code < 256 && uploaded.steps.found(); ++code)
    values[code] = uploaded.steps.ValueOf(code);
  // The bits that pad a row are set, since nothing may depend on them.
  std::vector<uint8_t> codes(set.shape.bytes(encoding), 0xFF);
  const int64_t width = set.shape.reticle.width;
  for (int64_t i = 0; i < set.shape.pixels(); ++i) {
    const auto code = std::ranges::lower_bound(values, set.pixels[i]) - values.begin();
    if (encoding == Encoding::kBytes) codes[i] = code;
    if (encoding == Encoding::kBits && code == 0)
      codes[i / width * uploaded.row_bytes() + i % width / 8] ^= 1 << i % width % 8;
  }
  uploaded.pixels = Copy(codes);
  uploaded.values = Copy(values);
  return uploaded;
}

DeviceSet Contract::UploadSparse(const HostSet& set) {
  const std::vector<SparseRecord> records = RecordsOf(set);
  SparseBuilder builder(set.shape, std::ssize(records) - set.shape.count);
  Must(builder.Add(std::as_bytes(std::span(records))));
  const SparseIndex& index = indexes_.emplace_back(builder.index());
  const std::vector<SparseEntry> entries(builder.entries().begin(), builder.entries().end());
  DeviceSet uploaded{
      .shape = set.shape, .encoding = Encoding::kSparse, .sparse = {.index = &index}};
  if (!entries.empty()) uploaded.sparse = {Copy(entries), Copy(index.tiles), &index};
  return uploaded;
}

std::vector<double> Contract::Run(DeviceScene scene, DeviceSet set,
                                  std::span<const Placement> placements) {
  std::vector<double> radiances(placements.size(), kUnwritten);
  const Scan scan{scene, set, placements, radiances};
  Must(lane_->Run({.scans = {&scan, 1}}));
  return radiances;
}

std::vector<double> Contract::Run(const HostScene& scene, const HostSet& set,
                                  const std::vector<Placement>& placements) {
  return Run(Upload(scene), Upload(set), placements);
}

void Contract::ExpectRight(const HostScene& scene, const HostSet& set,
                           const std::vector<Placement>& placements, double tolerance) {
  SCOPED_TRACE(ToString(set.shape.reticle) + " on " + ToString(scene.shape) + " " +
               ToString(scene.type));
  const std::vector<double> radiances = Run(scene, set, placements);
  ASSERT_EQ(Bits(radiances), Bits(DefinedRadiances(scene, set, placements)));
  for (size_t i = 0; i < placements.size(); ++i) {
    EXPECT_LE(RelativeError(radiances[i], scene, set, placements[i]), tolerance) << "sample " << i;
  }
}

std::vector<Placement> RandomPlacements(Random& random, int count, SetShape set, Shape scene) {
  const auto along = [&](int32_t reticle, int32_t room) {
    return room >= reticle && !random.OneIn(4) ? random.Between(0, room - reticle)
                                               : random.Between(-reticle, room);
  };
  std::vector<Placement> placements(count);
  for (Placement& at : placements) {
    at = {random.Between(0, set.count - 1), along(set.reticle.height, scene.height),
          along(set.reticle.width, scene.width)};
  }
  return placements;
}

}  // namespace reticle::test
