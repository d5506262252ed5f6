#include "cli/commands/stack_of_scenes.h"

#include <algorithm>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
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

// Maps as many frames from `first` up to `end` as fit. The result has no mapping if reading would
// be faster.
MappedFrames MapFrames(formats::ImageStack& images, int64_t first, int64_t end) {
  const formats::StackInfo& info = images.info();
  const int64_t each = info.shape.pixels() * PixelBytes(info.own_type);
  static const int64_t usual = kMappedBytesPerCore * HostCores();
  const int64_t most =
      std::max(std::min(std::max(kGoodMappedFrames * each, usual), kMostMappedBytes), each);
  MappedFrames mapped;
  while (first + mapped.frames < end) {
    const std::optional<formats::FileRegion> region = images.Locate(first + mapped.frames);
    if (!region || region->offset % PixelBytes(info.own_type) != 0) break;
    if (mapped.runs.empty()) mapped.whole = {region->file, region->offset, 0};
    const int64_t start = region->offset - mapped.whole.offset;
    const int64_t frames =
        std::min(std::min(region->size, most - start) / each, end - first - mapped.frames);
    if (start < mapped.whole.size || frames < 1) break;
    if (mapped.runs.empty() || start > mapped.whole.size) mapped.runs.emplace_back(start, 0);
    mapped.runs.back().second += frames * each;
    mapped.whole.size = start + frames * each;
    mapped.frames += frames;
  }
  // Each run costs a call of the engine, which a few small frames do not repay.
  const bool is_last = first + mapped.frames == end;
  if (mapped.frames == 0 ||
      (!is_last && mapped.frames * each < kLeastRunBytes * std::ssize(mapped.runs))) {
    return mapped;
  }
  mapped.mapping = mapped.whole.Map();
  return mapped;
}

class ImageRun {
 public:
  ImageRun(formats::ImageStack& images, Session& session, const FrameStack& stack,
           const TakeRows& take)
      : images_(images),
        info_(images.info()),
        session_(session),
        stack_(stack),
        take_(take),
        end_(stack.first + stack.frames),
        done_(stack.first) {}

  // Computes frames where they lie in the page cache, since a copy would take about as long as the
  // sums. The first frame that is not mapped ends the work, with no error.
  absl::Status ProcessMapped() {
    MappedFrames before;  // Unmapping takes as long as mapping, so the other thread does that too.
    for (MappedFrames mapped = MapFrames(images_, done_, end_); mapped.mapping;) {
      std::future<MappedFrames> next = std::async(std::launch::async | std::launch::deferred,
                                                  [&, first = done_ + mapped.frames] {
                                                    before = {};
                                                    return MapFrames(images_, first, end_);
                                                  });
      for (const auto& [start, size] : mapped.runs) {
        const int64_t frames = size / (info_.shape.pixels() * PixelBytes(info_.own_type));
        RETICLE_RETURN_IF_ERROR(Process(std::span(mapped.mapping.get() + start, size), frames));
      }
      MappedFrames after = next.get();
      before = std::exchange(mapped, std::move(after));
    }
    return absl::OkStatus();
  }

  absl::Status ProcessRest() {
    if (done_ == end_) return absl::OkStatus();
    const auto read = [this, start = done_](int64_t first, int64_t /*count*/,
                                            std::span<std::byte> pixels) {
      return unreadable_ = images_.ReadAs(info_.own_type, start + first, pixels);
    };
    return Process(Stack::Reader{end_ - done_, read}, end_ - done_);
  }

 private:
  absl::Status Process(Stack::Source source, int64_t frames) {
    const int64_t start = done_;
    std::span<const SubpixelOffset> offsets = stack_.offsets;
    if (!offsets.empty()) offsets = offsets.subspan(start - stack_.first, frames);
    const bool is_mapped = !std::holds_alternative<Stack::Reader>(source);
    absl::Status untaken;
    const auto take = [&](int64_t /*first*/, int64_t count, std::span<const double> rows) {
      // Mapped frames bypass ReadAs, which would otherwise check that the files are unchanged.
      if (is_mapped) untaken = formats::CheckUnchanged(info_.snapshots);
      if (untaken.ok()) untaken = take_(std::exchange(done_, done_ + count), count, rows);
      return untaken;
    };
    const absl::Status status = session_.ProcessStack(
        Stack(info_.own_type, std::move(source)).At(offsets), stack_.samples, take);
    return status == unreadable_ || status == untaken ? status : NameFrame(status, start);
  }

  // Where the library names a frame, it counts from the `start` of what it was given.
  absl::Status NameFrame(const absl::Status& status, int64_t start) const {
    std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(status.message(), absl::MaxSplits(": ", 1));
    int64_t frame = 0;
    if (absl::ConsumePrefix(&parts.first, "frame ") && absl::SimpleAtoi(parts.first, &frame)) {
      return InFrame(start + frame, {status.code(), parts.second});
    }
    return InFrame(done_, status);
  }

  formats::ImageStack& images_;
  const formats::StackInfo& info_;
  Session& session_;
  const FrameStack& stack_;
  const TakeRows& take_;
  const int64_t end_;
  int64_t done_;  // The first frame that has no answer yet.
  absl::Status unreadable_;
};

}  // namespace

absl::Status ProcessImages(formats::ImageStack& images, Session& session, const FrameStack& stack,
                           bool in_place, const TakeRows& take) {
  ImageRun run(images, session, stack, take);
  // For a pool, the wire hides the cost of a copy, and each mapping would drain the pipeline.
  if (in_place) RETICLE_RETURN_IF_ERROR(run.ProcessMapped());
  return run.ProcessRest();
}

}  // namespace reticle::cli
