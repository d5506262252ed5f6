#include "engine/sets/value_table.h"

#include <algorithm>
#include <bit>

#include "util/float_environment.h"

namespace reticle::engine {
namespace {

// Loops of a fixed length, with no early exit, are what the compiler vectorises.
constexpr size_t kPixelsAtOnce = 64;

// Pixels are compared as integers, which no setting of the host's floating point affects.
uint32_t BitsOf(float pixel) {
  const auto bits = std::bit_cast<uint32_t>(pixel);
  return bits << 1 == 0 ? 0 : bits;
}

bool AllAreEither(const float* pixels, uint32_t one, uint32_t other) {
  uint32_t strangers = 0;
  for (size_t i = 0; i < kPixelsAtOnce; ++i) {
    strangers |= static_cast<uint32_t>(BitsOf(pixels[i]) != one) &
                 static_cast<uint32_t>(BitsOf(pixels[i]) != other);
  }
  return strangers == 0;
}

}  // namespace

size_t ValueTable::SlotOf(uint32_t bits) const {
  size_t slot = bits * 0x9E3779B1 >> (32 - kSlotBits);
  while (keys_[slot] != bits && keys_[slot] != kEmpty) slot = (slot + 1) % codes_.size();
  return slot;
}

void ValueTable::Add(std::span<const float> pixels) {
  while (!pixels.empty() && !too_many()) {
    const std::span<const float> run = pixels.first(std::min(kPixelsAtOnce, pixels.size()));
    pixels = pixels.subspan(run.size());
    if (run.size() == kPixelsAtOnce && !found_.empty() && found_.size() <= kBitValues &&
        AllAreEither(run.data(), found_.front(), found_.back())) {
      continue;
    }
    for (const float pixel : run) {
      uint32_t& key = keys_[SlotOf(BitsOf(pixel))];
      if (key == kEmpty) found_.push_back(key = BitsOf(pixel));
    }
  }
}

std::vector<float> ValueTable::Finish() {
  if (too_many()) return {};
  const StandardFloatEnvironment environment;
  // The kernels are quickest with 0 first.
  std::ranges::sort(found_);
  std::vector<float> values(found_.size());
  std::ranges::transform(found_, values.begin(),
                         [](uint32_t bits) { return std::bit_cast<float>(bits); });
  const bool as_bits = values.size() <= kBitValues;
  const EvenSteps steps = as_bits ? EvenSteps{} : FindEvenSteps(values);
  values.resize(as_bits ? kBitValues : kByteValues, values.back());
  for (int code = static_cast<int>(values.size()) - 1; code >= 0; --code) {
    if (steps.found()) values[code] = steps.ValueOf(code);
    codes_[SlotOf(BitsOf(values[code]))] = code;
  }
  return values;
}

void ValueTable::Encode(std::span<const float> pixels, int32_t width, std::byte* codes) {
  if (found_.size() > kBitValues) {
    for (const float pixel : pixels) *codes++ = std::byte{codes_[SlotOf(BitsOf(pixel))]};
    return;
  }
  std::vector<uint8_t> unpacked(pixels.size());
  const uint32_t first = found_.front();
  size_t done = 0;
  for (; done + kPixelsAtOnce <= pixels.size(); done += kPixelsAtOnce) {
    std::array<uint8_t, kPixelsAtOnce> run;
    for (size_t i = 0; i < kPixelsAtOnce; ++i) run[i] = BitsOf(pixels[done + i]) != first ? 1 : 0;
    std::ranges::copy(run, &unpacked[done]);
  }
  for (; done < pixels.size(); ++done) unpacked[done] = BitsOf(pixels[done]) != first ? 1 : 0;
  PackBits(unpacked, width, codes);
}

}  // namespace reticle::engine
