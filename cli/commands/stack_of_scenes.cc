#include "cli/commands/stack_of_scenes.h"

#include <algorithm>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "cli/commands/messages.h"
#include "util/host.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// Two mappings exist at a time, and count as resident memory. Each is one call of the engine or
// more, and must be large enough to keep all the cores busy for a while.
constexpr int64_t kMappedBytesPerCore = 8 << 20;
constexpr int64_t kMostMappedBytes = 64 << 20;
constexpr int64_t kGoodMappedFrames = 96;  // This many frames make an efficient matrix product.
constexpr int64_t kLeastRunBytes = 256 << 10;

// The frames that one mapping of a file covers. Each run is frames that are contiguous.
struct MappedFrames {
  formats::FileRegion whole;
  std::vector<std::pair<int64_t, int64_t>> runs;  // Each run's offset in `whole`, and its size.
  int64_t frames = 0;
  std::shared_ptr<const std::byte> mapping;
};

// Maps as many frames from `first` as fit. The result has no mapping if reading would be faster.
MappedFrames MapFrames(formats::ImageStack& images, int64_t first) {
  const formats::StackInfo& info = images.info();
  const int64_t each = info.shape.pixels() * PixelBytes(info.own_type);
  static const int64_t usual = kMappedBytesPerCore * HostCores();
  const int64_t most =
      std::max(std::min(std::max(kGoodMappedFrames * each, usual), kMostMappedBytes), each);
  MappedFrames mapped;
  while (first + mapped.frames < info.frames) {
    const std::optional<formats::FileRegion> region = images.Locate(first + mapped.frames);
    if (!region || region->offset % PixelBytes(info.own_type) != 0) break;
    if (mapped.runs.empty()) mapped.whole = {region->file, region->offset, 0};
    const int64_t start = region->offset - mapped.whole.offset;
    const int64_t frames = std::min(region->size, most - start) / each;
    if (start < mapped.whole.size || frames < 1) break;
    if (mapped.runs.empty() || start > mapped.whole.size) mapped.runs.emplace_back(start, 0);
    mapped.runs.back().second += frames * each;
    mapped.whole.size = start + frames * each;
    mapped.frames += frames;
  }
  // Each run costs a call of the engine, which a few small frames do not repay.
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

  // Computes frames where they lie in the page cache, since a copy would take about as long as the
  // sums. The first frame that is not mapped ends the work, with no error.
  absl::Status ProcessMapped() {
    MappedFrames before;  // Unmapping takes as long as mapping, so the other thread does that too.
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
      return unreadable_ = images_.ReadAs(info_.own_type, start + first, pixels);
    };
    return Process(Stack::Reader{info_.frames - done_, read});
  }

 private:
  absl::Status Process(Stack::Source source) {
    const bool is_mapped = !std::holds_alternative<Stack::Reader>(source);
    absl::Status untaken;
    const auto take = [&](int64_t /*first*/, int64_t count, std::span<const double> rows) {
      // Mapped frames bypass ReadAs, which would otherwise check that the files are unchanged.
      if (is_mapped) untaken = formats::CheckUnchanged(info_.snapshots);
      if (untaken.ok()) untaken = take_(std::exchange(done_, done_ + count), count, rows);
      return untaken;
    };
    const absl::Status status =
        session_.ProcessStack({info_.own_type, std::move(source)}, samples_, take);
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
                           bool in_place, const TakeRows& take) {
  ImageRun run(images, session, samples, take);
  // For a pool, the wire hides the cost of a copy, and each mapping would drain the pipeline.
  if (in_place) RETICLE_RETURN_IF_ERROR(run.ProcessMapped());
  return run.ProcessRest();
}

}  // namespace reticle::cli
