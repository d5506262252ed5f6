// What the tests of stacks share.
#ifndef RETICLE_TESTS_CONTRACT_STACKS_H_
#define RETICLE_TESTS_CONTRACT_STACKS_H_

#include <functional>

#include "absl/strings/str_cat.h"
#include "tests/contract/contract.h"

namespace reticle::test {

inline std::vector<HostScene> RandomScenes(Random& random, int count, Shape shape, PixelType type) {
  std::vector<HostScene> scenes;
  while (std::ssize(scenes) < count) scenes.push_back(RandomScene(random, shape, type));
  return scenes;
}

inline std::vector<Placement> AllAt(Random& random, int count, int32_t reticles, int32_t top,
                                    int32_t left) {
  std::vector<Placement> placements(count);
  for (Placement& at : placements) at = {random.Between(0, reticles - 1), top, left};
  return placements;
}

// Runs a stack whose pixels come in pieces of `piece_bytes`, and begin with a frame that must be
// skipped. Each row of radiances is followed by one number that must not be written.
inline std::vector<double> RunStack(Lane& lane, std::span<const HostScene> scenes, Scan scan,
                                    size_t piece_bytes = SIZE_MAX,
                                    PixelOrder order = PixelOrder::kRowMajor) {
  std::vector<std::byte> pixels = scenes.back().Pack(scenes.back().whole());
  for (const HostScene& scene : scenes) {
    const std::vector<std::byte> frame = scene.Pack(scene.whole());
    const auto [height, width] = scene.shape;
    const int64_t bytes = PixelBytes(scene.type);
    for (int64_t i = 0; i < scene.shape.pixels(); ++i) {
      const int64_t at = order == PixelOrder::kRowMajor ? i : i % height * width + i / height;
      pixels.insert(pixels.end(), frame.begin() + at * bytes, frame.begin() + (at + 1) * bytes);
    }
  }
  std::vector<Bytes> pieces;
  for (Bytes rest = pixels; !rest.empty(); rest = rest.subspan(pieces.back().size())) {
    pieces.push_back(rest.first(std::min(piece_bytes, rest.size())));
  }
  const ByteRope rope(pieces);
  const int64_t pitch = std::ssize(scan.placements) + 1;
  std::vector<double> rows(scenes.size() * pitch, kUnwritten);
  scan.scene = {nullptr, scenes[0].shape, scenes[0].type, scan.scene.missing};
  scan.radiances = std::span(rows).first(pitch - 1);
  const StackScan stack{scan, &rope, 1, std::ssize(scenes), pitch, order};
  Must(lane.Run({.stacks = {&stack, 1}}));
  return rows;
}

// What RunStack should give, from what `row` gives for each scene.
inline std::vector<uint64_t> Rows(std::span<const HostScene> scenes,
                                  const std::function<std::vector<double>(const HostScene&)>& row) {
  std::vector<double> rows;
  for (const HostScene& scene : scenes) {
    const std::vector<double> radiances = row(scene);
    rows.insert(rows.end(), radiances.begin(), radiances.end());
    rows.push_back(kUnwritten);
  }
  return Bits(rows);
}

inline std::vector<uint64_t> DefinedRows(std::span<const HostScene> scenes, const HostSet& set,
                                         const std::vector<Placement>& at) {
  return Rows(scenes, [&](const HostScene& scene) { return DefinedRadiances(scene, set, at); });
}

}  // namespace reticle::test

#endif  // RETICLE_TESTS_CONTRACT_STACKS_H_
