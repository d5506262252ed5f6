// Reads any bytes as an image and as each kind of table, and aborts if a promise is broken.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "formats/image_stack.h"
#include "formats/layer_table.h"
#include "formats/sample_table.h"
#include "reticle/limits.h"
#include "tests/support/insist.h"
#include "util/descriptor.h"

namespace reticle::formats {
namespace {

using test::Insist;

// A compressed file may rightly hold more, but reading it would only slow the search.
constexpr int64_t kMostPixels = 1 << 18;

bool Succeeded(const absl::Status& status, const std::string& path) {
  if (status.ok()) return true;
  Insist((absl::IsInvalidArgument(status) || absl::IsOutOfRange(status)) &&
             absl::StartsWith(status.message(), path),
         "an error blames the input and names it, unlike " + status.ToString());
  return false;
}

void ReadAsImage(const std::string& path) {
  const auto stack = OpenImageStack(path);
  if (!Succeeded(stack.status(), path)) return;
  const StackInfo& info = (*stack)->info();
  Insist(info.frames >= 1 &&
             Contains({kMaxSide, kMaxSide}, {0, 0, info.shape.height, info.shape.width}),
         "an image has pixels, and sides within the limit");
  if (info.shape.pixels() > kMostPixels) return;
  std::vector<std::byte> scene(info.shape.pixels() * PixelBytes(info.scene_type));
  std::vector<float> mask(info.shape.pixels());
  for (const int64_t frame : {info.frames - 1, int64_t{0}}) {
    Succeeded((*stack)->ReadScene(frame, scene), path);
    Succeeded((*stack)->ReadMask(frame, mask), path);
  }
}

bool AreFinite(std::initializer_list<double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

void ReadAsSamples(const std::string& path) {
  const auto table = ReadSampleTable(path);
  if (!Succeeded(table.status(), path)) return;
  Insist(!table->rows.empty(), "a table has rows");
  for (const SampleRow& row : table->rows) {
    Insist(row.line > 1 && row.frame >= 0 && row.reticle >= 0 &&
               AreFinite({row.angle, row.offset.dx, row.offset.dy}),
           "a row is in range");
  }
}

void ReadAsLayers(const std::string& path) {
  const auto table = ReadLayerTable(path);
  if (!Succeeded(table.status(), path)) return;
  Insist(!table->rows.empty(), "a table has rows");
  for (const LayerRow& row : table->rows) {
    Insist(row.line > 1 && row.frame.value_or(0) >= 0 && row.file < table->files.size() &&
               row.index >= 0 && row.scale > 0 &&
               AreFinite({row.offset.dx, row.offset.dy, row.angle, row.scale, row.gain}),
           "a layer is in range");
  }
}

}  // namespace
}  // namespace reticle::formats

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace formats = reticle::formats;
  const reticle::Descriptor file(memfd_create("input", MFD_CLOEXEC));
  reticle::test::Insist(write(file.get(), data, size) == static_cast<ssize_t>(size),
                        "input is saved");
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  formats::ReadAsImage(path);
  formats::ReadAsSamples(path);
  formats::ReadAsLayers(path);
  return 0;
}
