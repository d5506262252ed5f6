#include "cli/commands/schedule.h"

#include <algorithm>
#include <memory>
#include <numeric>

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

// Puts the rows and their ids in the order of their frames, and otherwise keeps their order.
void SortByFrame(SampleTable& table) {
  if (std::ranges::is_sorted(table.rows, {}, &SampleRow::frame)) return;
  std::vector<size_t> order(table.ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t row) { return table.rows[row].frame; });
  std::vector<std::string> ids;
  ids.reserve(order.size());
  for (const size_t row : order) ids.push_back(std::move(table.ids[row]));
  table.ids = std::move(ids);
  std::ranges::stable_sort(table.rows, {}, &SampleRow::frame);
}

formats::IdsOfFrame IdsIn(const std::shared_ptr<const SampleTable>& table) {
  if (table->ids.empty()) return nullptr;
  return [table](int64_t frame) {
    const auto rows =
        std::ranges::equal_range(table->rows, table->has_frames ? frame : 0, {}, &SampleRow::frame);
    return std::span(table->ids).subspan(rows.begin() - table->rows.begin(), rows.size());
  };
}

std::vector<formats::FrameRun> SignalOf(std::span<const std::span<const SampleRow>> frames) {
  std::vector<formats::FrameRun> runs;
  for (const std::span<const SampleRow> rows : frames) {
    AddFrame(runs, rows.front().frame, std::ssize(rows));
  }
  return runs;
}

std::vector<FrameStack> StacksOf(const Schedule& schedule, const Scenes& scenes) {
  if (scenes.frames() == 1 || schedule.steps != scenes.frames()) return {};
  return FindStacks(schedule.steps, [&](int64_t step) { return schedule.step(step).samples; });
}

// Returns the offset of each of the schedule's steps.
absl::StatusOr<std::vector<SubpixelOffset>> ReadFrameOffsets(const Schedule& schedule,
                                                             const std::string& path,
                                                             int64_t frames) {
  RETICLE_ASSIGN_OR_RETURN(std::vector<SampleRow> rows, formats::ReadOffsetTable(path));
  std::ranges::stable_sort(rows, {}, &SampleRow::frame);
  frames = std::max(frames, schedule.signal.back().first + schedule.signal.back().frames);
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto refuse = [&](const auto&... parts) {
      return AtLine(path, rows[i].line, formats::Invalid(parts...));
    };
    if (rows[i].frame >= frames) {
      return refuse("there is no frame ", rows[i].frame, "; the run has 0 to ", frames - 1);
    }
    if (i > 0 && rows[i].frame == rows[i - 1].frame) {
      return refuse("frame ", rows[i].frame, " already has an offset, on line ", rows[i - 1].line);
    }
    if (!CanBeFrameOffset(rows[i].offset)) return refuse("the offset is too large");
  }
  std::vector<SubpixelOffset> offsets;
  for (const formats::FrameRun& run : schedule.signal) {
    for (int64_t frame = run.first; frame < run.first + run.frames; ++frame) {
      const auto own = std::ranges::equal_range(rows, frame, {}, &SampleRow::frame);
      if (own.empty()) return formats::Invalid(path, ": no row gives the offset of frame ", frame);
      offsets.push_back(own.front().offset);
    }
  }
  return offsets;
}

}  // namespace

Schedule SpinSchedule(const RunBounds& bounds, int32_t per_frame) {
  const int64_t frames = bounds.scenes.frames();
  Schedule schedule = {.steps = frames,
                       .step =
                           [per_frame, count = bounds.set.shape.count](int64_t frame) {
                             const auto first =
                                 static_cast<int32_t>(frame % count * per_frame % count);
                             return ScheduledFrame{frame, Samples::Spin({}, first, per_frame)};
                           },
                       .signal = {{0, frames, per_frame}}};
  schedule.is_uniform = per_frame % bounds.set.shape.count == 0;
  if (schedule.is_uniform) schedule.stacks = {{0, frames, schedule.step(0).samples}};
  return schedule;
}

