#include "cli/commands/stack_of_scenes.h"

#include <algorithm>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "cli/commands/messages.h"
#include "cli/service.h"
#include "util/host.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// Two windows are mapped at a time, and count as resident memory. Each is a call or more, which
// must keep all the cores busy for a while.
constexpr int64_t kMappedBytesPerCore = 8 << 20;
constexpr int64_t kMostMappedBytes = 64 << 20;
constexpr int64_t kGoodMappedFrames = 96;  // Enough for a good matrix product.
constexpr int64_t kLeastRunBytes = 256 << 10;

// Frames that one mapping takes in, as runs of those that lie together.
struct MappedFrames {
  formats::FileRegion whole;
  std::vector<std::pair<int64_t, int64_t>> runs;  // The offset in `whole`, and the size.
  int64_t frames = 0;
  std::shared_ptr<const std::byte> mapping;
};

// The frames from `first` that fit in a window. It has no mapping if they are better read.
MappedFrames MapFrames(formats::ImageStack& images, int64_t first) {
  const formats::StackInfo& info = images.info();
  const int64_t each = info.shape.pixels() * PixelBytes(info.scene_type);
  static const int64_t usual = kMappedBytesPerCore * HostCores();
  const int64_t most =
      std::max(std::min(std::max(kGoodMappedFrames * each, usual), kMostMappedBytes), each);
  MappedFrames mapped;
  while (first + mapped.frames < info.frames) {
    const std::optional<formats::FileRegion> region = images.Locate(first + mapped.frames);
    if (!region || region->offset % PixelBytes(info.scene_type) != 0) break;
    if (mapped.runs.empty()) mapped.whole = {region->file, region->offset, 0};
    const int64_t start = region->offset - mapped.whole.offset;
    const int64_t frames = std::min(region->size, most - start) / each;
    if (start < mapped.whole.size || frames < 1) break;
    if (mapped.runs.empty() || start > mapped.whole.size) mapped.runs.emplace_back(start, 0);
    mapped.runs.back().second += frames * each;
    mapped.whole.size = start + frames * each;
    mapped.frames += frames;
  }
  // Each run is a call, which a few small frames do not repay.
  const bool is_last = first + mapped.frames == info.frames;
  if (mapped.frames == 0 ||
      (!is_last && mapped.frames * each < kLeastRunBytes * std::ssize(mapped.runs))) {
    return mapped;
  }
  mapped.mapping = mapped.whole.Map();
  return mapped;
}

class ImageRun {
 public:
  ImageRun(formats::ImageStack& images, Session& session, const Samples& samples,
           const TakeRows& take)
      : images_(images), info_(images.info()), session_(session), samples_(samples), take_(take) {}

  // Computes frames where they lie in the kernel's cache, since a copy would take about as long as
  // the sums. It stops with no error at the first window that is not mapped.
  absl::Status ProcessMapped() {
    MappedFrames
        before;  // Unmapping takes as long as mapping, so it is left to the other thread too.
    for (MappedFrames mapped = MapFrames(images_, 0); mapped.mapping;) {
      std::future<MappedFrames> next = std::async(std::launch::async | std::launch::deferred,
                                                  [&, first = done_ + mapped.frames] {
                                                    before = {};
                                                    return MapFrames(images_, first);
                                                  });
      for (const auto& [start, size] : mapped.runs) {
        RETICLE_RETURN_IF_ERROR(Process(std::span(mapped.mapping.get() + start, size)));
      }
      MappedFrames after = next.get();
      before = std::exchange(mapped, std::move(after));
    }
    return absl::OkStatus();
  }

  absl::Status ProcessRest() {
    if (done_ == info_.frames) return absl::OkStatus();
    const auto read = [this, start = done_](int64_t first, int64_t /*count*/,
                                            std::span<std::byte> pixels) {
      return unreadable_ = images_.ReadScene(start + first, pixels);
    };
    return Process(Stack::Reader{info_.frames - done_, read});
  }

 private:
  absl::Status Process(Stack::Source source) {
    const bool is_mapped = !std::holds_alternative<Stack::Reader>(source);
    absl::Status untaken;
    const auto take = [&](int64_t /*first*/, int64_t count, std::span<const double> rows) {
      // Frames that are mapped never pass through the reader, which would check this.
      if (is_mapped) untaken = formats::CheckUnchanged(info_.snapshots);
      if (untaken.ok()) untaken = take_(std::exchange(done_, done_ + count), count, rows);
      return untaken;
    };
    const absl::Status status =
        session_.ProcessStack({info_.scene_type, std::move(source)}, samples_, take);
    return status == unreadable_ || status == untaken ? status : InFrame(done_, status);
  }

  formats::ImageStack& images_;
  const formats::StackInfo& info_;
  Session& session_;
  const Samples& samples_;
  const TakeRows& take_;
  int64_t done_ = 0;
  absl::Status unreadable_;
};

}  // namespace

absl::Status ProcessImages(formats::ImageStack& images, Session& session, const Samples& samples,
                           const TakeRows& take) {
  ImageRun run(images, session, samples, take);
  // For a node the copy is hidden behind the wire, whose pipeline each window would drain.
  if (session.status().address == kEmbeddedAddress) RETICLE_RETURN_IF_ERROR(run.ProcessMapped());
  return run.ProcessRest();
}

}  // namespace reticle::cli
