#include "cli/commands/schedule.h"

#include <algorithm>
#include <memory>

#include "absl/strings/strip.h"
#include "cli/commands/messages.h"
#include "client/session/sample_list.h"
#include "formats/tables/sample_table.h"
#include "util/status_macros.h"

namespace reticle::cli {
namespace {

using formats::SampleRow;
using formats::SampleTable;

Samples ToSamples(std::span<const SampleRow> rows, bool has_angles) {
  Samples samples;
  for (const SampleRow& row : rows) {
    has_angles ? samples.degrees.push_back(row.angle) : samples.indices.push_back(row.reticle);
    samples.subpixel_offsets.push_back(row.offset);
  }
  return samples;
}

absl::Status CheckRow(const RunBounds& bounds, const SampleRow& row, bool has_angles) {
  RETICLE_RETURN_IF_ERROR(bounds.scenes.CheckHasFrame(row.frame));
  const SampleList one = ToSampleList(ToSamples({&row, 1}, has_angles));
  return PlaceSamples(one, bounds.set, bounds.scenes.shape(), bounds.edge, {}).status();
}

std::vector<formats::FrameRun> SignalOf(std::span<const std::span<const SampleRow>> frames) {
  std::vector<formats::FrameRun> runs;
  for (const std::span<const SampleRow> rows : frames) {
    if (runs.empty() || runs.back().first + runs.back().frames != rows.front().frame ||
        runs.back().samples != std::ssize(rows)) {
      runs.push_back({rows.front().frame, 0, std::ssize(rows)});
    }
    ++runs.back().frames;
  }
  return runs;
}

}  // namespace

Schedule SpinSchedule(const RunBounds& bounds, int32_t per_frame) {
  return {bounds.scenes.frames(),
          [per_frame, count = bounds.set.count](int64_t frame) {
            const auto first = static_cast<int32_t>(frame % count * per_frame % count);
            return ScheduledFrame{frame, Samples::Spin({}, first, per_frame)};
          },
          false,
          per_frame % bounds.set.count == 0,
          {{0, bounds.scenes.frames(), per_frame}}};
}

absl::StatusOr<Schedule> ReadSchedule(const RunBounds& bounds, const std::string& path,
                                      const formats::CheckRowCount& check) {
  const auto table = std::make_shared<SampleTable>();
  RETICLE_ASSIGN_OR_RETURN(*table, formats::ReadSampleTable(path, check));
  for (const SampleRow& row : table->rows) {
    const absl::Status status = CheckRow(bounds, row, table->has_angles);
    if (status.ok()) continue;
    return AtLine(path, row.line,
                  formats::Invalid(absl::StripPrefix(status.message(), "sample 0: ")));
  }
  if (!table->has_frames) {
    return Schedule{bounds.scenes.frames(),
                    [samples = ToSamples(table->rows, table->has_angles)](int64_t frame) {
                      return ScheduledFrame{frame, samples};
                    },
                    table->has_angles,
                    true,
                    {{0, bounds.scenes.frames(), std::ssize(table->rows)}}};
  }

  std::ranges::stable_sort(table->rows, {}, &SampleRow::frame);
  std::vector<std::span<const SampleRow>> frames;
  for (auto first = table->rows.begin(); first != table->rows.end();) {
    const auto end =
        std::ranges::upper_bound(first, table->rows.end(), first->frame, {}, &SampleRow::frame);
    frames.emplace_back(std::exchange(first, end), end);
  }
  const auto as_first = [&](std::span<const SampleRow> rows) {
    return std::ranges::equal(rows, frames.front(), [](const SampleRow& a, const SampleRow& b) {
      return a.reticle == b.reticle && a.angle == b.angle && a.offset == b.offset;
    });
  };
  const bool is_stack = bounds.scenes.frames() > 1 &&
                        std::ssize(frames) == bounds.scenes.frames() &&
                        std::ranges::all_of(frames, as_first);
  return Schedule{std::ssize(frames),
                  [table, frames](int64_t step) {
                    return ScheduledFrame{frames[step].front().frame,
                                          ToSamples(frames[step], table->has_angles)};
                  },
                  table->has_angles, is_stack, SignalOf(frames)};
}

}  // namespace reticle::cli