absl::StatusOr<Schedule> ReadSchedule(const RunBounds& bounds, const std::string& path,
                                      const formats::CheckRowCount& check) {
  const auto table = std::make_shared<SampleTable>();
  RETICLE_ASSIGN_OR_RETURN(*table,
                           formats::ReadSampleTable(path, check, bounds.set.shape.count == 1));
  for (const SampleRow& row : table->rows) {
    const absl::Status status = CheckRow(bounds, row, table->has_angles);
    if (status.ok()) continue;
    return AtLine(path, row.line,
                  formats::Invalid(absl::StripPrefix(status.message(), "sample 0: ")));
  }
  Schedule schedule = {
      .at_angles = table->has_angles, .names_frames = table->has_frames, .ids = IdsIn(table)};
  if (!table->has_frames) {
    const Samples samples = ToSamples(table->rows, table->has_angles);
    schedule.steps = bounds.scenes.frames();
    schedule.step = [samples](int64_t frame) { return ScheduledFrame{frame, samples}; };
    schedule.signal = {{0, schedule.steps, std::ssize(table->rows)}};
    schedule.stacks = {{0, schedule.steps, samples}};
    schedule.is_uniform = true;
    return schedule;
  }

  SortByFrame(*table);
  std::vector<std::span<const SampleRow>> frames;
  for (auto first = table->rows.begin(); first != table->rows.end();) {
    const auto end =
        std::ranges::upper_bound(first, table->rows.end(), first->frame, {}, &SampleRow::frame);
    frames.emplace_back(std::exchange(first, end), end);
  }
  schedule.steps = std::ssize(frames);
  schedule.step = [table, frames](int64_t step) {
    return ScheduledFrame{frames[step].front().frame, ToSamples(frames[step], table->has_angles)};
  };
  schedule.signal = SignalOf(frames);
  schedule.stacks = StacksOf(schedule, bounds.scenes);
  return schedule;
}

Schedule ForFrames(Schedule schedule, std::vector<formats::FrameRun> frames) {
  std::vector<int64_t> ends;  // The number of steps up to the end of each run.
  int64_t steps = 0;
  for (const formats::FrameRun& run : frames) ends.push_back(steps += run.frames);
  auto step = [of_frame = std::move(schedule.step), frames, ends](int64_t index) {
    const size_t run = std::ranges::upper_bound(ends, index) - ends.begin();
    return of_frame(frames[run].first + frames[run].frames - (ends[run] - index));
  };
  return {.steps = steps,
          .step = std::move(step),
          .at_angles = schedule.at_angles,
          .signal = std::move(frames),
          .is_uniform = schedule.is_uniform};
}

void AddFrame(std::vector<formats::FrameRun>& runs, int64_t frame, int64_t samples) {
  if (runs.empty() || runs.back().first + runs.back().frames != frame ||
      runs.back().samples != samples) {
    runs.push_back({frame, 0, samples});
  }
  ++runs.back().frames;
}

absl::StatusOr<Schedule> WithFrameOffsets(Schedule schedule, const Scenes& scenes,
                                          const std::string& path, int64_t frames) {
  RETICLE_ASSIGN_OR_RETURN(std::vector<SubpixelOffset> offsets,
                           ReadFrameOffsets(schedule, path, frames));
  schedule.step = [plain = std::move(schedule.step), offsets](int64_t step) {
    ScheduledFrame frame = plain(step);
    std::vector<SubpixelOffset>& own = frame.samples.subpixel_offsets;
    if (own.empty()) own.resize(frame.samples.count);
    for (SubpixelOffset& one : own) one = {one.dx + offsets[step].dx, one.dy + offsets[step].dy};
    return frame;
  };
  // Stacks that were found in a table reproduce its offsets only once those are rounded.
  if (schedule.is_uniform && !schedule.stacks.empty()) {
    schedule.stacks.front().offsets = std::move(offsets);
  } else {
    schedule.stacks = StacksOf(schedule, scenes);
  }
  schedule.is_uniform = false;
  return schedule;
}

}  // namespace reticle::cli
