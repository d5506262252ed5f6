#include "cli/stack_of_scenes.h"

#include <algorithm>
#include <future>
#include <optional>

#include "cli/messages.h"
#include "cli/service.h"
#include "formats/file_mapping.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

// Two windows are mapped at a time, and count as resident memory.
constexpr int64_t kWindowBytes = 16 << 20;
constexpr int64_t kMostWindowBytes = 64 << 20;
constexpr int64_t kGoodWindowFrames = 96;  // Enough for a good matrix product.

class ImageRun {
 public:
  ImageRun(formats::ImageStack& images, Session& session, const Samples& samples,
           const TakeRows& take)
      : images_(images), info_(images.info()), session_(session), samples_(samples), take_(take) {}

  // Computes frames where they lie in the kernel's cache, since a copy would take about as long as
  // the sums. It stops with no error at a window that cannot be mapped.
  absl::Status ProcessMapped(const formats::FileRegion& region) {
    const int64_t each = info_.shape.pixels() * PixelBytes(info_.scene_type);
    const int64_t at_once = std::max<int64_t>(
        std::clamp(kGoodWindowFrames * each, kWindowBytes, kMostWindowBytes) / each, 1);
    const auto map = [&](int64_t first) {
      return formats::FileMapping::Of(*region.file, region.offset + first * each,
                                      std::min(at_once, info_.frames - first) * each);
    };
    for (absl::StatusOr<formats::FileMapping> window = map(0); window.ok();) {
      std::future<absl::StatusOr<formats::FileMapping>> next;
      if (done_ + at_once < info_.frames) {
        next = std::async(std::launch::async | std::launch::deferred, map, done_ + at_once);
      }
      RETICLE_RETURN_IF_ERROR(Process(window->bytes()));
      if (!next.valid()) break;
      window = next.get();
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
    absl::Status untaken;
    const auto take = [&](int64_t /*first*/, int64_t count, std::span<const double> rows) {
      return untaken = take_(std::exchange(done_, done_ + count), count, rows);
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
  const std::optional<formats::FileRegion> region = images.Region();
  if (region && region->offset % PixelBytes(images.info().scene_type) == 0 &&
      session.status().address == kEmbeddedAddress) {
    RETICLE_RETURN_IF_ERROR(run.ProcessMapped(*region));
  }
  return run.ProcessRest();
}

}  // namespace reticle::cli
