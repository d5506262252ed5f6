// Reads any bytes as an image and as each kind of table, and aborts if a promise is broken. If they
// start with a colon, their first line is what follows the file's name.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "formats/images/decoding/decoder.h"
#include "formats/images/image_stack.h"
#include "formats/tables/layer_table.h"
#include "formats/tables/sample_table.h"
#include "formats/tables/signal_table.h"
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

void ReadAsImage(const std::string& path, const std::string& keys) {
  const auto stack = OpenImageStack(path + keys);
  if (!Succeeded(stack.status(), path)) return;
  const StackInfo& info = (*stack)->info();
  Insist(info.frames >= 1 &&
             Contains({kMaxSide, kMaxSide}, {0, 0, info.shape.height, info.shape.width}),
         "an image has pixels, and sides within the limit");
  Insist(info.frames == CappedProduct(info.leading_axes), "the leading axes hold the frames");
  if (info.is_sparse) {
    std::pair<int64_t, int64_t> last = {0, -1};
    const auto check = [&](int64_t frame, int64_t pixel, double value) {
      Insist(std::pair(frame, pixel) > last && frame < info.frames && pixel >= 0 &&
                 pixel < info.shape.pixels() && value != 0,
             "a sparse array's pixels are inside it, in order, and not 0");
      last = {frame, pixel};
    };
    Succeeded((*stack)->ReadNonzero(/*as_masks=*/false, check), path);
  }
  if (info.shape.pixels() > kMostPixels / std::min<int64_t>(info.frames, 16)) return;
  std::vector<std::byte> scene(info.shape.pixels() * PixelBytes(info.scene_type));
  std::vector<float> mask(info.shape.pixels());
  for (const int64_t frame : {info.frames - 1, int64_t{0}}) {
    Succeeded((*stack)->ReadScene(frame, scene), path);
    Succeeded((*stack)->ReadMask(frame, mask), path);
  }
}

// An ENVI header needs a name of its own, and pixels beside it.
void ReadAsEnvi(absl::string_view header, const std::string& keys) {
  std::string folder = std::filesystem::temp_directory_path() / "reticle-fuzz-XXXXXX";
  Insist(mkdtemp(folder.data()) != nullptr, "a folder is made");
  std::ofstream(folder + "/cube.hdr") << header;
  std::ofstream(folder + "/cube.img") << std::string(500, 'a');
  ReadAsImage(folder + "/cube.hdr", keys);
  std::filesystem::remove_all(folder);
}

bool AreFinite(std::initializer_list<double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

void ReadAsSamples(const std::string& path) {
  Succeeded(ReadOffsetTable(path).status(), path);
  const auto table = ReadSampleTable(path, {}, /*has_one_reticle=*/true);
  if (!Succeeded(table.status(), path)) return;
  Insist(table->ids.empty() || table->ids.size() == table->rows.size(), "each row has an id");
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

void ReadAsSignal(const std::string& path, const std::string& keys) {
  const auto check = [](const SignalFrame& frame) {
    Insist(!frame.weights.empty() && frame.line > 1 && AreFinite({frame.weights.back()}),
           "a frame of a signal is in range");
    return absl::OkStatus();
  };
  if (IsSignalTable(path).value_or(false)) {
    ReadSignalTable(path, /*has_one_sample=*/false, check).IgnoreError();
  }
  const auto rows = OpenImageStack(path + keys, {.role = ImageRole::kSignal});
  if (!Succeeded(rows.status(), path)) return;
  const StackInfo& info = (*rows)->info();
  Insist(info.shape.height == 1, "an image of a signal is one row");
  if (info.shape.width > kMostPixels / info.frames) return;
  std::vector<double> weights(info.shape.width);
  Succeeded((*rows)->ReadAs(PixelType::kFloat64, info.frames - 1,
                            std::as_writable_bytes(std::span(weights))),
            path);
}

}  // namespace
}  // namespace reticle::formats

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace formats = reticle::formats;
  absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::string keys(bytes.substr(0, absl::StartsWith(bytes, ":") ? bytes.find('\n') : 0));
  if (!keys.empty()) bytes = absl::ClippedSubstr(bytes, keys.size() + 1);
  const reticle::Descriptor file(memfd_create("input", MFD_CLOEXEC));
  reticle::test::Insist(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes),
                        "input is saved");
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  // HDF5 files are skipped, since they would fuzz only the HDF5 library.
  if (!absl::StrContains(bytes, "\x89HDF")) {
    formats::ReadAsImage(path, keys);
    formats::ReadAsSignal(path, keys);
  }
  if (absl::StartsWith(bytes, "ENVI")) formats::ReadAsEnvi(bytes, keys);
  formats::ReadAsSamples(path);
  formats::ReadAsLayers(path);
  return 0;
}
