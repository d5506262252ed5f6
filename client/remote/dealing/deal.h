#ifndef RETICLE_CLIENT_REMOTE_DEALING_DEAL_H_
#define RETICLE_CLIENT_REMOTE_DEALING_DEAL_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "client/remote/waiting.h"

namespace reticle::client {

// Decides which member computes which part of a stack. Members ask for parts, and each answers its
// own in order. It has no threads and no clock, and knows parts only by their numbers, from 0 on.
//
// A member is given the oldest part that nobody has, unless the others would be done with all that
// is left before it had answered. It is first given a copy of any part that it would answer much
// sooner than its holder, if the members would otherwise have to wait for that. So a slow or frozen
// member holds nothing up for long.
class Deal {
 public:
  using Time = Clock::time_point;
  using Seat = int;

  // A part's holders and the nodes that have died under it are together at most this many. So it
  // cannot kill more nodes here than Failover allows, and Failover decides about any that gets so
  // far.
  static constexpr int kMostNodesAtRisk = 2;

  // Seats a member. `frame_time` is a guess until it has answered. It is given further parts while
  // it holds less than `lead` of work, so that it is not idle during a round trip.
  Seat Join(Seconds frame_time, Seconds lead, Time now);
  // The member's parts are free again. It died under the first `deaths` of them.
  void Leave(Seat seat, int64_t deaths);

  // Returns whether the member may leave of its own accord, which it then must. It may if another
  // is staying, and is not far behind with its parts.
  bool TryResign(Seat seat, Time now);

  void AddPart(int64_t frames, int64_t deaths);
  // Forgets the oldest part, which has been answered.
  void RemoveOldest();
  // How many frames are yet to be added, and the most that the parts can hold at one time.
  void Expect(int64_t frames_to_come, int64_t most_frames);
  // How many parts would hold at most `most_frames`: the present ones, whatever their sizes, and
  // then new ones of `part_frames` each.
  int64_t PartsWithin(int64_t most_frames, int64_t part_frames) const;

  // Returns the number of a part for the member to send now, if there is one.
  std::optional<int64_t> Take(Seat seat, Time now);
  // The member has answered the oldest part that it holds. Returns whether it was the first to.
  bool Answered(Seat seat, Time now);

  // Whether so many nodes have died under some part that no member will be given it.
  bool is_stuck() const;
  size_t members() const { return members_.size(); }
  int64_t frames_left() const { return unanswered_frames_ + frames_to_come_; }
  // The seated members' rate together, in frames a second.
  double Rate(Time now) const;

 private:
  struct Part {
    int64_t frames = 0;
    int64_t deaths = 0;
    int holders = 0;
    bool is_answered = false;
  };
  struct Held {
    int64_t number = 0;
    int64_t frames = 0;
  };
  struct Member {
    // The time that a frame takes. It grows while the oldest part is overdue.
    Seconds FrameTime(Time now) const;
    // How long from now until it has answered the first `parts` that it holds.
    Seconds TimeToAnswer(size_t parts, Time now) const;
    Seconds TimeWith(int64_t more_frames, Time now) const;

    Seconds frame_time;
    Seconds lead;
    Time since;  // When it began its oldest part or, if it holds none, became idle.
    std::deque<Held> held = {};
    bool has_resigned = false;
    double timed_frames = 0;  // Those that frame_time is the mean of. Older ones count for less.
  };

  // Null if the part has been removed.
  Part* Find(int64_t number);
  bool WouldHoldUp(Seat seat, const Part& part, Time now) const;
  // The oldest part that the member would answer much sooner than its holder, of those that would
  // otherwise take `least_wait` or more.
  std::optional<int64_t> PartToCopy(Seat seat, Seconds least_wait, Time now);

  std::deque<Part> parts_;
  int64_t first_number_ = 0;
  int64_t unanswered_frames_ = 0;
  int64_t frames_to_come_ = 0;
  int64_t most_frames_ = INT64_MAX;
  std::map<Seat, Member> members_;
  Seat seats_made_ = 0;
};

}  // namespace reticle::client

#endif  // RETICLE_CLIENT_REMOTE_DEALING_DEAL_H_
