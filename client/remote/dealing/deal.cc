#include "client/remote/dealing/deal.h"

#include <algorithm>

namespace reticle::client {
namespace {

constexpr size_t kLeastPartsHeld = 2;
constexpr size_t kMostPartsHeld = 6;
constexpr double kWeightOfEarlierParts = 0.6;
// A copy wastes its holder's work, so it must save at least this much.
constexpr Seconds kLeastGainOfCopy{0.01};
// A member that was timed at a bad moment gets another part after being idle for this long, and for
// this many times as long as that part should take.
constexpr Seconds kLeastIdleTime{0.5};
constexpr double kIdleTimePerPart = 10;
// A member that has had a part for this many times as long as it should need may be frozen.
constexpr double kMostLateness = 3;

}  // namespace

Seconds Deal::Member::FrameTime(Time now) const {
  if (held.empty()) return frame_time;
  return std::max(frame_time, Seconds(now - since) / held.front().frames);
}

Seconds Deal::Member::TimeToAnswer(size_t parts, Time now) const {
  if (parts == 0) return {};
  // A part that is overdue is taken to need as long again.
  Seconds time = std::chrono::abs(frame_time * held.front().frames - Seconds(now - since));
  for (size_t i = 1; i < parts; ++i) time += FrameTime(now) * held[i].frames;
  return time;
}

Seconds Deal::Member::TimeWith(int64_t more_frames, Time now) const {
  return TimeToAnswer(held.size(), now) + FrameTime(now) * more_frames;
}

Deal::Seat Deal::Join(Seconds frame_time, Seconds lead, Time now) {
  members_.emplace(seats_made_, Member{frame_time, lead, now});
  return seats_made_++;
}

void Deal::Leave(Seat seat, int64_t deaths) {
  for (const Held& held : members_.at(seat).held) {
    const bool died_under_it = deaths-- > 0;
    if (Part* part = Find(held.number)) {
      --part->holders;
      part->deaths += died_under_it ? 1 : 0;
    }
  }
  members_.erase(seat);
}

bool Deal::TryResign(Seat seat, Time now) {
  return members_.at(seat).has_resigned = std::ranges::any_of(members_, [&](const auto& entry) {
           const Member& other = entry.second;
           return entry.first != seat && !other.has_resigned &&
                  other.FrameTime(now) <= kMostLateness * other.frame_time;
         });
}

void Deal::AddPart(int64_t frames, int64_t deaths) {
  parts_.push_back({frames, deaths});
  unanswered_frames_ += frames;
  frames_to_come_ = std::max<int64_t>(0, frames_to_come_ - frames);
}

void Deal::RemoveOldest() {
  parts_.pop_front();
  ++first_number_;
}

void Deal::Expect(int64_t frames_to_come, int64_t most_frames) {
  frames_to_come_ = frames_to_come;
  most_frames_ = most_frames;
}

int64_t Deal::PartsWithin(int64_t most_frames, int64_t part_frames) const {
  int64_t room = most_frames;
  for (const Part& part : parts_) room -= part.frames;
  return std::ssize(parts_) + room / part_frames;
}

std::optional<int64_t> Deal::Take(Seat seat, Time now) {
  Member& member = members_.at(seat);
  const size_t holds = member.held.size();
  if (holds >= kMostPartsHeld ||
      (holds >= kLeastPartsHeld && member.TimeToAnswer(holds, now) >= member.lead)) {
    return std::nullopt;
  }
  const auto free = std::ranges::find_if(parts_, [](const Part& part) {
    return !part.is_answered && part.holders == 0 && part.deaths < kMostNodesAtRisk;
  });
  // A late part is copied while there is still other work, so that nobody is idle meanwhile.
  const Seconds other_work(
      free != parts_.end() ? static_cast<double>(unanswered_frames_) / Rate(now) : 0);
  std::optional<int64_t> number = PartToCopy(seat, other_work, now);
  if (!number && free != parts_.end() && !WouldHoldUp(seat, *free, now))
    number = first_number_ + (free - parts_.begin());
  if (!number) return std::nullopt;
  Part& part = parts_[*number - first_number_];
  member.held.push_back({*number, part.frames});
  ++part.holders;
  if (holds == 0) member.since = now;
  return number;
}

bool Deal::WouldHoldUp(Seat seat, const Part& part, Time now) const {
  const Member& member = members_.at(seat);
  const Seconds own_time = member.TimeWith(part.frames, now);
  if (member.held.empty() &&
      now - member.since > std::max(kLeastIdleTime, kIdleTimePerPart * own_time)) {
    return false;
  }
  bool another_is_sooner = false;
  double others_rate = 0;
  for (const auto& [other_seat, other] : members_) {
    if (other_seat == seat) continue;
    another_is_sooner = another_is_sooner || other.TimeWith(part.frames, now) < own_time;
    others_rate += 1 / other.FrameTime(now).count();
  }
  // Rows are handed over in order, so the others can get only so far ahead of this part.
  const int64_t others_frames = std::min(frames_left(), most_frames_);
  return another_is_sooner && own_time.count() * others_rate > static_cast<double>(others_frames);
}

std::optional<int64_t> Deal::PartToCopy(Seat seat, Seconds least_wait, Time now) {
  std::optional<int64_t> oldest;
  const Member& member = members_.at(seat);
  for (const auto& [other_seat, other] : members_) {
    for (size_t i = 0; other_seat != seat && i < other.held.size(); ++i) {
      const Held& held = other.held[i];
      const Part* part = Find(held.number);
      if (part == nullptr || part->is_answered || part->holders + part->deaths >= kMostNodesAtRisk)
        continue;
      if (other.TimeToAnswer(i + 1, now) >
          std::max(least_wait, 2 * member.TimeWith(held.frames, now) + kLeastGainOfCopy)) {
        oldest = std::min(oldest.value_or(held.number), held.number);
      }
    }
  }
  return oldest;
}

bool Deal::Answered(Seat seat, Time now) {
  Member& member = members_.at(seat);
  const Held held = member.held.front();
  member.held.pop_front();
  const double earlier = member.timed_frames * kWeightOfEarlierParts;
  member.timed_frames = earlier + static_cast<double>(held.frames);
  const Seconds taken = std::max<Seconds>(now - member.since, std::chrono::microseconds(1));
  member.frame_time = (member.frame_time * earlier + taken) / member.timed_frames;
  member.since = now;

  Part* part = Find(held.number);
  if (part == nullptr) return false;
  --part->holders;
  if (part->is_answered) return false;
  unanswered_frames_ -= part->frames;
  return part->is_answered = true;
}

bool Deal::is_stuck() const {
  return std::ranges::any_of(parts_, [](const Part& part) {
    return !part.is_answered && part.deaths >= kMostNodesAtRisk;
  });
}

double Deal::Rate(Time now) const {
  double rate = 0;
  for (const auto& [seat, member] : members_) rate += 1 / member.FrameTime(now).count();
  return rate;
}

Deal::Part* Deal::Find(int64_t number) {
  return number < first_number_ ? nullptr : &parts_[number - first_number_];
}

}  // namespace reticle::client
