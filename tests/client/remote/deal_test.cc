// Runs Deal on a simulated clock, with members that answer their parts in order.

#include "client/remote/dealing/deal.h"

#include <random>

#include "tests/support/status_matchers.h"

namespace reticle::test {
namespace {

using client::Deal;
using client::Seconds;

constexpr double kNever = 1e9;

struct Player {
  double part_seconds = 1;
  double guess = 1;
  double joins_at = 0;
  double dies_at = kNever;

  std::optional<Deal::Seat> seat = {};
  std::deque<int64_t> held = {};
  double due = 0;
  int answered = 0;
  int taken = 0;
};

// Returns when the last of the parts, each of one frame, was handed over, or kNever if it got
// stuck.
double PlayDeal(std::vector<Player>& players, int64_t parts, int64_t window = 20) {
  constexpr double kStep = 1.0 / 64;
  Deal deal;
  std::vector<int> answers(parts);
  int64_t added = 0, handed_over = 0;
  for (int step = 0; step < 1'000'000 && !deal.is_stuck(); ++step) {
    const double seconds = step * kStep;
    const Deal::Time now(std::chrono::round<client::Clock::duration>(Seconds(seconds)));
    for (Player& one : players) {
      if (one.seat && seconds >= one.dies_at) {
        deal.Leave(*std::exchange(one.seat, std::nullopt), std::ssize(one.held));
      } else if (!one.seat && seconds >= one.joins_at && seconds < one.dies_at) {
        one.seat = deal.Join(Seconds(one.guess), {}, now);
      }
      if (!one.seat || one.held.empty() || seconds < one.due) continue;
      if (deal.Answered(*one.seat, now)) {
        ++answers[one.held.front()];
        ++one.answered;
      }
      one.held.pop_front();
      one.due = seconds + one.part_seconds;
    }
    for (; handed_over < added && answers[handed_over] > 0; ++handed_over) deal.RemoveOldest();
    if (handed_over == parts) {
      EXPECT_THAT(answers, testing::Each(1));
      return seconds;
    }
    deal.Expect(parts - added, window);
    for (; added < std::min(parts, handed_over + window); ++added) deal.AddPart(1, 0);
    for (Player& one : players) {
      while (const auto number = one.seat ? deal.Take(*one.seat, now) : std::nullopt) {
        if (one.held.empty()) one.due = seconds + one.part_seconds;
        one.held.push_back(*number);
        ++one.taken;
      }
    }
  }
  EXPECT_TRUE(deal.is_stuck());
  return kNever;
}

TEST(Dealing, EqualMembersShareTheStackAndNothingIsCopied) {
  std::vector<Player> players(4);
  EXPECT_EQ(PlayDeal(players, 48), 12);
  for (const Player& one : players) EXPECT_EQ(one.taken, 12);
}

TEST(Dealing, LastPartsGoOneToEachMember) {
  std::vector<Player> players(4);
  EXPECT_EQ(PlayDeal(players, 4), 1);
}

TEST(Dealing, MemberThatIsSlowerThanItSaidDoesNotHoldUpTheEnd) {
  for (const double part_seconds : {3.0, 10.0, kNever}) {
    std::vector<Player> players = {{.part_seconds = part_seconds}, {}, {}, {}};
    EXPECT_LE(PlayDeal(players, 48), 17) << part_seconds;
  }
}

TEST(Dealing, SlowMemberIsGivenNothingThatTheOthersWouldWaitFor) {
  std::vector<Player> players = {{.part_seconds = 100, .guess = 100}, {}};
  EXPECT_EQ(PlayDeal(players, 48), 48);
  EXPECT_EQ(players[0].taken, 0);
}

TEST(Dealing, MemberThatIsQuickerThanItSaidIsFoundOut) {
  std::vector<Player> players = {{.guess = 30}, {}};
  EXPECT_LT(PlayDeal(players, 1000), 700);
}

TEST(Dealing, PartIsNotDealtAgainAfterTwoDeaths) {
  std::vector<Player> players = {{.part_seconds = kNever, .dies_at = 1},
                                 {.part_seconds = kNever, .joins_at = 2, .dies_at = 3},
                                 {.joins_at = 4}};
  EXPECT_EQ(PlayDeal(players, 2), kNever);
}

TEST(Dealing, LargePartsThatAreKeptLeaveLessRoomForSmallOnes) {
  Deal deal;
  EXPECT_EQ(deal.PartsWithin(100, 30), 3);
  for (int i = 0; i < 3; ++i) deal.AddPart(30, 0);
  EXPECT_EQ(deal.PartsWithin(100, 30), 3);
  EXPECT_EQ(deal.PartsWithin(100, 4), 3 + 2);
  deal.RemoveOldest();
  EXPECT_EQ(deal.PartsWithin(100, 4), 2 + 10);
}

TEST(Dealing, LastMemberThatWorksMayNotResign) {
  using namespace std::chrono_literals;
  const Deal::Time start;
  Deal deal;
  const Deal::Seat frozen = deal.Join(1s, {}, start), a = deal.Join(1s, {}, start),
                   b = deal.Join(1s, {}, start);
  deal.AddPart(1, 0);
  ASSERT_EQ(deal.Take(frozen, start), 0);
  EXPECT_TRUE(deal.TryResign(a, start + 10s));
  EXPECT_FALSE(deal.TryResign(b, start + 10s));
}

TEST(Dealing, RandomPoolsAnswerEveryPartOnceAndKeepUpWithTheirBestMember) {
  int finished = 0;
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937 bits(seed);
    const auto pick = [&](std::initializer_list<double> all) {
      return all.begin()[bits() % all.size()];
    };
    std::vector<Player> players(1);
    for (auto more = bits() % 6; more > 0; --more) {
      players.push_back({pick({0.25, 1, 4, 30}), pick({0.25, 1, 4}), pick({0, 0, 5}),
                         pick({3, 20, kNever, kNever})});
    }
    const double taken = PlayDeal(players, 60);
    if (taken == kNever) continue;
    ++finished;
    EXPECT_LE(taken, 60 * 1.5) << "seed " << seed;
  }
  EXPECT_GT(finished, 180);
}

}  // namespace
}  // namespace reticle::test
