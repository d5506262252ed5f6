#include "cli/load/measurement.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "cli/load/verifier.h"
#include "core/model/limit_checks.h"
#include "core/numerics/summation.h"
#include "reticle/set_check.h"
#include "util/status_macros.h"

namespace reticle::load {
namespace {

constexpr int kFewestRepeatsForPrecision = 5;

class SessionClient final : public SimulatedClient {
 public:
  SessionClient(Session session, SetId set, Simulation simulation, int client,
                size_t answers_to_save)
      : session_(std::move(session)),
        set_(set),
        simulation_(std::move(simulation)),
        wanted_(answers_to_save),
        random_(client) {}

  void Prepare() override {
    scene_ = simulation_.MakeScene(prepared_);
    samples_ = simulation_.MakeSamples(prepared_++, set_);
  }

  absl::StatusOr<Timings> Exchange() override { return Keep(session_.Process(*scene_, samples_)); }
  absl::Status Send() override { return session_.Submit(*scene_, samples_); }
  absl::StatusOr<Timings> Receive() override { return Keep(session_.Collect()); }
  int64_t sent_bytes() const override { return session_.status().frame_bytes; }

  const SessionStatus& status() const { return session_.status(); }
  std::span<const SavedAnswer> saved() const { return saved_; }

 private:
  // Keeps answers by reservoir sampling, so that each is as likely to be verified as any other.
  absl::StatusOr<Timings> Keep(absl::StatusOr<std::vector<double>> radiances) {
    RETICLE_RETURN_IF_ERROR(radiances.status());
    const int64_t frame = answered_++;
    if (saved_.size() < wanted_) {
      saved_.push_back({frame, *std::move(radiances)});
    } else if (const size_t place = random_() % answered_; place < wanted_) {
      saved_[place] = {frame, *std::move(radiances)};
    }
    return session_.status().timings;
  }

  Session session_;
  const SetId set_;
  Simulation simulation_;
  const size_t wanted_;
  std::mt19937_64 random_;

  std::optional<Scene> scene_;
  Samples samples_;
  int64_t prepared_ = 0;
  int64_t answered_ = 0;
  std::vector<SavedAnswer> saved_;
};

absl::StatusOr<ReticleSet> MakeSet(const Work& work, int set, const SetCheck& check = {}) {
  return ReticleSet::FromLoader(
      work.reticle, work.reticles,
      [set](int32_t index, std::span<float> pixels) {
        FillReticle(set, index, pixels);
        return absl::OkStatus();
      },
      check);
}

// Learns whether a node would take this work, before any time or memory goes on making it. Returns
// the check for its set.
absl::StatusOr<SetCheck> CheckLimits(const Client& client, const SessionOptions& options,
                                     const Work& work) {
  RETICLE_ASSIGN_OR_RETURN(const Session session, client.Open(options));
  const Limits& limits = session.status().node.limits;
  RETICLE_RETURN_IF_ERROR(CheckSetShape(work.reticle, work.reticles, limits));
  RETICLE_RETURN_IF_ERROR(CheckSampleCount(work.samples, limits));
  if (work.update == Update::kLayers) {
    RETICLE_RETURN_IF_ERROR(CheckSetShape(SyntheticLayers::SkyShape(work), 1, limits));
  }
  return FitsPool(client, session);
}

// Returns the sets that layers are drawn from, or none if the work has no layers.
absl::StatusOr<std::vector<ReticleSet>> MakeImageSets(const Work& work) {
  std::vector<ReticleSet> sets;
  if (work.update != Update::kLayers) return sets;
  SyntheticLayers images(work);
  for (int i = 0; i < 2; ++i) {
    RETICLE_ASSIGN_OR_RETURN(ReticleSet set, ReticleSet::FromPixels(images.shapes[i].reticle,
                                                                    std::move(images.pixels[i])));
    sets.push_back(std::move(set));
  }
  return sets;
}

bool PreciseEnough(const Measurement& so_far) {
  if (so_far.rates.count() < kFewestRepeatsForPrecision) return false;
  const Estimate rate = so_far.rates.estimate();
  return *rate.margin < so_far.of.precision * rate.mean;
}

}  // namespace

absl::StatusOr<Measurement> Measure(const Client& client, const Case& what) {
  const Work& work = what.work;
  const SessionOptions options{.scene = work.scene(), .type = work.type, .label = "reticle load"};
  RETICLE_ASSIGN_OR_RETURN(const SetCheck fits, CheckLimits(client, options, work));
  RETICLE_ASSIGN_OR_RETURN(const ReticleSet first_set, MakeSet(work, 0, fits));
  RETICLE_ASSIGN_OR_RETURN(const std::vector<ReticleSet> images, MakeImageSets(work));
  const Backgrounds backgrounds(work);
  Verifier verifier(work, backgrounds);
  std::vector<std::shared_ptr<SessionClient>> simulated;
  const auto new_client = [&](int index) -> absl::StatusOr<std::shared_ptr<SimulatedClient>> {
    RETICLE_ASSIGN_OR_RETURN(const ReticleSet set,
                             work.SetOf(index) == 0 ? first_set : MakeSet(work, index));
    RETICLE_ASSIGN_OR_RETURN(Session session, client.Open(options));
    RETICLE_ASSIGN_OR_RETURN(const SetId id, session.Attach(set));
    Simulation simulation(work, backgrounds, index);
    if (!images.empty()) {
      RETICLE_ASSIGN_OR_RETURN(const SetId sky, session.Attach(images[0]));
      RETICLE_ASSIGN_OR_RETURN(const SetId sources, session.Attach(images[1]));
      simulation.UseImages(sky, sources);
    }
    return simulated[index] = std::make_shared<SessionClient>(
               std::move(session), id, std::move(simulation), index,
               std::max<int64_t>(1, CeilDiv(what.verify, what.clients)));
  };

  Measurement result{.of = what};
  Tally& total = result.total;
  for (int repeat = 0; repeat < what.repeats && total.errors == 0 && !PreciseEnough(result);
       ++repeat) {
    simulated.assign(what.clients, nullptr);
    const std::string title =
        absl::StrCat(work.reticle.width, " ", ToString(work.scan), " ", ToString(work.update), " x",
                     what.clients, what.repeats > 1 ? absl::StrCat(" #", repeat + 1) : "", " ");
    RETICLE_ASSIGN_OR_RETURN(const Tally tally,
                             RunTrial(what.clients, what.pace, new_client, title));
    total.Add(tally);
    total.seconds += tally.seconds;
    total.slowest_client =
        repeat == 0 ? tally.slowest_client : std::min(total.slowest_client, tally.slowest_client);
    result.rates.Add(tally.rate());
    result.p50s.Add(tally.latencies.Quantile(0.5).count());
    result.p99s.Add(tally.latencies.Quantile(0.99).count());
    auto frames_on = std::move(result.session.frames_on);
    result.session = simulated.front()->status();
    result.session.frames_on = std::move(frames_on);
    for (int index = 0; index < what.clients; ++index) {
      const std::span<const SavedAnswer> saved = simulated[index]->saved();
      RETICLE_ASSIGN_OR_RETURN(const int64_t wrong, verifier.CountMismatches(index, saved));
      result.mismatches += wrong;
      result.verified += std::ssize(saved);
      result.moves += simulated[index]->status().moves;
      for (const auto& [address, frames] : simulated[index]->status().frames_on) {
        result.session.frames_on[address] += frames;
      }
    }
  }
  return result;
}

}  // namespace reticle::load
